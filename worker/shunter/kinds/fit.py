"""Fitting a classifier of sentences: ridge regression on the encoder's vectors and on n-grams.

It needs only NumPy, because a worker fits the classifiers that its bundle lacks.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import pack_arrays
from shunter.encoders.protocol import Encoder
from shunter.kinds.examples import examples_of
from shunter.kinds.features import letter_grams, word_grams, words_of

# The shares of the encoder's vector, of word n-grams and of letter n-grams in the similarity of two sentences, and
# the ridge penalty. Leave-one-out accuracy on the shipped examples is flat around them.
VECTOR_SHARE, WORDS_SHARE, LETTERS_SHARE = 0.3, 0.35, 0.35
PENALTY = 0.2

Matrix = NDArray[np.float32]


def fit_classifier(kinds: Sequence[str], added: Mapping[Any, Sequence[str]], encoder: Encoder) -> bytes:
    """Return the packed weights of a classifier of `kinds`, fitted to the shipped examples and the `added` ones."""
    examples = examples_of(kinds, added)
    targets = np.array([[kind == other for other in kinds] for _, kind in examples], np.float32)
    sentences = [words_of(text) for text, _ in examples]
    words = _GramMatrix(list(map(word_grams, sentences)))
    letters = _GramMatrix(list(map(letter_grams, sentences)))
    vectors = encoder.encode([text for text, _ in examples])
    centre = vectors.mean(axis=0)
    vectors -= centre
    # Some encoders spread sentences far less than others.
    vector_share = VECTOR_SHARE / (vectors * vectors).sum(axis=1).mean()

    similarities = vector_share * vectors @ vectors.T
    similarities += WORDS_SHARE * words.similarities()
    similarities += LETTERS_SHARE * letters.similarities()
    similarities[np.diag_indices(len(examples))] += PENALTY
    duals = np.linalg.solve(similarities, targets - targets.mean(axis=0))
    vector_weights = vector_share * vectors.T @ duals
    gram_weights = np.vstack([WORDS_SHARE * words.weights(duals), LETTERS_SHARE * letters.weights(duals)])
    names = {
        "kinds": kinds,
        "grams": [*words.rows_with, *letters.rows_with],
        "frequencies": Counter(word for sentence in sentences for word in sentence),
    }
    return pack_arrays(
        names=np.frombuffer(orjson.dumps(names), np.uint8),
        bias=targets.mean(axis=0).astype(np.float16),
        centre=centre.astype(np.float16),
        vector_weights=vector_weights.astype(np.float16),
        gram_weights=gram_weights.astype(np.float16),
    )


class _GramMatrix:
    """A sparse matrix with a unit row for each sentence and a column for each n-gram."""

    def __init__(self, sentences: Sequence[set[str]]) -> None:
        self.rows_with: defaultdict[str, list[int]] = defaultdict(list)
        for row, grams in enumerate(sentences):
            for gram in sorted(grams):
                self.rows_with[gram].append(row)
        self._scales = np.array([[max(len(grams), 1) ** -0.5] for grams in sentences], np.float32)

    def similarities(self) -> Matrix:
        """Return the product of the matrix and its transpose."""
        shared = np.zeros((len(self._scales), len(self._scales)), np.float32)
        for rows in self.rows_with.values():
            shared[np.ix_(rows, rows)] += 1
        shared *= self._scales
        shared *= self._scales.T
        return shared

    def weights(self, duals: NDArray[Any]) -> Matrix:
        """Return the product of the transpose and `duals`: a row for each n-gram."""
        scaled = self._scales * duals
        return np.array([scaled[rows].sum(axis=0) for rows in self.rows_with.values()], np.float32)
