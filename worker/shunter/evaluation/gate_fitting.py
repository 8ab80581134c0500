"""What labelled rows choose for a gate. The rows that choose these never certify it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from shunter.evaluation.bounds import CUTOFFS, interval
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import Sweep
from shunter.layers.gate import Gate, LlmPolicy, PlattScaling

# The LLM is not asked below the probability that all but this share of the rows it could rescue exceed.
FORGONE_SHARE = 0.02
# With fewer rows that it could rescue, that share is less than two rows and places no floor.
FLOOR_ROWS = 100
# How far traffic is expected to move the slope and the shift of the log-odds: standard deviations.
SLOPE_SPREAD, SHIFT_SPREAD = 0.3, 1.0
# At this many routed rows, the errors seen count as much as the errors predicted.
EVEN_WITH_PREDICTION = 200
# At this many rows, their cut-off counts as much as the one estimated from the examples.
EVEN_WITH_EXAMPLES = 30


def with_rules(exam: EvaluationSet, places: Sequence[int]) -> Gate:
    """The exam's gate, with the rules for the keyword layer and the LLM that these places choose."""
    llm = LlmPolicy(exam.llm_fingerprint, True, _llm_floor(exam, places)) if exam.llm_fingerprint else None
    return replace(exam.gate, keyword_score=_keyword_score(exam, places), agreement=None, llm=llm)


def keyword_cases(exam: EvaluationSet, places: Sequence[int]) -> list[int]:
    """The places that the keyword layer could take off the fuzzy layer's hands. It reads no label."""
    states = exam.states
    unsure = (place for place in places if states[place].verdict.layer not in ("exact", "fuzzy"))
    return [place for place in unsure if states[place].keyword.scene]


def _keyword_score(exam: EvaluationSet, places: Sequence[int]) -> float | None:
    """The lowest scene score from which the keyword layer fits `max_error`, even with one error more than was seen."""
    owners = [(exam.states[place].keyword, exam.rows[place].scene) for place in keyword_cases(exam, places)]
    for score in sorted({owner.score for owner, _ in owners}):
        errors = [owner.scene != label for owner, label in owners if owner.score >= score]
        if sum(errors) + 1 <= exam.gate.max_error * len(errors):
            return score
    return None


def _llm_floor(exam: EvaluationSet, places: Sequence[int]) -> float:
    """Below it nearly every request is out of scope, and a call would be wasted."""
    matches = [(exam.states[place].fuzzy, exam.rows[place].scene) for place in places]
    offered = [match.confidence or 0.0 for match, label in matches if label in [one.scene for one in match.candidates]]
    return float(np.quantile(offered, FORGONE_SHARE, method="lower")) if len(offered) >= FLOOR_ROWS else 0.0


def correction(exam: EvaluationSet) -> PlattScaling:
    """Platt scaling, held near no correction while rows are few. It changes what is reported, not what is routed."""
    fitted = [
        (state.fuzzy.confidence, guess == row.scene)
        for state, guess, row in zip(exam.states, exam.best_guesses(), exam.rows, strict=True)
        if state.fuzzy.confidence is not None and guess
    ]
    odds = logit(np.clip([confidence for confidence, _ in fitted], 1e-6, 1 - 1e-6))
    signs = np.where([right for _, right in fitted], 1, -1)

    def surprise(line: Sequence[float]) -> float:
        slope, shift = line
        prior = ((slope - 1) / SLOPE_SPREAD) ** 2 + (shift / SHIFT_SPREAD) ** 2
        return float(prior / 2 - log_expit(signs * (slope * odds + shift)).sum())

    return PlattScaling(*minimize(surprise, [1, 0], bounds=[(0.1, 10), (-10, 10)]).x.round(4).tolist())


def estimated_step(exam: EvaluationSet, swept: Sweep) -> int:
    """The place in CUTOFFS that is likely, but not sure, to fit `max_error`.

    A few rows hold too few errors to count, so the count is mixed with what the corrected probabilities predict, and
    the cut-off with the one from the examples, though never as far as a cut-off that the rows clearly refute.
    The exact layer is left out when no cut-off can make up for it.
    """
    corrected = correction(exam)
    chances = [state.fuzzy.confidence for state in exam.states]
    by_rule = np.array([chance is None for chance in chances])
    risks = np.array([0.0 if chance is None else 1 - corrected(chance) for chance in chances])
    step = _last_fitting(swept.fates, risks, by_rule, exam.gate.max_error)
    if step is None:
        step = _last_fitting(swept.fates * ~by_rule, risks, by_rule, exam.gate.max_error) or 0
    weight = len(set(exam.wordings)) / (len(set(exam.wordings)) + EVEN_WITH_EXAMPLES)
    before = logit(np.clip(exam.gate.cutoff, CUTOFFS[-1], CUTOFFS[0]))
    mixed = step_of(expit(weight * logit(CUTOFFS[step]) + (1 - weight) * before))
    tally = swept.tally(np.flatnonzero(~by_rule).tolist())
    while mixed > step and interval(tally.wrong[mixed], tally.routed[mixed])[0] > exam.gate.max_error:
        mixed -= 1
    return mixed


def step_of(cutoff: float) -> int:
    return int(np.abs(CUTOFFS - cutoff).argmin())


def _last_fitting(
    fates: NDArray[np.int8], risks: NDArray[np.float64], by_rule: NDArray[np.bool_], max_error: float
) -> int | None:
    routed, wrong = (fates != 0).sum(axis=1), (fates < 0).sum(axis=1)
    predicted = (fates != 0) @ risks + (fates[:, by_rule] < 0).sum(axis=1)
    weight = routed / (routed + EVEN_WITH_PREDICTION)
    fitting = np.flatnonzero(weight * wrong + (1 - weight) * predicted <= max_error * routed)
    return int(fitting[-1]) if len(fitting) else None
