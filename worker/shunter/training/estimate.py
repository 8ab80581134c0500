"""From trials to probabilities, the estimated gate, and the requests that the quick tier may answer."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Numbers, probability
from shunter.training.cross_validation import IN_SCOPE, HeldOutScores
from shunter.training.training_set import Mask

# The traffic that the estimate assumes: in scope, near misses, unrelated. With it, the real error of 16 catalogues
# on validation rows, 18% of them out of scope where the set has any, centres on the budget.
_TRAFFIC = np.array([0.86, 0.02, 0.12])
# Weights of the clues, pooled over the validation rows of 36 catalogues of 1 to 150 scenes. A few trials barely move
# them; thousands replace them. The last is set so that a close reject outweighs a close example.
_PRIOR = np.array([-3.1, 11.0, -9.1, 0.9, 3.4, -20.0])
_PRIOR_STRENGTH = 0.2
# A request that is more likely wrong than right is never routed, however much budget is left.
_LOWEST_CUTOFF = 0.5
# In those catalogues the last request routed was about 9 times as likely to be wrong as the average one. That gives
# a usual cut-off, which counts for as much as this many rows: a few dozen trials alone swing from 0.5 to 0.97.
_EDGE_RISK, _USUAL_ROWS = 9, 100
# What each end of the quick tier may cost in trials. Together they stay under half a point.
_TOP1_LOSS, _COVERAGE_LOSS = 0.0015, 0.001
# A gate that is certified later is seldom looser than this, so the quick tier's errors are priced at no less.
_LOOSEST_EDGE = 0.8
# On clinc150's validation split the quick tier starts to cost coverage once its doubt passes this share of the gate's.
# Trials can only make that stricter. It counts as this many rows, since a few errors decide what a thousand say.
_QUICK_DOUBT, _USUAL_QUICK_ROWS = 0.22, 4000
# Below this the quick head's doubt can settle a request as a fallback; above it, the full head may still route it.
_HOPELESS = 0.16


@dataclass(frozen=True)
class Estimate:
    calibration: Numbers
    cutoff: float
    fallback_rate: float


def estimate_gate(trials: HeldOutScores, max_error: float) -> Estimate:
    """The lowest cut-off at which the routed rows' chances of being wrong average within the budget."""
    weights = _weights(trials)
    calibration = _calibrate(trials.clues, trials.right, weights)
    confidence = probability(trials.clues, calibration)
    order = np.argsort(-confidence)
    within = np.cumsum((weights * (1 - confidence - max_error))[order]) <= 0
    found, usual = confidence[order][within].min(initial=1 - max_error), 1 - _EDGE_RISK * max_error
    cutoffs = np.maximum([found, usual], _LOWEST_CUTOFF)
    cutoff = np.average(cutoffs, weights=[np.sum(trials.kinds == IN_SCOPE), _USUAL_ROWS])
    return Estimate(calibration, float(cutoff), float(weights[confidence < cutoff].sum() / max(weights.sum(), 1e-9)))


def estimate_quick(trials: HeldOutScores, full: Estimate) -> tuple[Numbers, Numbers]:
    """The quick head's calibration, and the range of its confidence in which the full head must be asked."""
    weights, in_scope = _weights(trials), trials.kinds == IN_SCOPE
    calibration = _calibrate(trials.quick_clues, trials.quick_right, weights)
    confidence = probability(trials.quick_clues, calibration)
    # To win back one wrong route the gate must give up this many right ones, since its last are only `edge` sure.
    edge = max(full.cutoff, _LOOSEST_EDGE)
    price = edge / (1 - edge)

    def worth(sure: Numbers, right: Mask) -> Numbers:
        return weights * (sure >= edge) * np.where(right, 1, -price)

    lost_coverage = worth(probability(trials.clues, full.calibration), trials.right)
    lost_coverage -= worth(confidence, trials.quick_right)
    lost_top1 = in_scope * (trials.right.astype(float) - trials.quick_right)

    def affordable(order: Indices) -> Numbers:
        fine = np.cumsum(lost_top1[order]) <= _TOP1_LOSS * in_scope.sum()
        fine &= np.cumsum(lost_coverage[order]) <= _COVERAGE_LOSS * in_scope.sum()
        return confidence[order][np.logical_and.accumulate(fine)]

    order = np.argsort(confidence)
    low = min(affordable(order).max(initial=0), _HOPELESS)
    usual = 1 - _QUICK_DOUBT * (1 - edge)
    found = max(affordable(order[::-1]).min(initial=1), usual)
    high = np.average([found, usual], weights=[in_scope.sum(), _USUAL_QUICK_ROWS])
    return calibration, np.array([low, high])


def average_precision(trials: HeldOutScores) -> float:
    """The share of routed rows that are right, averaged over every coverage from none to all. 1 is flawless."""
    order = np.argsort(-probability(trials.clues, _calibrate(trials.clues, trials.right, _weights(trials))))
    precision = np.cumsum(trials.right[order]) / np.cumsum(_weights(trials)[order])
    return float(precision[trials.right[order]].sum() / np.sum(trials.kinds == IN_SCOPE))


def _weights(trials: HeldOutScores) -> Numbers:
    """Make the trials stand for the assumed traffic. A row in scope weighs 1."""
    counts = np.bincount(trials.kinds, minlength=len(_TRAFFIC)).clip(1)
    weights: Numbers = (_TRAFFIC / counts * counts[IN_SCOPE] / _TRAFFIC[IN_SCOPE])[trials.kinds]
    return weights


def _calibrate(clues: Numbers, right: Mask, weights: Numbers) -> Numbers:
    """Logistic regression, drawn towards the prior."""

    def loss(calibration: Numbers) -> tuple[float, Numbers]:
        logits, pull = clues @ calibration, _PRIOR_STRENGTH * (calibration - _PRIOR)
        value = weights @ np.logaddexp(0, np.where(right, -logits, logits)) + pull @ (calibration - _PRIOR) / 2
        return value, clues.T @ (weights * (expit(logits) - right)) + pull

    fitted: Numbers = minimize(loss, _PRIOR, jac=True, method="L-BFGS-B").x
    return fitted
