"""Fits the full head (kernel ridge regression) and the quick one (a linear model that the full head teaches)."""

import numpy as np
from scipy.linalg import inv, solve

from shunter.encoders.runtime import Vectors
from shunter.layers.fuzzy.features import Indices, unit
from shunter.layers.fuzzy.head import SCORE_SCALE, Head, kernel, snap, softmax
from shunter.training.training_set import TrainingSet, blocks

# Validation accuracy is flat from 0.03 to 0.3.
_RIDGE = 0.1
# With more rows than this, clusters stand in for them, so that a request costs the same in any catalogue.
_LANDMARKS = 2000
_CLUSTERING_ROUNDS = 3
# Clean English is best near the first; misspelt chat, Portuguese and Persian near the last.
_LETTER_SHARES = (0.1, 0.2, 0.3)
# Leads over the next scene count in full from about here. It makes the choice steadier than counting hits.
_CLEAR_LEAD = 0.05
# Rows per scene, and in all, on which the share is chosen.
_TRIAL_ROWS_PER_SCENE, _TRIAL_ROWS = 30, 1200
# The quick head's training, chosen on clinc150's validation split.
_STEPS, _BATCH, _RATE, _DECAY, _TAUGHT = 250, 256, 0.2, 0.05, 0.5
# Those steps draw each of this many rows twice. More would only take memory.
_QUICK_ROWS = 32_000


def choose_letters_share(sample: TrainingSet) -> float:
    """The weight of character n-grams under which left-out rows most clearly find their scene."""
    order = np.random.default_rng(0).permutation(len(sample.labels))
    order = order[np.argsort(sample.labels[order], kind="stable")]
    place = np.arange(len(order)) - np.searchsorted(sample.labels, sample.labels)
    rows = order[place < _TRIAL_ROWS_PER_SCENE][:_TRIAL_ROWS]
    targets, tested = _one_hot(sample, rows), sample.requests[rows]

    def merit(share: float) -> float:
        features = sample.full(rows, share)
        inverse = inv(kernel(features, features) + _RIDGE * np.eye(len(rows)), assume_a="pos")
        left_out = targets - inverse @ targets / inverse.diagonal()[:, None]
        lead = (left_out * targets).sum(axis=1) - (left_out - 9 * targets).max(axis=1)
        return float(np.tanh(lead[tested] / _CLEAR_LEAD).sum())

    return max(_LETTER_SHARES, key=merit)


def fit_full(sample: TrainingSet, rows: Indices, letters_share: float) -> Head:
    if len(rows) <= _LANDMARKS:
        features = sample.full(rows, letters_share)
        system = kernel(features, features) + _RIDGE * np.eye(len(rows))
        return Head(features, snap(solve(system, _one_hot(sample, rows), assume_a="pos")))

    scenes = np.split(rows, np.flatnonzero(np.diff(sample.labels[rows])) + 1)
    quotas = np.sqrt([len(own) for own in scenes])
    quotas = np.ceil(quotas * _LANDMARKS / quotas.sum() - 0.5).clip(1).astype(int)
    landmarks = np.concatenate(
        [_clusters(sample.full(own, letters_share), quota) for own, quota in zip(scenes, quotas, strict=True)]
    )
    # The small addition keeps the system solvable when two landmarks coincide.
    system = _RIDGE * (kernel(landmarks, landmarks) + 1e-3 * np.eye(len(landmarks)))
    sums = np.zeros((len(sample.scenes) + 1, len(landmarks)))
    for block in blocks(rows):
        likeness = kernel(sample.full(block, letters_share), landmarks)
        system += likeness.T @ likeness
        labels, starts = np.unique(sample.labels[block], return_index=True)
        sums[labels] += np.add.reduceat(likeness, starts)
    return Head(landmarks, snap(solve(system, sums.T, assume_a="pos")))


def fit_quick(sample: TrainingSet, rows: Indices, teacher: Head, letters_share: float) -> Head:
    """Softmax regression by Adam, for a fixed number of steps."""
    random = np.random.default_rng(0)
    rows = random.permutation(rows)[:_QUICK_ROWS]
    features = np.concatenate([sample.quick(block) for block in blocks(rows)])
    targets = np.concatenate([_lesson(sample, block, teacher, letters_share) for block in blocks(rows)])
    weights, mean, square = np.zeros((3, features.shape[1], targets.shape[1]), np.float32)
    for step, batch in enumerate(random.integers(len(rows), size=(_STEPS, _BATCH))):
        inputs = features[batch]
        gradient = inputs.T @ ((softmax(inputs @ weights) - targets[batch]) / _BATCH) + weights * (_DECAY / len(rows))
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        weights -= _RATE * (1 - step / _STEPS) * mean / (np.sqrt(square) + 1e-8)
    return Head(features[:0], snap(weights / SCORE_SCALE))


def _lesson(sample: TrainingSet, rows: Indices, teacher: Head, letters_share: float) -> Vectors:
    taught = softmax(teacher.scores(sample.full(rows, letters_share)) * SCORE_SCALE)
    return np.asarray(_TAUGHT * taught + (1 - _TAUGHT) * _one_hot(sample, rows), np.float32)


def _one_hot(sample: TrainingSet, rows: Indices) -> Vectors:
    return np.asarray(sample.labels[rows, None] == np.arange(len(sample.scenes) + 1), np.float32)


def _clusters(features: Vectors, count: int) -> Vectors:
    """Spherical k-means."""
    if count >= len(features):
        return features
    centres: Vectors = features[np.linspace(0, len(features) - 1, count).astype(int)]
    for _ in range(_CLUSTERING_ROUNDS):
        closest = (features @ centres.T).argmax(axis=1)
        centres = unit((np.unique(closest)[:, None] == closest) @ features)
    return centres
