"""The features that the fuzzy layer's heads read: four unit vectors for each text.

`embeddings` are the encoder's vectors, `words` the sum of the token embeddings, `pairs` the hashed TF-IDF of tokens
and token pairs, and `letters` that of character n-grams. Only `embeddings` need the transformer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.encoders.protocol import Vectors
from shunter.text import fold

Indices = NDArray[np.intp]
Tokens = Sequence[Sequence[int]]
# The row and the hash bucket of each n-gram in a batch.
Grams = tuple[Indices, Indices]

# BLAS adds in an order that depends on the batch. Unit vectors on this grid have exact float32 products in any order,
# and are stored as float16 without loss.
_GRID = 2.0**11
_BUCKET_BITS = 16
BUCKETS = 2**_BUCKET_BITS
# Buckets fold into this many signed sums. Collisions then move a cosine by about 0.04.
_HASHED_WIDTH = 512
# 2**64 over the golden ratio, the usual multiplier for hashing.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
# Shares of `words` in the full head and of `pairs` in the quick one, chosen on the validation splits.
WORDS_SHARE = 0.25
PAIRS_SHARE = 0.15


def unit(vectors: NDArray[Any]) -> Vectors:
    """Return the rows scaled to length 1 and rounded to a grid on which their dot products are exact."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    lengths = np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    snapped: Vectors = np.rint(vectors * (_GRID / np.maximum(lengths, 1e-6))) / _GRID
    return snapped


def token_grams(tokens: Tokens) -> Grams:
    """Return the hashed tokens and token pairs of each text."""
    codes = np.fromiter(chain.from_iterable(tokens), np.uint64)
    return _grams(codes, [len(ids) for ids in tokens], range(1, 3))


def letter_grams(texts: Sequence[str]) -> Grams:
    """Return the hashed character 2- to 4-grams of each text."""
    padded = [f" {fold(text)} " for text in texts]
    codes = np.fromiter(map(ord, "".join(padded)), np.uint64)
    return _grams(codes, [len(text) for text in padded], range(2, 5))


def sum_tokens(table: NDArray[np.int8], tokens: Tokens) -> Vectors:
    """Return the normalised sum of each text's token embeddings."""
    return unit(np.array([table.take(ids, axis=0).sum(axis=0, dtype=np.float32) for ids in tokens]))


@dataclass(frozen=True)
class Features:
    """Computes the heads' features from statistics that were fitted on a catalogue.

    `table` holds the token embeddings. The centres are the mean vectors of generic requests, and are subtracted because
    what all texts share hides their differences. The IDF arrays have a weight for each hash bucket.
    """

    table: NDArray[np.int8]
    embedding_centre: Vectors
    words_centre: Vectors
    pair_idf: Vectors
    letter_idf: Vectors

    @staticmethod
    def encoder_text(text: str) -> str:
        """Return the part of the text that the transformer reads."""
        return text

    def words(self, tokens: Tokens) -> Vectors:
        """Return the centred sum of each text's token embeddings."""
        if not self.table.size:
            return np.zeros((len(tokens), 0), np.float32)
        return unit(sum_tokens(self.table, tokens) - self.words_centre)

    def quick(self, words: Vectors, tokens: Tokens) -> Vectors:
        """Return the quick head's features, which need no transformer."""
        pairs = hashed(token_grams(tokens), self.pair_idf, len(tokens))
        return blend((words, 1 - PAIRS_SHARE), (pairs, PAIRS_SHARE))

    def full(self, embeddings: Vectors, words: Vectors, texts: Sequence[str], letters_share: float) -> Vectors:
        """Return the full head's features. `letters_share` is the weight of the character n-grams."""
        letters = hashed(letter_grams(texts), self.letter_idf, len(texts))
        rest = 1 - WORDS_SHARE - letters_share
        return blend((unit(embeddings - self.embedding_centre), rest), (words, WORDS_SHARE), (letters, letters_share))


def blend(*views: tuple[Vectors, float]) -> Vectors:
    """Concatenate weighted unit vectors, so that the cosine of two results is the weighted mean of their parts'."""
    return unit(np.concatenate([view * share**0.5 for view, share in views], axis=1))


def _grams(codes: NDArray[np.uint64], lengths: list[int], sizes: range) -> Grams:
    rows = np.repeat(np.arange(len(lengths)), lengths)
    hashes = np.ones(len(codes), np.uint64)
    owners, found = [], []
    for size in range(1, sizes.stop):
        ends = codes[size - 1 :]
        hashes = (hashes[: len(ends)] ^ ends) * _SCRAMBLE
        if size in sizes:
            starts = rows[: len(ends)]
            within = starts == rows[size - 1 :]
            owners.append(starts[within])
            found.append(hashes[within])
    return np.concatenate(owners), (np.concatenate(found) >> (64 - _BUCKET_BITS)).astype(np.intp)


def hashed(grams: Grams, idf: Vectors, count: int, width: int = _HASHED_WIDTH, tf: NDArray[Any] | int = 1) -> Vectors:
    """Return the TF-IDF vectors of `count` texts, hashed to `width` numbers. `tf` weighs each entry of `grams`."""
    rows, buckets = grams
    signed = idf[buckets] * np.where(buckets < BUCKETS // 2, tf, -tf)
    sums = np.bincount(rows * width + buckets % width, signed, count * width)
    return unit(sums.reshape(count, width))
