"""Fits the full head to labelled traffic, and scores each labelled row as if it had not been learned.

Kernel ridge regression is the mean of a Gaussian process. The head that was fitted on the examples is the prior, and
the labelled traffic updates it. Out-of-fold scores then have a closed form, so that every group of near-duplicates can
be a fold of its own, and no result depends on a random split.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import inv, solve

from shunter.catalog.model import Row
from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import Indices
from shunter.layers.fuzzy.head import Head, Numbers, Ranking, kernel, probability, rank, snap, with_rival
from shunter.training.catalog_rows import row_keys
from shunter.training.estimate import fit_coefficients
from shunter.training.fit_heads import Posterior
from shunter.training.near_duplicates import connect
from shunter.training.training_set import Encoded, Mask, TrainingSet

# The following were chosen on traffic simulated from banking77, clinc150, massive_en, sgd and tickets, no test split.
# Traffic may differ from what the examples predict by a function with this share of the kernel's variance.
_SHIFT = 0.5
# The variance of a label around its score. Results are flat from 0.03 to 0.1.
_NOISE = 0.05
# The mean of those sets' coefficients for the confidence inputs, and how strongly a fit is drawn towards them.
_PRIOR, _PRIOR_STRENGTH = np.array([-0.8, 8.8, -2.8, -0.9, 2.1, -1.8, -6.0]), 1.5
# Rows whose features are this similar share a fold, however their words differ.
_NEAR_DUPLICATE = 0.9


@dataclass(frozen=True)
class TrafficFit:
    """A head that has learned labelled traffic, and how it does on each of those rows out of fold.

    Args:
        head: Its last landmarks are the labelled rows.
        labels: The label of each labelled row.
        coefficients: Those of the confidence model, fitted on the out-of-fold rankings.
        ranking: The out-of-fold ranking of each labelled row.
        folds: The fold of each labelled row, which is its group of near-duplicates.
    """

    head: Head
    labels: Indices
    coefficients: Numbers
    ranking: Ranking
    folds: Indices

    @property
    def right(self) -> Mask:
        """Whether each row's best scene is its label."""
        right: Mask = self.ranking.scenes[:, 0] == self.labels
        return right

    @property
    def confidence(self) -> Numbers:
        return probability(self.ranking.confidence_inputs, self.coefficients)

    @property
    def independent_share(self) -> float:
        """The number of folds over the number of rows."""
        return float(self.folds.max() + 1) / len(self.folds)


def fit_traffic(training: TrainingSet, prior: Posterior, rows: Sequence[Row], encoded: Encoded) -> TrafficFit:
    """Update the head that was fitted on `training` with the labelled `rows`, whose vectors are in `encoded`."""
    features, labels = encoded.features, training.labels_of(rows)
    similarities = features @ features.T
    folds = group_rows(rows, features)
    targets = np.eye(len(training.scenes) + 1)[labels]
    to_landmarks = kernel(features, prior.head.landmarks)
    inverse = inv(traffic_covariance(prior, features) + _NOISE * np.eye(len(rows)), assume_a="pos")
    duals = inverse @ (targets - to_landmarks @ prior.head.weights)

    scores = np.empty_like(targets)
    for fold in np.split(np.argsort(folds, kind="stable"), np.cumsum(np.bincount(folds))[:-1]):
        scores[fold] = targets[fold] - solve(inverse[np.ix_(fold, fold)], duals[fold], assume_a="pos")
    ranking = rank(scores, training.all_examples, encoded.embeddings)
    ranking = with_rival(ranking, similarities * (folds[:, None] != folds), labels)

    weights = [prior.head.weights - prior.explained @ (to_landmarks.T @ duals), (1 + _SHIFT) * duals]
    head = Head(np.concatenate([prior.head.landmarks, features]), snap(np.concatenate(weights)))
    # A fold counts as one row, so that many copies of one request do not decide the coefficients.
    right, shares = ranking.scenes[:, 0] == labels, 1 / np.bincount(folds)[folds]
    coefficients = fit_coefficients(ranking.confidence_inputs, right, shares, _PRIOR, _PRIOR_STRENGTH)
    return TrafficFit(head, labels, coefficients, ranking, folds)


def traffic_covariance(prior: Posterior, features: Vectors) -> Numbers:
    """Return the covariance of these requests' scores that is left once the examples are known."""
    to_landmarks = kernel(features, prior.head.landmarks)
    return (1 + _SHIFT) * kernel(features, features) - to_landmarks @ prior.explained @ to_landmarks.T


def group_rows(rows: Sequence[Row], features: Vectors) -> Indices:
    """Return a group for each row. Near-duplicates share one, and so do the turns of one topic."""
    similarities = features @ features.T

    def keys(index: int, row: Row) -> list[Hashable]:
        similar = np.flatnonzero(similarities[index] >= _NEAR_DUPLICATE).tolist()
        return [index, *similar, *row_keys(row)]

    return connect(keys(index, row) for index, row in enumerate(rows))
