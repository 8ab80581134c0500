"""The gate of a catalogue that has learned labelled traffic, set from those rows' out-of-fold decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shunter.catalog.model import Row
from shunter.evaluation.context_fitting import learn_context_weights
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.gate import Gate
from shunter.training.catalog_rows import PICKED, row_keys
from shunter.training.near_duplicates import connect
from shunter.training.traffic_gate import traffic_cutoff

# The layers whose decisions depend on the cut-off in the way that `traffic_cutoff` assumes.
_GATED_LAYERS = ("fuzzy", "context")
_GATED_REASONS = ("low_confidence", "ambiguous")
# The quantiles of the traffic's confidences that are kept, since the traffic itself expires and stays on one machine.
_QUANTILES = (np.arange(100) + 0.5) / 100


@dataclass(frozen=True, slots=True)
class Forecast:
    """What the confidences predict for `rows` unlabelled requests: the share routed, and the share of those wrong.

    `confidences` are evenly spaced quantiles of those confidences.
    """

    rows: int
    routed: float
    error: float | None
    confidences: tuple[float, ...]


def fit_learned_gate(
    evaluation: EvaluationSet, unlabelled: Sequence[Row] = (), earlier: Sequence[float] = ()
) -> tuple[Gate, Forecast | None]:
    """Return the evaluation's gate with a cut-off that allows for the errors of every layer but the LLM.

    If the rows hold conversations, the context layer's weights are fitted to them first.

    Rows that were picked for labelling are no fair sample. `unlabelled` is then the traffic that they were picked
    from: the labels say how far each confidence can be trusted, and this traffic how often it occurs. Without that
    traffic, the `confidences` of an `earlier` forecast stand in for it.
    """
    learn_context_weights(evaluation)
    gate, outcomes = evaluation.gate, evaluation.outcomes()
    gated, by_rule = [], []
    for outcome, state, guess in zip(outcomes, evaluation.states, evaluation.best_guesses(), strict=True):
        decision = outcome.decision
        if state.fuzzy.confidence is not None and (
            decision.layer in _GATED_LAYERS or decision.reason in _GATED_REASONS
        ):
            gated.append((state.fuzzy.confidence, guess == outcome.row.scene))
        elif outcome.routed:
            by_rule.append(outcome.wrong)
    states = evaluation.router.read([row.request(str(at)) for at, row in enumerate(unlabelled)], gate)
    expected = np.array([state.fuzzy.confidence for state in states if state.fuzzy.confidence is not None] or earlier)
    keys = (
        [unit] if row.conversation else row_keys(row)
        for row, unit in zip(evaluation.rows, evaluation.units, strict=True)
    )
    cutoff = traffic_cutoff(
        np.array([confidence for confidence, _ in gated]),
        np.array([right for _, right in gated], bool),
        gate.max_error,
        len(set(connect(keys))) / len(evaluation.rows),
        expected,
        (len(by_rule), sum(by_rule)),
        sum(row.source == PICKED for row in evaluation.rows) / len(evaluation.rows) if len(expected) else 0,
    )
    gate = replace(gate, cutoff=cutoff)
    if not len(expected):
        falling_back = [not outcome.routed for outcome in evaluation.outcomes(gate)]
        return replace(gate, fallback_rate=round(float(np.mean(falling_back)), 4)), None
    passing = expected[expected >= cutoff]
    if not states:
        return replace(gate, fallback_rate=round(1 - len(passing) / len(expected), 4)), None
    routed = (len(passing) + sum(state.exact is not None for state in states)) / len(states)
    quantiles = tuple(np.quantile(expected, _QUANTILES).round(4).tolist())
    forecast = Forecast(len(states), routed, float(1 - passing.mean()) if len(passing) else None, quantiles)
    return replace(gate, fallback_rate=round(1 - routed, 4)), forecast
