"""Chooses the gate's cut-off from out-of-fold confidences on labelled traffic."""

import numpy as np

from shunter.layers.fuzzy.head import Numbers
from shunter.training.estimate import LOWEST_CUTOFF
from shunter.training.training_set import Mask

# The expected error stays this many standard errors below the budget. At 0.5, the mean error on the hardest of the
# simulated sets named in fit_traffic.py just meets a budget of 10%. The rest allows for mistakes in real labels.
_SAFETY = 0.7
# At this many routed rows, the errors seen count as much as the errors that the confidences predict.
_PREDICTION_ROWS = 500
_CUTOFFS = np.arange(LOWEST_CUTOFF, 1, 0.001).round(3)


def traffic_cutoff(
    confidence: Numbers,
    right: Mask,
    max_error: float,
    independent_share: float,
    unlabelled: Numbers | None = None,
    by_rule: tuple[int, int] = (0, 0),
    picked_share: float = 0.0,
) -> float:
    """Return the lowest cut-off at which the expected error is within the budget.

    A few hundred rows hold too few errors to count, so the error is mostly predicted from the confidences. One changed
    label therefore moves the cut-off very little.

    Args:
        confidence: The out-of-fold confidence of each labelled row that the gate decides.
        right: Whether each such row's best scene is its label.
        max_error: The budget.
        independent_share: The number of folds over the number of rows.
        unlabelled: The confidences of a uniform sample of the traffic, if the labelled rows are not one.
        by_rule: How many other labelled rows are routed whatever the cut-off, and how many of those wrongly. They are
            left out if no cut-off can make up for their errors.
        picked_share: The share of the rows that were picked from `unlabelled`. They need no safety margin: picks are
            far from each other and near the rest, so their out-of-fold scores understate how well the rest is routed.
    """
    passes = confidence >= _CUTOFFS[:, None]
    seen = passes.sum(axis=1)
    # How far the confidences understate the error rate, shrunk towards 0 while rows are few.
    bias = passes @ (confidence - right) / (seen + _PREDICTION_ROWS / independent_share)
    population = confidence if unlabelled is None or not len(unlabelled) else unlabelled
    shares = (population >= _CUTOFFS[:, None]) * (len(confidence) / max(len(population), 1))
    for rule_routed, rule_wrong in (by_rule, (0, 0)):
        routed = shares.sum(axis=1) + rule_routed
        wrong = shares @ (1 - population) + bias * shares.sum(axis=1) + rule_wrong
        margin = _SAFETY * (1 - picked_share) * np.sqrt(max_error * (1 - max_error) * routed / independent_share)
        if len(fitting := _CUTOFFS[(wrong + margin <= max_error * routed) & (seen > 0)]):
            # A request that is itself within the budget is routed, unless the labels show confidences to be too high.
            return float(min(fitting[0], _alone_within_budget(bias, max_error)))
    return _alone_within_budget(bias, max_error)


def _alone_within_budget(bias: Numbers, max_error: float) -> float:
    return float(_CUTOFFS[1 - _CUTOFFS + bias <= max_error].min(initial=1))
