"""Fits the full head (kernel ridge regression), and the linear quick head that it teaches."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import inv, solve

from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import Indices, unit
from shunter.layers.fuzzy.head import SCORE_SCALE, Head, Numbers, kernel, snap, softmax
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.training.training_set import TrainingSet, blocks

# Validation accuracy is flat from 0.03 to 0.3.
_RIDGE = 0.1
# With more rows than this, the landmarks are cluster centres, so that a request costs the same in any catalogue.
_LANDMARKS = 2000
_CLUSTERING_ROUNDS = 3
# An exponent of a scene's size. Accuracy on the training and validation splits of tickets is flat from 0.2 to 0.4.
_SIZE_DISCOUNT = 0.25
# Clean English is best near the first; misspelt chat, Portuguese and Persian near the last.
_LETTER_SHARES = (0.1, 0.2, 0.3)
# A row's margin over the next scene is capped softly at about this. Margins choose more steadily than accuracy.
_CLEAR_LEAD = 0.05
# Rows per scene, and in all, on which the share is chosen.
_CHOICE_ROWS_PER_SCENE, _CHOICE_ROWS = 30, 1200
# The quick head's training, chosen on clinc150's validation split.
_STEPS, _BATCH, _RATE, _DECAY, _DISTILLED_SHARE = 250, 256, 0.2, 0.05, 0.5
# Those steps draw each of this many rows twice. More would only take memory.
_QUICK_ROWS = 32_000


@dataclass(frozen=True)
class Posterior:
    """A full head as a Gaussian process.

    If `k` is the kernel between some texts and the head's landmarks, the training rows explain `k @ explained @ k.T` of
    the covariance of those texts' scores.
    """

    head: Head
    explained: Numbers


def choose_letters_share(training: TrainingSet) -> float:
    """Return the weight of character n-grams that gives the best leave-one-out margins."""
    if isinstance(training.features, LongTextFeatures):
        return 0.0
    order = np.random.default_rng(0).permutation(len(training.labels))
    order = order[np.argsort(training.labels[order], kind="stable")]
    position = np.arange(len(order)) - np.searchsorted(training.labels, training.labels)
    rows = order[position < _CHOICE_ROWS_PER_SCENE][:_CHOICE_ROWS]
    targets, tested = _one_hot(training, rows), training.requests[rows]

    def left_out_margin(share: float) -> float:
        features = training.full(rows, share)
        inverse = inv(kernel(features, features) + _RIDGE * np.eye(len(rows)), assume_a="pos")
        left_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        lead = (left_out * targets).sum(axis=1) - (left_out - 9 * targets).max(axis=1)
        return float(np.tanh(lead[tested] / _CLEAR_LEAD).sum())

    return max(_LETTER_SHARES, key=left_out_margin)


def fit_full(training: TrainingSet, rows: Indices, letters_share: float) -> Head:
    """Fit the full head on these rows. With many rows, cluster centres serve as its landmarks."""
    landmarks, system, targets = _normal_equations(training, rows, letters_share)
    return Head(landmarks, snap(solve(system, targets, assume_a="pos")))


def fit_posterior(training: TrainingSet, letters_share: float) -> Posterior:
    """Fit the full head on all rows, in the form that labelled traffic can update."""
    landmarks, system, targets = _normal_equations(training, np.arange(len(training.texts)), letters_share)
    inverse = inv(system, assume_a="pos")
    head = Head(landmarks, snap(inverse @ targets))
    if len(training.texts) <= _LANDMARKS:
        return Posterior(head, inverse)
    return Posterior(head, inv(_landmark_kernel(landmarks), assume_a="pos") - _RIDGE * inverse)


def _normal_equations(
    training: TrainingSet, rows: Indices, letters_share: float
) -> tuple[Vectors, Numbers, NDArray[Any]]:
    """Return the landmarks, and the two sides of the linear system that gives their weights."""
    features_of = partial(training.full, letters_share=letters_share)
    scales = _target_scales(training, rows)
    if len(rows) <= _LANDMARKS:
        features = features_of(rows)
        return features, kernel(features, features) + _RIDGE * np.eye(len(rows)), _one_hot(training, rows) * scales

    scenes = np.split(rows, np.flatnonzero(np.diff(training.labels[rows])) + 1)
    quotas = np.sqrt([len(own) for own in scenes])
    quotas = np.ceil(quotas * _LANDMARKS / quotas.sum() - 0.5).clip(1).astype(int)
    landmarks = np.concatenate([_clusters(features_of(own), quota) for own, quota in zip(scenes, quotas, strict=True)])
    system = _RIDGE * _landmark_kernel(landmarks)
    sums = np.zeros((len(training.scenes) + 1, len(landmarks)))
    for block in blocks(rows):
        similarities = kernel(features_of(block), landmarks)
        system += similarities.T @ similarities
        labels, starts = np.unique(training.labels[block], return_index=True)
        sums[labels] += np.add.reduceat(similarities, starts)
    return landmarks, system, sums.T * scales


def _target_scales(training: TrainingSet, rows: Indices) -> Numbers:
    """Return the score that each label's rows aim at: 1, or for long texts a little less the larger the scene is.

    Long texts share many words whatever their scene, so a large scene would otherwise score high on all of them.
    """
    if not isinstance(training.features, LongTextFeatures):
        return np.ones(len(training.scenes) + 1)
    sizes = np.bincount(training.labels[rows], minlength=len(training.scenes) + 1)[:-1].clip(1)
    scales = sizes**-_SIZE_DISCOUNT
    return np.append(scales / np.average(scales, weights=sizes), 1)


def _landmark_kernel(landmarks: Vectors) -> Numbers:
    # The small addition keeps the matrix invertible when two landmarks coincide.
    return kernel(landmarks, landmarks) + 1e-3 * np.eye(len(landmarks))


def fit_quick(training: TrainingSet, rows: Indices, teacher: Head, letters_share: float) -> Head:
    """Fit a softmax regression to a mix of the labels and the teacher's scores, by a fixed number of Adam steps."""
    random = np.random.default_rng(0)
    rows = random.permutation(rows)[:_QUICK_ROWS]
    features = np.concatenate([training.quick(block) for block in blocks(rows)])
    targets = np.concatenate([_distilled_targets(training, block, teacher, letters_share) for block in blocks(rows)])
    weights, mean, square = np.zeros((3, features.shape[1], targets.shape[1]), np.float32)
    for step, batch in enumerate(random.integers(len(rows), size=(_STEPS, _BATCH))):
        inputs = features[batch]
        gradient = inputs.T @ ((softmax(inputs @ weights) - targets[batch]) / _BATCH) + weights * (_DECAY / len(rows))
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        weights -= _RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-8)
    return Head(features[:0], snap(weights / SCORE_SCALE))


def _distilled_targets(training: TrainingSet, rows: Indices, teacher: Head, letters_share: float) -> Vectors:
    taught = softmax(teacher.scores(training.full(rows, letters_share)) * SCORE_SCALE)
    return np.asarray(_DISTILLED_SHARE * taught + (1 - _DISTILLED_SHARE) * _one_hot(training, rows), np.float32)


def _one_hot(training: TrainingSet, rows: Indices) -> Vectors:
    return np.asarray(training.labels[rows, None] == np.arange(len(training.scenes) + 1), np.float32)


def _clusters(features: Vectors, count: int) -> Vectors:
    """Return up to `count` cluster centres, found by spherical k-means."""
    if count >= len(features):
        return features
    centres: Vectors = features[np.linspace(0, len(features) - 1, count).astype(int)]
    for _ in range(_CLUSTERING_ROUNDS):
        closest = (features @ centres.T).argmax(axis=1)
        centres = unit((np.unique(closest)[:, None] == closest) @ features)
    return centres
