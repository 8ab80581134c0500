"""Fits the gate's other parts to labelled rows: the correction, the LLM's weights and the keyword layer's score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from shunter.errors import ShunterError
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.findings import RequestState
from shunter.layers.fuzzy.head import Numbers
from shunter.layers.gate import Gate, PlattScaling
from shunter.layers.llm.fusion import FEATURES, Fusion, features
from shunter.progress import progress
from shunter.training.estimate import fit_coefficients
from shunter.training.training_set import Mask

# How firmly the slope and the shift of a correction are held at 1 and 0: standard deviations of 0.3 and 1.
_CORRECTION_STRENGTH = np.array([11.0, 1.0])
_LEAST_SLOPE = 0.1
# The same for each of the fusion's weights. What a share or a length is worth differs least between LLMs.
_FUSION_STRENGTH = np.array([1.4, 16.0, 2.0, 2.0, 16.0, 1.4, 16.0, 2.0])
# Rows between two moves of the progress bar.
_BATCH = 32


class LlmSilent(ShunterError):
    """The LLM left most questions unanswered, so nothing can be said of it."""


def fit_platt_scaling(confidence: Numbers, right: Mask, weights: Numbers) -> PlattScaling:
    """Return the scaling that makes the confidences hold, with a prior of no correction."""
    inputs = np.column_stack([logit(confidence.clip(1e-6, 1 - 1e-6)), np.ones(len(right))])
    slope, shift = fit_coefficients(inputs, right, weights, np.array([1.0, 0.0]), _CORRECTION_STRENGTH).round(4)
    return PlattScaling(max(float(slope), _LEAST_SLOPE), float(shift))


def fit_correction(evaluation: EvaluationSet) -> PlattScaling:
    """Return the correction of the fuzzy layer's probabilities on the evaluation's rows."""
    confidence = []
    right = []
    for state, guess, row in zip(evaluation.states, evaluation.best_guesses(), evaluation.rows, strict=True):
        if guess and state.fuzzy.confidence is not None:
            confidence.append(state.fuzzy.confidence)
            right.append(guess == row.scene)
    return fit_platt_scaling(np.array(confidence), np.array(right, bool), np.ones(len(right)))


def ask_llm(evaluation: EvaluationSet, gate: Gate, indices: Sequence[int]) -> dict[int, RequestState]:
    """Return the state of each of these rows that the LLM gave a usable answer for.

    Raises LlmSilent if it mostly did not answer: an LLM that is down must not pass as free of errors.
    """
    ranked = [index for index in indices if evaluation.states[index].fuzzy.candidates]
    answered: dict[int, RequestState] = {}
    failures = []
    for start in progress(range(0, len(ranked), _BATCH), f"Asking the LLM about {len(ranked):,} rows"):
        for index, state in evaluation.ask_llm(gate, ranked[start : start + _BATCH]).items():
            if state.llm:
                answered[index] = state
            else:
                failures.append(state.verdict)
    silent = [failure for failure in failures if failure.reason != "llm_invalid"]
    if 2 * len(silent) > len(answered) + len(failures):
        raise LlmSilent(
            f"the LLM left {len(silent)} questions unanswered ({silent[0].detail}). Check SHUNTER_LLM_URL, raise "
            "SHUNTER_LLM_TIMEOUT, or unset the URL to do without an LLM."
        )
    return answered


def fusion_inputs(evaluation: EvaluationSet, answered: dict[int, RequestState]) -> tuple[Numbers, Mask]:
    """Return the fusion's features for each answer of the LLM, and whether that answer is right."""
    inputs = []
    right = []
    for index, state in answered.items():
        assert state.llm
        inputs.append(features(state.fuzzy, state.llm, state.text))
        right.append(state.llm.scene == evaluation.rows[index].scene)
    return np.array(inputs, float).reshape(-1, len(FEATURES)), np.array(right, bool)


def fit_fusion(evaluation: EvaluationSet, answered: dict[int, RequestState]) -> Fusion:
    """Return the weights for the evaluation's LLM. With few answers they stay close to the shipped ones."""
    inputs, right = fusion_inputs(evaluation, answered)
    prior = np.array([evaluation.gate.fusion.weights[name] for name in FEATURES])
    fitted = fit_coefficients(inputs, right, np.ones(len(right)), prior, _FUSION_STRENGTH)
    weights = dict(zip(FEATURES, fitted.round(4).tolist(), strict=True))
    return Fusion(weights, fingerprint=evaluation.llm_fingerprint)


def with_keyword_score(evaluation: EvaluationSet, indices: Sequence[int]) -> Gate:
    """Return the evaluation's gate with the lowest keyword score that fits `max_error`, allowing for one more error."""
    gate = replace(evaluation.gate, keyword_score=None, agreement=None)
    cases = keyword_cases(evaluation, indices)
    scored = [(evaluation.states[index].keyword, evaluation.rows[index].scene) for index in cases]
    for score in sorted({keyword.score for keyword, _ in scored}):
        errors = [keyword.scene != label for keyword, label in scored if keyword.score >= score]
        if sum(errors) + 1 <= gate.max_error * len(errors):
            return replace(gate, keyword_score=score)
    return gate


def keyword_cases(evaluation: EvaluationSet, indices: Sequence[int]) -> list[int]:
    """Return the rows that the fuzzy layer leaves undecided and for which keywords name a scene. Uses no label."""
    states = evaluation.states
    unsure = (index for index in indices if states[index].verdict.layer not in ("exact", "fuzzy"))
    return [index for index in unsure if states[index].keyword.scene and not states[index].in_context]
