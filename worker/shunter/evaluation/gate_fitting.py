"""Fits a gate's settings to labelled rows. Rows used for that must not also certify the gate."""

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

# Of the rows whose label is among the LLM's candidates, this share may lie below the floor.
FORGONE_SHARE = 0.02
# With fewer such rows, that share is under two rows, so no floor is set.
FLOOR_ROWS = 100
# How far traffic is expected to move the slope and the shift of the log-odds: standard deviations.
SLOPE_SPREAD, SHIFT_SPREAD = 0.3, 1.0
# At this many routed rows, the errors seen count as much as the errors predicted.
PREDICTION_ROWS = 200
# At this many rows, their cut-off counts as much as the one estimated from the examples.
EXAMPLES_ROWS = 30


def with_rules(evaluation: EvaluationSet, indices: Sequence[int]) -> Gate:
    """Return the gate with the keyword layer's score and the LLM's floor fitted on the rows at `indices`."""
    llm = (
        LlmPolicy(evaluation.llm_fingerprint, True, _llm_floor(evaluation, indices))
        if evaluation.llm_fingerprint
        else None
    )
    return replace(evaluation.gate, keyword_score=_keyword_score(evaluation, indices), agreement=None, llm=llm)


def keyword_cases(evaluation: EvaluationSet, indices: Sequence[int]) -> list[int]:
    """Return the rows that the fuzzy layer leaves undecided and for which keywords name a scene. Uses no label."""
    states = evaluation.states
    unsure = (index for index in indices if states[index].verdict.layer not in ("exact", "fuzzy"))
    return [index for index in unsure if states[index].keyword.scene and not states[index].in_context]


def _keyword_score(evaluation: EvaluationSet, indices: Sequence[int]) -> float | None:
    """Return the lowest score from which the keyword layer fits `max_error`, allowing for one more error."""
    scored = [
        (evaluation.states[index].keyword, evaluation.rows[index].scene) for index in keyword_cases(evaluation, indices)
    ]
    for score in sorted({keyword.score for keyword, _ in scored}):
        errors = [keyword.scene != label for keyword, label in scored if keyword.score >= score]
        if sum(errors) + 1 <= evaluation.gate.max_error * len(errors):
            return score
    return None


def _llm_floor(evaluation: EvaluationSet, indices: Sequence[int]) -> float:
    """Return the confidence below which the LLM is not asked, as nearly all such requests are out of scope."""
    matches = [(evaluation.states[index].fuzzy, evaluation.rows[index].scene) for index in indices]
    offered = [match.confidence or 0.0 for match, label in matches if label in [one.scene for one in match.candidates]]
    return float(np.quantile(offered, FORGONE_SHARE, method="lower")) if len(offered) >= FLOOR_ROWS else 0.0


def correction(evaluation: EvaluationSet) -> PlattScaling:
    """Fit Platt scaling, with a prior of no correction. It changes reported confidences but no route."""
    fitted = [
        (state.fuzzy.confidence, guess == row.scene)
        for state, guess, row in zip(evaluation.states, evaluation.best_guesses(), evaluation.rows, strict=True)
        if state.fuzzy.confidence is not None and guess
    ]
    odds = logit(np.clip([confidence for confidence, _ in fitted], 1e-6, 1 - 1e-6))
    directions = np.where([right for _, right in fitted], 1, -1)

    def loss(line: Sequence[float]) -> float:
        slope, shift = line
        prior = ((slope - 1) / SLOPE_SPREAD) ** 2 + (shift / SHIFT_SPREAD) ** 2
        return float(prior / 2 - log_expit(directions * (slope * odds + shift)).sum())

    return PlattScaling(*minimize(loss, [1, 0], bounds=[(0.1, 10), (-10, 10)]).x.round(4).tolist())


def estimated_step(evaluation: EvaluationSet, swept: Sweep) -> int:
    """Return the index in CUTOFFS of the loosest cut-off that is expected to fit `max_error`.

    Few rows hold too few errors to count, so the count is averaged with what the corrected confidences predict, and
    the cut-off with the one from the examples, though never as far as a cut-off that the rows clearly refute.
    The exact layer's errors are left out when no cut-off can make up for them.
    """
    corrected = correction(evaluation)
    confidences = [state.fuzzy.confidence for state in evaluation.states]
    by_rule = np.array([confidence is None for confidence in confidences])
    risks = np.array([0.0 if confidence is None else 1 - corrected(confidence) for confidence in confidences])
    step = _last_fitting(swept.results, risks, by_rule, evaluation.gate.max_error)
    if step is None:
        step = _last_fitting(swept.results * ~by_rule, risks, by_rule, evaluation.gate.max_error) or 0
    weight = len(set(evaluation.units)) / (len(set(evaluation.units)) + EXAMPLES_ROWS)
    before = logit(np.clip(evaluation.gate.cutoff, CUTOFFS[-1], CUTOFFS[0]))
    mixed = step_of(expit(weight * logit(CUTOFFS[step]) + (1 - weight) * before))
    tally = swept.tally(np.flatnonzero(~by_rule).tolist())
    while mixed > step and interval(tally.wrong[mixed], tally.routed[mixed])[0] > evaluation.gate.max_error:
        mixed -= 1
    return mixed


def step_of(cutoff: float) -> int:
    """Return the index of the closest of the CUTOFFS."""
    return int(np.abs(CUTOFFS - cutoff).argmin())


def _last_fitting(
    results: NDArray[np.int8], risks: NDArray[np.float64], by_rule: NDArray[np.bool_], max_error: float
) -> int | None:
    routed, wrong = (results != 0).sum(axis=1), (results < 0).sum(axis=1)
    predicted = (results != 0) @ risks + (results[:, by_rule] < 0).sum(axis=1)
    weight = routed / (routed + PREDICTION_ROWS)
    fitting = np.flatnonzero(weight * wrong + (1 - weight) * predicted <= max_error * routed)
    return int(fitting[-1]) if len(fitting) else None
