"""Fits the correction that makes the stated confidences hold on labelled traffic."""

import numpy as np
from scipy.special import logit

from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.fuzzy.head import Numbers
from shunter.layers.gate import PlattScaling
from shunter.training.estimate import fit_coefficients
from shunter.training.training_set import Mask

# How firmly the slope and the shift of a correction are held at 1 and 0: standard deviations of 0.3 and 1.
_CORRECTION_STRENGTH = np.array([11.0, 1.0])
_LEAST_SLOPE = 0.1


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
