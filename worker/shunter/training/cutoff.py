"""Chooses a cut-off. Every estimated gate gets its cut-offs here: from examples, from labels and from the audit."""

from dataclasses import dataclass

import numpy as np

from shunter.layers.fuzzy.head import Numbers
from shunter.training.training_set import Mask

# A request that is more likely wrong than right is never routed, however much budget is left.
LOWEST_CUTOFF = 0.5
_CUTOFFS = np.arange(LOWEST_CUTOFF, 1, 0.001).round(3)
# At this many routed rows, the errors seen count as much as the errors that the confidences predict.
PREDICTION_ROWS = 300
# The expected error stays this many standard errors below the budget.
_STANDARD_ERRORS = 0.7
# Where rows are few it stays further below, so that this many standard errors reach at most _TOLERANCE past the budget.
_WIDE_STANDARD_ERRORS, _TOLERANCE = 2.5, 0.02
# A request whose own chance of being wrong is under this share of the budget is routed, however few the rows are.
_SAFE_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Traffic:
    """The confidences of a uniform sample of requests. Each counts as `weights` labelled rows."""

    confidence: Numbers
    weights: Numbers


@dataclass(frozen=True, slots=True)
class Routes:
    """A number of routed requests, and how many of them are wrong or are expected to be."""

    routed: float = 0
    wrong: float = 0


@dataclass(frozen=True, slots=True)
class ScoredRows:
    """Labelled rows, each scored by a model that had not seen it.

    Args:
        confidence: The stated probability that each row's scene is right.
        right: Whether it is.
        independent_share: The number of groups of near-duplicates over the number of rows.
        prediction_rows: How far the confidences are believed against the errors seen. With 0, only errors count.
        traffic: The traffic to choose for, if the rows are no uniform sample of it.
        routed_anyway: Other rows, which are routed at any cut-off. They are left out if none makes up for their errors.
    """

    confidence: Numbers
    right: Mask
    independent_share: float = 1.0
    prediction_rows: float = PREDICTION_ROWS
    traffic: Traffic | None = None
    routed_anyway: Routes = Routes()

    def routes_from(self, cutoff: float) -> Routes:
        """Return the routes to expect at a cut-off, those that are routed anyway included."""
        routed, wrong, _ = self.expected(np.array([cutoff]))
        return Routes(routed[0] + self.routed_anyway.routed, wrong[0] + self.routed_anyway.wrong)

    def expected(self, cutoffs: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """Return each cut-off's routed rows, their errors, and how far the confidences understate the error rate.

        A few hundred rows hold too few errors to count, so the errors are mostly predicted from the confidences.
        """
        passes = self.confidence >= cutoffs[:, None]
        evidence = passes.sum(axis=1) + self.prediction_rows / self.independent_share
        bias = passes @ (self.confidence - self.right) / np.maximum(evidence, 1)
        traffic = self.traffic or Traffic(self.confidence, np.ones(len(self.confidence)))
        weights = (traffic.confidence >= cutoffs[:, None]) * traffic.weights
        routed = weights.sum(axis=1)
        return routed, weights @ (1 - traffic.confidence) + bias * routed, bias


def choose_cutoff(rows: ScoredRows, max_error: float, caution: float = 1.0) -> float:
    """Return the lowest cut-off at which the expected error, with a margin for how few the rows are, fits the budget.

    Args:
        rows: The evidence.
        max_error: The budget.
        caution: The share of the usual margin to leave.
    """
    routed, wrong, bias = rows.expected(_CUTOFFS)
    safe = _CUTOFFS[1 - _CUTOFFS + bias <= _SAFE_SHARE * max_error].min(initial=1)
    for others in (rows.routed_anyway, Routes()):
        total = routed + others.routed
        errors = np.maximum(wrong + others.wrong, 0)
        usual = _STANDARD_ERRORS * np.sqrt(max_error * (1 - max_error) * total / rows.independent_share)
        wide = _WIDE_STANDARD_ERRORS * np.sqrt(errors / rows.independent_share) - _TOLERANCE * total
        margin = caution * np.maximum(usual, wide)
        fitting = _CUTOFFS[(errors + margin <= max_error * total) & (routed > 0)]
        if len(fitting):
            return float(min(fitting[0], safe))
    return float(safe)
