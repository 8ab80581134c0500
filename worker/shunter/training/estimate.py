"""Estimates from held-out examples: the confidence model, the gate's cut-off, and the quick head's range."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Numbers, probability
from shunter.training.cross_validation import IN_SCOPE, HeldOutScores
from shunter.training.cutoff import LOWEST_CUTOFF, ScoredRows, Traffic, choose_cutoff
from shunter.training.training_set import Mask

# The traffic that the estimate assumes: in scope, near misses, unrelated. With it, the real error of 16 catalogues
# on validation rows, 18% of them out of scope where the set has any, centres on the budget.
_TRAFFIC = np.array([0.86, 0.02, 0.12])
# Coefficients of the confidence model, pooled over the validation rows of 36 catalogues of 1 to 150 scenes. A few rows
# barely move them; thousands replace them. The last is set so that a close reject outweighs a close example.
_PRIOR = np.array([-3.1, 11.0, -9.1, 0.9, 3.4, -20.0])
_PRIOR_STRENGTH = 0.2
# In those catalogues the last request routed was about 9 times as likely to be wrong as the average one. That gives
# a usual cut-off, which counts for as much as this many rows: from a few dozen rows alone it swings from 0.5 to 0.97.
_MARGINAL_RISK, USUAL_ROWS = 9, 100
# With more rows than that, they choose the cut-off alone, for this share of the budget. The rest is left for the errors
# of splitting.
_FUZZY_SHARE = 0.97
# They take over gradually from this many on, so that one more row, or another draw of the folds, moves it little.
_FEW_ROWS = 70
# The top-1 and coverage that the quick head may lose at each end of its range: under half a point in all.
_TOP1_LOSS, _COVERAGE_LOSS = 0.0015, 0.001
# A gate that is certified later is seldom looser than this, so a quick head or student is judged at this or stricter.
LOOSEST_CUTOFF = 0.8
# On clinc150's validation split the quick head starts to cost coverage once 1 - confidence passes this share of
# 1 - cut-off. Held-out rows can only tighten that. It counts as this many rows, since their few errors are noisy.
_QUICK_DOUBT, _USUAL_QUICK_ROWS = 0.22, 4000
# Below this confidence the quick head may reject a request. Above it, the full head may still route it.
_QUICK_REJECT = 0.16


@dataclass(frozen=True)
class Estimate:
    """The confidence model's coefficients, the cut-off, and the share of requests expected to fall below it."""

    coefficients: Numbers
    cutoff: float
    fallback_rate: float


def estimate_gate(held_out: HeldOutScores, max_error: float) -> Estimate:
    """Return the estimate with the lowest cut-off at which the routed rows' expected error is within the budget."""
    weights = _weights(held_out)
    coefficients = fit_coefficients(held_out.confidence_inputs, held_out.right, weights)
    confidence = probability(held_out.confidence_inputs, coefficients)
    # The confidence model was fitted on these rows, so counting their errors again would add nothing.
    rows = ScoredRows(confidence, held_out.right, prediction_rows=math.inf, traffic=Traffic(confidence, weights))
    in_scope = np.sum(held_out.kinds == IN_SCOPE)
    usual = max(1 - _MARGINAL_RISK * max_error, LOWEST_CUTOFF)
    from_few = np.average([choose_cutoff(rows, max_error, caution=0), usual], weights=[in_scope, USUAL_ROWS])
    from_many = choose_cutoff(rows, _FUZZY_SHARE * max_error, caution=0)
    cutoff = np.interp(in_scope, [_FEW_ROWS, USUAL_ROWS], [from_few, from_many])
    return Estimate(coefficients, float(cutoff), float(weights[confidence < cutoff].sum() / max(weights.sum(), 1e-9)))


def estimate_quick(held_out: HeldOutScores, full: Estimate) -> tuple[Numbers, Numbers]:
    """Return the quick head's coefficients, and the range of its confidence in which the full head must be asked."""
    weights, in_scope = _weights(held_out), held_out.kinds == IN_SCOPE
    coefficients = fit_coefficients(held_out.quick_inputs, held_out.quick_right, weights)
    confidence = probability(held_out.quick_inputs, coefficients)
    # At the cut-off, making up for one more wrong route costs this many right ones.
    cutoff = max(full.cutoff, LOOSEST_CUTOFF)
    price, usual = cutoff / (1 - cutoff), 1 - _QUICK_DOUBT * (1 - cutoff)

    def gain(sure: Numbers, right: Mask) -> Numbers:
        return weights * (sure >= cutoff) * np.where(right, 1, -price)

    lost_coverage = gain(probability(held_out.confidence_inputs, full.coefficients), held_out.right)
    lost_coverage -= gain(confidence, held_out.quick_right)
    lost_top1 = in_scope * (held_out.right.astype(float) - held_out.quick_right)

    def affordable(order: Indices) -> Numbers:
        fine = np.cumsum(lost_top1[order]) <= _TOP1_LOSS * in_scope.sum()
        fine &= np.cumsum(lost_coverage[order]) <= _COVERAGE_LOSS * in_scope.sum()
        return confidence[order][np.logical_and.accumulate(fine)]

    order = np.argsort(confidence)
    low = min(affordable(order).max(initial=0), _QUICK_REJECT)
    found = max(affordable(order[::-1]).min(initial=1), usual)
    high = np.average([found, usual], weights=[in_scope.sum(), _USUAL_QUICK_ROWS])
    return coefficients, np.array([low, high])


def estimate_quick_on_traffic(inputs: Numbers, right: Mask, cutoff: float) -> tuple[Numbers, Numbers]:
    """Return what `estimate_quick` does, for a quick head that has not seen these labelled requests.

    The full head knows more, so the quick one rejects nothing, and answers only where it made no error.
    """
    coefficients = fit_coefficients(inputs, right, np.ones(len(right)))
    usual = 1 - _QUICK_DOUBT * (1 - max(cutoff, LOOSEST_CUTOFF))
    return coefficients, np.array([0, probability(inputs, coefficients)[~right].max(initial=usual)])


def average_precision(held_out: HeldOutScores) -> float:
    """Return the share of routed rows that are right, averaged over all coverages. The best value is 1."""
    order = np.argsort(
        -probability(
            held_out.confidence_inputs,
            fit_coefficients(held_out.confidence_inputs, held_out.right, _weights(held_out)),
        )
    )
    precision = np.cumsum(held_out.right[order]) / np.cumsum(_weights(held_out)[order])
    return float(precision[held_out.right[order]].sum() / np.sum(held_out.kinds == IN_SCOPE))


def _weights(held_out: HeldOutScores) -> Numbers:
    """Return row weights that give the held-out rows the mix of the assumed traffic. An in-scope row weighs 1."""
    counts = np.bincount(held_out.kinds, minlength=len(_TRAFFIC)).clip(1)
    weights: Numbers = (_TRAFFIC / counts * counts[IN_SCOPE] / _TRAFFIC[IN_SCOPE])[held_out.kinds]
    return weights


def fit_coefficients(
    confidence_inputs: Numbers,
    right: Mask,
    weights: Numbers,
    prior: Numbers = _PRIOR,
    strength: float | Numbers = _PRIOR_STRENGTH,
) -> Numbers:
    """Return the coefficients of a logistic regression that is regularised towards the prior."""

    def loss(coefficients: Numbers) -> tuple[float, Numbers]:
        logits, pull = confidence_inputs @ coefficients, strength * (coefficients - prior)
        value = weights @ np.logaddexp(0, np.where(right, -logits, logits)) + pull @ (coefficients - prior) / 2
        return float(value), confidence_inputs.T @ (weights * (expit(logits) - right)) + pull

    fitted: Numbers = minimize(loss, prior, jac=True, method="L-BFGS-B").x
    return fitted
