"""Fits the LLM's weights and its cut-off to its answers on labelled traffic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shunter.errors import ShunterError
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.layers.findings import RequestState
from shunter.layers.fuzzy.head import Numbers
from shunter.layers.gate import RANKING_LAYERS, Gate
from shunter.layers.llm.fusion import FEATURES, Fusion, features
from shunter.progress import progress
from shunter.training.cutoff import ScoredRows, choose_cutoff
from shunter.training.estimate import fit_coefficients
from shunter.training.training_set import Mask

# The LLM's cut-off leaves this share of the usual margin. Its routes add to those of a cut-off that has it whole.
_LLM_CAUTION = 0.2
# The LLM checks a route whose chance of being wrong is over this share of the budget. What it stops there leaves room
# for more of its own picks. On the benchmark's four sets, results are flat from 0.5 to 0.7.
_CHECKED_RISK = 0.6
# It may contradict this share of the right ones among those routes, and one more. A capable LLM contradicts a tenth.
_VETOED_SHARE = 0.2
# How firmly each weight is held at the shipped one. What a share or a length is worth differs least between LLMs.
_FUSION_STRENGTH = np.array([1.4, 16.0, 2.0, 2.0, 16.0, 1.4, 16.0, 2.0])
# Rows between two moves of the progress bar.
_BATCH = 32


class LlmSilent(ShunterError):
    """The LLM left most questions unanswered, so nothing can be said of it."""


def with_fusion(evaluation: EvaluationSet, gate: Gate, evidence: ScoredRows, caution: float) -> Gate:
    """Return the gate with the LLM's weights and cut-off, from its answers on the undecided and the riskiest rows.

    An LLM that confirms the right ones among the riskiest routes gets to check them in service too.
    Raises LlmSilent if the LLM does not answer.
    """
    if evaluation.llm_fingerprint is None:
        return gate
    outcomes = evaluation.outcomes(gate.without_llm())
    checks_below = 1 - _CHECKED_RISK * gate.max_error
    risky = {index for index, outcome in enumerate(outcomes) if _is_routed_below(outcome, checks_below)}
    asked = risky | {index for index, outcome in enumerate(outcomes) if not outcome.routed}
    answered = ask_llm(evaluation, gate, sorted(asked))
    fusion = fit_fusion(evaluation, answered)
    if _confirms(answered, {index: outcomes[index] for index in risky}):
        fusion = replace(fusion, checks_below=checks_below)
    else:
        asked -= risky

    confidence = []
    right = []
    for index, state in answered.items():
        if index in asked and state.llm and state.llm.scene:
            confidence.append(fusion.probability(state.fuzzy, state.llm, state.text))
            right.append(state.llm.scene == evaluation.rows[index].scene)
    fuzzy_cutoff = gate.correction(gate.cutoff) if gate.correction else gate.cutoff
    alone = evidence.routes_from(max(fuzzy_cutoff, fusion.checks_below))
    picks = ScoredRows(np.array(confidence), np.array(right, bool), evidence.independent_share, routed_anyway=alone)
    cutoff = choose_cutoff(picks, gate.max_error, _LLM_CAUTION * caution)
    fallbacks = len(asked) - int(np.sum(picks.confidence >= cutoff))
    return replace(gate, fusion=replace(fusion, cutoff=cutoff, fallback_rate=round(fallbacks / len(outcomes), 4)))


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


def fit_fusion(evaluation: EvaluationSet, answered: dict[int, RequestState]) -> Fusion:
    """Return the weights for the evaluation's LLM. With few answers they stay close to the shipped ones."""
    inputs, right = _inputs(evaluation, answered)
    prior = np.array([evaluation.gate.fusion.weights[name] for name in FEATURES])
    fitted = fit_coefficients(inputs, right, np.ones(len(right)), prior, _FUSION_STRENGTH)
    weights = dict(zip(FEATURES, fitted.round(4).tolist(), strict=True))
    return Fusion(weights, fingerprint=evaluation.llm_fingerprint)


def _inputs(evaluation: EvaluationSet, answered: dict[int, RequestState]) -> tuple[Numbers, Mask]:
    """Return the fusion's features for each answer of the LLM, and whether that answer is right."""
    inputs = []
    right = []
    for index, state in answered.items():
        assert state.llm
        inputs.append(features(state.fuzzy, state.llm, state.text))
        right.append(state.llm.scene == evaluation.rows[index].scene)
    return np.array(inputs, float).reshape(-1, len(FEATURES)), np.array(right, bool)


def _is_routed_below(outcome: Outcome, confidence: float) -> bool:
    decision = outcome.decision
    return decision.layer in RANKING_LAYERS and decision.confidence is not None and decision.confidence < confidence


def _confirms(answered: dict[int, RequestState], routes: dict[int, Outcome]) -> bool:
    """Return whether the LLM names the same scene for most of those routes that are right."""
    picks = {index: state.llm.scene for index, state in answered.items() if state.llm}
    vetoes = [picks.get(index) != outcome.row.scene for index, outcome in routes.items() if outcome.right]
    return bool(picks) and sum(vetoes) <= _VETOED_SHARE * len(vetoes) + 1
