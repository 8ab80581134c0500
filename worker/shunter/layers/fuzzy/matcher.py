"""Ranks the scenes for a text. A quick head answers the clear cases without running the transformer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Catalog
from shunter.encoders.runtime import Encoder, Vectors
from shunter.layers.findings import FuzzyMatch
from shunter.layers.fuzzy.features import Features, unit
from shunter.layers.fuzzy.head import CANDIDATES, Examples, Head, Numbers, Ranking, probability, rank
from shunter.messages import Candidate

NAMES, EXAMPLES, FEATURES, TOKENS, FULL, QUICK = (
    f"fuzzy/{name}" for name in ("names.json", "examples", "features", "tokens", "full", "quick")
)
# The key under which a bundle stores each field of `Features`.
FEATURE_KEYS = {
    "embedding_centre": "meaning_centre",
    "words_centre": "words_centre",
    "pair_idf": "pair_rarity",
    "letter_idf": "letter_rarity",
}
# Texts are scored in blocks of this many, which bounds memory.
_BLOCK = 512


class FuzzyMatcher:
    """Ranks scenes with a bundle's fitted heads or, under a fixed gate, by each scene's nearest example."""

    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._encoder = encoder
        self._scenes, self._texts = orjson.loads(parts[NAMES])
        self._full, self._quick = _unpack(parts, FULL), _unpack(parts, QUICK)
        if self._scenes:
            self._examples = Examples(**_unpack(parts, EXAMPLES))
        if self._full:
            arrays = _unpack(parts, FEATURES)
            table = np.frombuffer(parts[TOKENS], np.int8).reshape(arrays["shape"])
            self._features = Features(table, **{field: arrays[key] for field, key in FEATURE_KEYS.items()})

    def match(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        """Return the ranking of the scenes for each text."""
        if not self._scenes:
            return [FuzzyMatch() for _ in texts]
        match = self._fitted if self._full else self._closest
        return [found for at in range(0, len(texts), _BLOCK) for found in match(texts[at : at + _BLOCK])]

    def nearest_example(self, text: str, scene: str) -> tuple[str, float] | None:
        """Return the scene's example that is most like the text, and their similarity. None if it has no example."""
        if scene not in self._scenes:
            return None
        found = self._candidate(unit(self._encoder.encode([text]))[0], self._scenes.index(scene), 0.0)
        return (found.nearest, found.similarity or 0.0) if found.nearest else None

    def _closest(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        vectors = unit(self._encoder.encode(texts))
        closest = np.maximum.reduceat(vectors @ self._examples.vectors.T, self._examples.starts[:-1], axis=1)
        best = np.argsort(-closest, axis=1)[:, :CANDIDATES]
        return [
            FuzzyMatch(tuple(self._candidate(vector, scene, float(similarity[scene])) for scene in scenes))
            for vector, similarity, scenes in zip(vectors, closest, best.tolist(), strict=True)
        ]

    def _fitted(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        tokens = self._encoder.tokenize(texts)
        words = self._features.words(tokens)
        found = self._ask_quick(words, tokens) if self._quick else {}
        if rest := [row for row in range(len(texts)) if row not in found]:
            answers = self._ask_full([texts[row] for row in rest], [tokens[row] for row in rest], words[rest])
            found.update(zip(rest, answers, strict=True))
        return [found[row] for row in range(len(texts))]

    def _ask_quick(self, words: Vectors, tokens: list[list[int]]) -> dict[int, FuzzyMatch]:
        """Return, by row, the quick head's clear matches and misses. Only the best scene gets a nearest example."""
        examples = Examples(self._quick["examples"], self._examples.starts)
        ranking, confidence = _rank_with(self._quick, self._features.quick(words, tokens), examples, words)
        low, high = self._quick["unsure"]
        found = {}
        for row in np.flatnonzero((confidence < low) | (confidence > high)).tolist():
            scenes, shares = [self._scenes[at] for at in ranking.scenes[row].tolist()], ranking.shares[row].tolist()
            others = map(Candidate, scenes[1:], shares[1:])
            found[row] = FuzzyMatch((self._best(ranking, row), *others), float(confidence[row]))
        return found

    def _ask_full(self, texts: list[str], tokens: list[list[int]], words: Vectors) -> list[FuzzyMatch]:
        vectors = unit(self._encoder.encode(texts, tokens))
        features = self._features.full(vectors, words, texts, float(self._full["letters_share"]))
        ranking, confidence = _rank_with(self._full, features, self._examples, vectors)
        found = []
        for row, vector in enumerate(vectors):
            pairs = zip(ranking.scenes[row, 1:].tolist(), ranking.shares[row, 1:].tolist(), strict=True)
            others = (self._candidate(vector, scene, share) for scene, share in pairs)
            found.append(FuzzyMatch((self._best(ranking, row), *others), float(confidence[row])))
        return found

    def _best(self, ranking: Ranking, row: int) -> Candidate:
        example, similarity = ranking.nearest[row]
        scene, share = self._scenes[ranking.scenes[row, 0]], float(ranking.shares[row, 0])
        return Candidate(scene, share, self._texts[example], similarity)

    def _candidate(self, vector: Vectors, scene: int, score: float) -> Candidate:
        example, similarity = self._examples.nearest(vector, scene)
        return Candidate(self._scenes[scene], score, self._texts[example], similarity)


def _rank_with(
    tier: dict[str, Any], features: Vectors, examples: Examples, vectors: Vectors
) -> tuple[Ranking, Numbers]:
    ranking = rank(Head(tier["landmarks"], tier["weights"]).scores(features), examples, vectors)
    return ranking, probability(ranking.confidence_inputs, tier["calibration"])


def _unpack(parts: Parts, name: str) -> dict[str, Any]:
    arrays: dict[str, NDArray[Any]] = unpack_arrays(parts[name]) if name in parts else {}
    return {key: array.astype(np.float32) if array.dtype == np.float16 else array for key, array in arrays.items()}
