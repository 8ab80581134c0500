"""Sets an estimated gate from labelled rows: the cut-off, each scene's own, and the LLM's weights and cut-off."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shunter.catalog.model import Row
from shunter.compile.saved_calibration import saved_fusion
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.labels.provenance import PICKED
from shunter.layers.findings import RequestState
from shunter.layers.fuzzy.head import Numbers
from shunter.layers.gate import RANKING_LAYERS, Gate
from shunter.layers.tightening import highest
from shunter.learning.fit_context_weights import learn_context_weights
from shunter.learning.fit_llm_weights import LlmSilent, with_fusion
from shunter.learning.forecast import Forecast, forecast_traffic
from shunter.training.catalog_rows import row_keys
from shunter.training.cutoff import Routes, ScoredRows, Traffic, choose_cutoff
from shunter.training.near_duplicates import connect
from shunter.training.training_set import Mask

log = logging.getLogger(__name__)

# The reasons for which the cut-off makes a request fall back.
_GATED_REASONS = ("low_confidence", "ambiguous")
# The quantiles of the traffic's confidences that are kept, since the traffic itself expires and stays on one machine.
_QUANTILES = (np.arange(100) + 0.5) / 100
# Picked rows need this share of the usual margin. They are far from each other and near the rest of the traffic, so
# their out-of-fold scores understate how well the rest is routed.
_PICKED_CAUTION = 0.2
# The confidences were not fitted to any one scene, so the errors seen there soon count for more.
_SCENE_PREDICTION_ROWS = 30


@dataclass(frozen=True, slots=True)
class LearnedGate:
    """A gate, and if its rows were picked, a forecast and evenly spaced quantiles of their traffic's confidences."""

    gate: Gate
    forecast: Forecast | None
    confidences: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class RowScores:
    """How each labelled row fares without the LLM.

    Args:
        gated: Whether the cut-off decides if the row is routed.
        confidence: Its confidence. A row that is not gated has 1 if it is routed and 0 if not.
        right: Whether its best scene is its label.
    """

    gated: Mask
    confidence: Numbers
    right: Mask


def set_gate(evaluation: EvaluationSet, unlabelled: Sequence[Row] = (), earlier: Sequence[float] = ()) -> LearnedGate:
    """Return the gate for a catalogue that has learned the evaluation's rows.

    Without an LLM that answers, the saved weights for the LLM are kept.

    Args:
        evaluation: The labelled rows, each routed as if it had not been learned.
        unlabelled: If rows were picked for labelling, the rest of their traffic. The labels then say how far each
            confidence can be trusted, and both together how often it occurs.
        earlier: The `confidences` of an earlier gate, which stand in for that traffic if it is gone.
    """
    learn_context_weights(evaluation)
    rows = evaluation.rows
    scores = score_rows(evaluation, evaluation.gate)
    rest = evaluation.router.read([row.request(str(at)) for at, row in enumerate(unlabelled)], evaluation.gate)
    ranked = [state.fuzzy.confidence for state in rest if state.fuzzy.confidence is not None]
    traffic = np.array([*ranked, *scores.confidence[scores.gated]] if ranked else earlier)
    picked = np.mean([row.source == PICKED for row in rows]) if len(traffic) else 0
    caution = 1 - (1 - _PICKED_CAUTION) * float(picked)

    evidence = scored_rows(evaluation, scores, traffic)
    gate = with_cutoffs(evaluation, evaluation.gate, evidence, caution)
    try:
        gate = with_fusion(evaluation, gate, evidence, caution)
    except LlmSilent as silence:
        log.warning(f"the LLM's weights were not fitted: {silence}")
    if gate.fusion.fingerprint is None:
        gate = replace(gate, fusion=saved_fusion(evaluation.catalog) or gate.fusion)

    if not len(traffic):
        return LearnedGate(replace(gate, fallback_rate=fallback_rate(evaluation, gate.without_llm())), None, ())
    gate = replace(gate, fallback_rate=round(float(np.mean(traffic < gate.cutoff)), 4))
    # The picked rows fall back far more often than the traffic does.
    gate = replace(gate, fusion=replace(gate.fusion, fallback_rate=None))
    if not ranked:
        return LearnedGate(gate, None, tuple(earlier))
    others = np.array([1.0 if state.exact else state.fuzzy.confidence or 0.0 for state in rest])
    in_scope = np.array([row.scene is not None for row in rows])
    forecast = forecast_traffic(scores.confidence, scores.right, in_scope, others, gate.cutoff)
    return LearnedGate(gate, forecast, tuple(np.quantile(traffic, _QUANTILES).round(4).tolist()))


def score_rows(evaluation: EvaluationSet, gate: Gate) -> RowScores:
    """Route the rows without the LLM, and return how each fares."""
    gated = []
    confidence = []
    right = []
    outcomes = evaluation.outcomes(gate.without_llm())
    for outcome, state, guess in zip(outcomes, evaluation.states, evaluation.best_guesses(), strict=True):
        gated.append(_is_gated(outcome, state))
        if gated[-1]:
            confidence.append(gate.confidence(state.fuzzy))
            right.append(guess is not None and guess == outcome.row.scene)
        else:
            confidence.append(float(outcome.routed))
            right.append(outcome.right)
    return RowScores(np.array(gated, bool), np.array(confidence, float), np.array(right, bool))


def scored_rows(evaluation: EvaluationSet, scores: RowScores, traffic: Numbers | None = None) -> ScoredRows:
    """Return the evidence for the cut-off. `traffic` has the confidences of the traffic that rows were picked from."""
    rows = evaluation.rows
    keys = ([unit] if row.conversation else row_keys(row) for row, unit in zip(rows, evaluation.units, strict=True))
    anyway = scores.right[~scores.gated & (scores.confidence == 1)]
    evidence = ScoredRows(
        scores.confidence[scores.gated],
        scores.right[scores.gated],
        independent_share=len(set(connect(keys))) / len(rows),
        routed_anyway=Routes(len(anyway), int((~anyway).sum())),
    )
    if traffic is None or not len(traffic):
        return evidence
    return replace(evidence, traffic=Traffic(traffic, np.full(len(traffic), scores.gated.sum() / len(traffic))))


def with_cutoffs(evaluation: EvaluationSet, gate: Gate, evidence: ScoredRows, caution: float) -> Gate:
    """Return the gate with the cut-off that keeps the budget without the LLM, and so through its outages too."""
    cutoff = choose_cutoff(evidence, gate.max_error, caution)
    if gate.correction:
        cutoff = gate.correction.inverse()(cutoff)
    return replace(gate, cutoff=cutoff, least_by_scene=highest(gate.least_by_scene, _least_by_scene(evaluation, gate)))


def fallback_rate(evaluation: EvaluationSet, gate: Gate) -> float:
    """Return the share of the rows that fall back under a gate. Workers judge drift against it."""
    outcomes = evaluation.outcomes(gate)
    return round(sum(not outcome.routed for outcome in outcomes) / len(outcomes), 4)


def _least_by_scene(evaluation: EvaluationSet, gate: Gate) -> dict[str, float]:
    """Return the confidence from which the routes to each scene with a budget of its own keep that budget."""
    least = {}
    for scene, max_error in evaluation.catalog.scene_budgets.items():
        confidence = []
        right = []
        for state, guess, row in zip(evaluation.states, evaluation.best_guesses(), evaluation.rows, strict=True):
            if guess == scene and state.fuzzy.confidence is not None:
                confidence.append(gate.confidence(state.fuzzy))
                right.append(row.scene == scene)
        if right:
            rows = ScoredRows(np.array(confidence), np.array(right), prediction_rows=_SCENE_PREDICTION_ROWS)
            least[scene] = choose_cutoff(rows, max_error, caution=0)
    return least


def _is_gated(outcome: Outcome, state: RequestState) -> bool:
    """Return whether the cut-off decides if the row is routed."""
    decision = outcome.decision
    return state.fuzzy.confidence is not None and (
        decision.layer in RANKING_LAYERS or decision.reason in _GATED_REASONS
    )
