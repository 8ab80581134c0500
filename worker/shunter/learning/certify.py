"""Certifies a gate: finds the loosest cut-off whose error is within the budget with 95% confidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shunter.evaluation.bounds import RISK
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import CUTOFFS, Sweep, Tally, at_step, step_of
from shunter.evaluation.units import independent_units
from shunter.layers.gate import Gate
from shunter.learning.fit_keyword_score import keyword_cases, with_keyword_score
from shunter.learning.fit_llm_weights import ask_llm, fit_fusion
from shunter.learning.fixed_sequence import certified_steps
from shunter.training.cutoff import LOWEST_CUTOFF

# One row in this many is set aside to fit the keyword layer's score or the LLM's weights, if either is needed.
SET_ASIDE = 5


@dataclass(frozen=True, slots=True)
class Certification:
    """The outcome of an attempt to certify a gate.

    Args:
        gate: The certified gate, or None if the rows certify none.
        certifying: The rows that count as evidence.
        set_aside: The rows that fitted the gate's other parts instead.
        without_llm: How every row fares at each cut-off without the LLM.
        risk: The chance that each claim of the certificate is wrong.
    """

    gate: Gate | None
    certifying: list[int]
    set_aside: list[int]
    without_llm: Sweep
    risk: float


def certify(evaluation: EvaluationSet, indices: Sequence[int], sweep: Callable[[Gate], Sweep]) -> Certification:
    """Try to certify a gate on the rows at `indices`. `sweep` routes the evaluation's rows at every cut-off.

    With an LLM there are two claims, which share the risk: the gate keeps the budget with it, and without it.
    """
    certifying, set_aside = _split_rows(evaluation, indices)
    fitting = [*evaluation.cross_validated.intersection(indices), *set_aside]
    gate = replace(with_keyword_score(evaluation, fitting), status="certified")
    risk = RISK / 2 if evaluation.llm_fingerprint else RISK
    alone = sweep(gate.without_llm())
    reference = alone.tally(certifying)

    def passing(swept: Sweep) -> list[int]:
        """Return the certified steps. Repeats and examples cannot certify one, but their errors count against it."""
        passed = certified_steps(swept.tally(certifying), gate.max_error, risk, reference)
        return [step for step in swept.tally(indices).within(gate.max_error) if step in passed]

    furthest = _furthest_step(evaluation, indices)
    steps = [step for step in passing(alone) if step <= furthest]
    attempt = Certification(None, certifying, set_aside, alone, risk)
    if not steps:
        return attempt
    if evaluation.llm_fingerprint is None:
        return replace(attempt, gate=replace(gate, cutoff=float(CUTOFFS[steps[-1]])))

    answered = ask_llm(evaluation, gate, set_aside)
    gate = replace(gate, fusion=fit_fusion(evaluation, answered))
    if answered or not set_aside:
        with_llm = sweep(gate)
        right_alone = _right(alone.tally(indices), steps[-1])
        for step in reversed(passing(with_llm)):
            if step in steps and _right(with_llm.tally(indices), step) >= right_alone:
                return replace(attempt, gate=at_step(gate, step))
    return replace(attempt, gate=at_step(gate.without_llm(), steps[-1]))


def _right(tally: Tally, step: int) -> float:
    return float(tally.routed[step] - tally.wrong[step])


def _furthest_step(evaluation: EvaluationSet, indices: Sequence[int]) -> int:
    """Return the loosest step that may be certified. Rows with nothing out of scope would allow any."""
    if any(evaluation.rows[index].scene is None for index in indices):
        return len(CUTOFFS)
    return step_of(min(LOWEST_CUTOFF, evaluation.gate.cutoff))


def _split_rows(evaluation: EvaluationSet, indices: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the rows that certify, and those set aside to fit the keyword layer's score and the LLM's weights.

    The heads were fitted on the examples, and a repeat is no new evidence, so neither certifies. Nor does a
    conversation that the catalogue has learned from. Turns may repeat, since their conversation counts as one row.
    """
    rows = evaluation.rows
    units = evaluation.units
    learned = set(independent_units(evaluation.catalog.learned))
    unseen = [index for index in indices if index not in evaluation.cross_validated]
    distinct = {(units[index], rows[index].scene): index for index in unseen if not rows[index].conversation}
    turns = [index for index in unseen if rows[index].conversation and units[index] not in learned]
    fresh = [*distinct.values(), *turns]
    aside = [index for index in fresh if evaluation.random_key(index) % SET_ASIDE == 0]
    for_keywords = len(keyword_cases(evaluation, aside)) * evaluation.gate.max_error >= 1
    if for_keywords or evaluation.llm_fingerprint:
        return sorted({*fresh} - {*aside}), aside
    return fresh, []
