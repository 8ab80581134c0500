"""An inverted index with BM25 weights, over files or over parts of files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]
# The search keys of a query, each with its weight.
Terms = Mapping[int, float]


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """The documents that contain `keys[i]` are `postings[offsets[i]:offsets[i + 1]]`.

    `weights` has their BM25 weights at the same positions, and `owners` has the file that each document is part of.
    """

    keys: Ints
    offsets: Ints
    postings: Ints
    weights: Scores
    owners: Ints

    def documents_with(self, key: int) -> list[int]:
        (start,), (end,) = self._spans([key])
        documents: list[int] = self.postings[start:end].tolist()
        return documents

    def has_any(self, keys: Collection[int]) -> bool:
        """Return whether any document contains any of the keys."""
        starts, ends = self._spans(keys)
        return bool((ends > starts).any())

    def bm25(self, terms: Terms, files: int) -> Scores:
        """Return, for each of the repository's `files` files, the BM25 score of its best document."""
        starts, ends = self._spans(terms)
        sizes = ends - starts
        positions = np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)
        weights = self.weights[positions] * np.repeat(list(terms.values()), sizes)
        scores = np.zeros(files)
        np.maximum.at(scores, self.owners, np.bincount(self.postings[positions], weights, len(self.owners)))
        return scores

    def _spans(self, keys: Collection[int]) -> tuple[Ints, Ints]:
        """Return where the postings of each key start and end. A key that no document has gets an empty span."""
        wanted = np.fromiter(keys, np.uint32, len(keys))
        starts, ends = self.keys.searchsorted(wanted, "left"), self.keys.searchsorted(wanted, "right")
        return self.offsets[starts].astype(np.int64), self.offsets[ends].astype(np.int64)
