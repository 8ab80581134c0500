"""The gate of a catalogue that has learned labelled traffic, set from those rows' out-of-fold decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from shunter.catalog.model import Row
from shunter.evaluation.context_fitting import learn_context_weights
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome
from shunter.evaluation.forecast import Forecast, forecast_traffic
from shunter.labels.provenance import PICKED
from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate
from shunter.training.catalog_rows import row_keys
from shunter.training.near_duplicates import connect
from shunter.training.traffic_gate import traffic_cutoff

# The layers whose decisions depend on the cut-off in the way that `traffic_cutoff` assumes.
_GATED_LAYERS = ("fuzzy", "context")
_GATED_REASONS = ("low_confidence", "ambiguous")
# The quantiles of the traffic's confidences that are kept, since the traffic itself expires and stays on one machine.
_QUANTILES = (np.arange(100) + 0.5) / 100


@dataclass(frozen=True, slots=True)
class LearnedGate:
    """A gate, and if its rows were picked, a forecast and evenly spaced quantiles of their traffic's confidences."""

    gate: Gate
    forecast: Forecast | None
    confidences: tuple[float, ...]


def fit_learned_gate(
    evaluation: EvaluationSet, unlabelled: Sequence[Row] = (), earlier: Sequence[float] = ()
) -> LearnedGate:
    """Return the evaluation's gate with a cut-off that allows for the errors of every layer but the LLM.

    If the rows hold conversations, the context layer's weights are fitted to them first.

    Rows that were picked for labelling are no fair sample, and neither is what they leave behind. `unlabelled` is that
    rest: the labels say how far each confidence can be trusted, and both together how often it occurs. Without the
    rest, the `confidences` of an `earlier` gate stand in for both.
    """
    learn_context_weights(evaluation)
    gate, outcomes, rows = evaluation.gate, evaluation.outcomes(), evaluation.rows
    gated = np.array(list(map(_is_gated, outcomes, evaluation.states)))
    # No cut-off changes the other decisions, which is how the confidences 1 and 0 behave.
    confidence = np.array([float(outcome.routed) for outcome in outcomes])
    confidence[gated] = [state.fuzzy.confidence for state in compress(evaluation.states, gated)]
    guessed = [
        row.scene is not None and row.scene == best for row, best in zip(rows, evaluation.best_guesses(), strict=True)
    ]
    right = np.where(gated, guessed, [outcome.right for outcome in outcomes])
    by_rule = right[~gated & (confidence == 1)]

    states = evaluation.router.read([row.request(str(at)) for at, row in enumerate(unlabelled)], gate)
    others = [state.fuzzy.confidence for state in states if state.fuzzy.confidence is not None]
    traffic = np.array([*others, *confidence[gated]] if others else earlier)
    keys = ([unit] if row.conversation else row_keys(row) for row, unit in zip(rows, evaluation.units, strict=True))
    cutoff = traffic_cutoff(
        confidence[gated],
        right[gated],
        gate.max_error,
        len(set(connect(keys))) / len(rows),
        traffic,
        (len(by_rule), int((~by_rule).sum())),
        sum(row.source == PICKED for row in rows) / len(rows) if len(traffic) else 0,
    )
    gate, forecast = replace(gate, cutoff=cutoff), None
    if others:
        rest = np.array([1.0 if state.exact else state.fuzzy.confidence or 0.0 for state in states])
        forecast = forecast_traffic(confidence, right, np.array([row.scene is not None for row in rows]), rest, cutoff)
        earlier = np.quantile(traffic, _QUANTILES).round(4).tolist()
        falls_back = np.concatenate([confidence, rest]) < cutoff
    elif earlier:
        falls_back = traffic < cutoff
    else:
        falls_back = np.array([not outcome.routed for outcome in evaluation.outcomes(gate)])
    return LearnedGate(replace(gate, fallback_rate=round(float(falls_back.mean()), 4)), forecast, tuple(earlier))


def _is_gated(outcome: Outcome, state: RequestState) -> bool:
    """Return whether the cut-off decides if the row is routed."""
    decision = outcome.decision
    return state.fuzzy.confidence is not None and (decision.layer in _GATED_LAYERS or decision.reason in _GATED_REASONS)
