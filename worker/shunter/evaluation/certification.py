"""Which rows may certify a gate, and which cut-offs they certify."""

from collections.abc import Callable, Sequence

from shunter.evaluation import gate_fitting
from shunter.evaluation.bounds import CUTOFFS, RISK, certified_steps, rows_to_certify, tightest_budget
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import Sweep
from shunter.evaluation.units import independent_units
from shunter.layers.gate import Gate

# One row in this many is set aside to choose the keyword layer's score or the LLM's floor, if either is needed.
SET_ASIDE = 5


class Certification:
    """An attempt to certify a gate on the rows at `indices`.

    Attributes:
        certifying: The rows that count as evidence.
        set_aside: The rows that chose the gate's other settings instead.
        without_llm: The sweep of the gate without the LLM.
        steps: The indices in CUTOFFS that are certified without the LLM.
    """

    def __init__(self, evaluation: EvaluationSet, indices: Sequence[int], sweep: Callable[[Gate], Sweep]) -> None:
        self._evaluation, self._indices = evaluation, indices
        self.certifying, self.set_aside = _split_rows(evaluation, indices)
        self.gate = gate_fitting.with_rules(
            evaluation, [*evaluation.cross_validated.intersection(indices), *self.set_aside]
        )
        # With an LLM there are two claims, with it and without it for outages, and they share the risk.
        self.risk = RISK / 2 if evaluation.llm_fingerprint else RISK
        self.without_llm = sweep(evaluation.without_llm(self.gate))
        # Rows with nothing out of scope would allow any cut-off, even for a scene more likely wrong than right.
        has_out_of_scope = any(evaluation.rows[index].scene is None for index in indices)
        furthest = len(CUTOFFS) if has_out_of_scope else gate_fitting.step_of(min(0.5, evaluation.gate.cutoff))
        self.steps = [step for step in self.passing(self.without_llm) if step <= furthest]

    def passing(self, swept: Sweep) -> list[int]:
        """Return the certified steps of a sweep. Repeats and examples cannot certify one, but their errors count."""
        max_error, reference = self.gate.max_error, self.without_llm.tally(self.certifying)
        passed = certified_steps(swept.tally(self.certifying), max_error, self.risk, reference)
        return [step for step in swept.tally(self._indices).within(max_error) if step in passed]

    def tightest_budget(self) -> float | None:
        return tightest_budget(self.without_llm.tally(self.certifying), self.risk)

    def rows_lacking(self) -> int | None:
        """Return roughly how many more rows would certify `max_error`, or None if that is over MOST_ROWS."""
        tally = self.without_llm.tally(self._indices).smoothed(gate_fitting.correction(self._evaluation))
        if (needed := rows_to_certify(tally, self.gate.max_error, self.risk)) is None:
            return None
        # The other rows may have fared so much better than the certifying ones that none seems to be lacking.
        lacking = max(needed - len(self.certifying), len(self.certifying) // 10, 1)
        step: int = 10 ** (len(str(lacking)) - 1)
        return -(-lacking // step) * step


def _split_rows(evaluation: EvaluationSet, indices: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the rows that certify, and those set aside to choose the keyword layer's score and the LLM's floor.

    The heads were fitted on the examples, and a repeat is no new evidence, so neither certifies. Nor does a
    conversation that the catalogue has learned from. Turns may repeat, since their conversation counts as one row.
    """
    rows, units, learned = evaluation.rows, evaluation.units, set(independent_units(evaluation.catalog.learned))
    unseen = [index for index in indices if index not in evaluation.cross_validated]
    fresh = list(
        {(units[index], rows[index].scene): index for index in unseen if not rows[index].conversation}.values()
    )
    fresh += [index for index in unseen if rows[index].conversation and units[index] not in learned]
    aside = [index for index in fresh if evaluation.random_key(index) % SET_ASIDE == 0]
    for_keywords = len(gate_fitting.keyword_cases(evaluation, aside)) * evaluation.gate.max_error >= 1
    for_floor = evaluation.llm_fingerprint is not None and len(aside) >= 2 * gate_fitting.FLOOR_ROWS
    return (sorted({*fresh} - {*aside}), aside) if for_keywords or for_floor else (fresh, [])
