"""A fitted head: scores every scene, finds the nearest examples, and says how likely the best scene is right."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.encoders.protocol import Vectors
from shunter.layers.fuzzy.features import Indices

Numbers = NDArray[np.float64]

CANDIDATES = 5
# Validation accuracy is flat from 1 to 2.
_KERNEL_SHARPNESS = 1.5
# Turns scores, which aim at 0 and 1, into logits.
SCORE_SCALE = 12.0
# On validation rows "no scene" often leads a right answer by a little. Past this lead the text resembles a reject.
_CLEAR_REJECT = 0.1
# Products of two numbers on this grid add up exactly in float64, so a score does not depend on its batch.
_FINE_GRID = 2.0**18


def snap(values: NDArray[Any]) -> Numbers:
    """Return the values rounded to a grid on which sums of products are exact."""
    snapped: Numbers = (np.rint(values * _FINE_GRID) / _FINE_GRID).astype(np.float64)
    return snapped


def kernel(features: Vectors, landmarks: Vectors) -> Numbers:
    """Return the Gaussian kernel between each text's features and each landmark."""
    return kernel_of(features @ landmarks.T)


def kernel_of(similarities: Vectors) -> Numbers:
    """Return the Gaussian kernel between unit vectors that have these dot products."""
    return snap(np.exp((similarities - 1) * _KERNEL_SHARPNESS))


def softmax(logits: NDArray[Any]) -> NDArray[Any]:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: NDArray[Any] = odds / odds.sum(axis=1, keepdims=True)
    return shares


def probability(confidence_inputs: Numbers, coefficients: Numbers) -> Numbers:
    """Return the logistic regression's probability that each text's best scene is right."""
    odds_against: Numbers = np.exp(-(confidence_inputs * coefficients).sum(axis=1))
    return 1 / (1 + odds_against)


@dataclass(frozen=True)
class Head:
    """Kernel ridge regression over `landmarks` or, with none, a linear model. The last score is for "no scene"."""

    landmarks: Vectors
    weights: Numbers

    def scores(self, features: Vectors) -> Numbers:
        return (kernel(features, self.landmarks) if len(self.landmarks) else features) @ self.weights


@dataclass(frozen=True)
class Examples:
    """The examples' unit vectors, sorted by scene: those of scene `i` are rows `starts[i]` to `starts[i + 1]`.

    `baseline` is the similarity of unrelated texts, which is 0.1 for some encoders and 0.8 for others.
    """

    vectors: Vectors
    starts: Indices
    baseline: float = 0.0

    def nearest(self, vector: Vectors, scene: int, among: NDArray[np.bool_] | None = None) -> tuple[int, float]:
        """Return the row and the similarity of the scene's example that is closest to `vector`.

        The rows that `among` marks are preferred to all others.
        """
        start = self.starts.item(scene)
        end = self.starts.item(scene + 1)
        similarity = self.vectors[start:end].dot(vector)
        best = (similarity if among is None else np.where(among[start:end], similarity, similarity - 3)).argmax()
        return start + int(best), similarity.item(best)


@dataclass(frozen=True)
class Ranking:
    """For each text: its best scenes, their softmax shares, and the best scene's nearest example.

    `confidence_inputs` are the inputs of `probability`: a constant, the scores of the best scene, of the second and of
    "no scene", the nearest example's similarity, and the lead of "no scene" over the best scene.
    """

    scenes: Indices
    shares: Numbers
    nearest: list[tuple[int, float]]
    confidence_inputs: Numbers


def rank(scores: Numbers, examples: Examples, vectors: Vectors) -> Ranking:
    """Return the ranking for a head's `scores`. The texts' `vectors` are compared with the `examples`."""
    rows = np.arange(len(scores))[:, None]
    scenes = np.argsort(-scores[:, :-1], axis=1)[:, :CANDIDATES]
    best = scores[rows, scenes]
    nearest = [examples.nearest(vector, scene) for vector, scene in zip(vectors, scenes[:, 0].tolist(), strict=True)]
    confidence_inputs = np.zeros((len(scores), 6))
    confidence_inputs[:, 0] = 1
    confidence_inputs[:, 1] = best[:, 0]
    confidence_inputs[:, 2] = best[:, 1:2].sum(axis=1).clip(0)
    confidence_inputs[:, 3] = scores[:, -1]
    confidence_inputs[:, 4] = [(similarity - examples.baseline) / (1 - examples.baseline) for _, similarity in nearest]
    confidence_inputs[:, 5] = (scores[:, -1] - best[:, 0] - _CLEAR_REJECT).clip(0)
    return Ranking(scenes, softmax(scores * SCORE_SCALE)[rows, scenes], nearest, confidence_inputs)


def with_rival(ranking: Ranking, similarities: Vectors, labels: Indices) -> Ranking:
    """Add a confidence input: each text's similarity to the nearest labelled request that is not of its best scene.

    `similarities` has a row for each text and a column for each of the `labels`.
    """
    rival = np.where(labels != ranking.scenes[:, :1], similarities, 0).max(axis=1)
    return replace(ranking, confidence_inputs=np.column_stack([ranking.confidence_inputs, rival]))
