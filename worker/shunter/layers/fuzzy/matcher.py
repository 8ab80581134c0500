"""Ranks the scenes for a text. Cheaper heads answer the clear cases before the transformer starts or finishes."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import Parts, digest, unpack_arrays
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.split_encoder import SplitEncoder, pool
from shunter.layers.findings import FuzzyMatch
from shunter.layers.fuzzy.early_exit import EarlyExit, Projection
from shunter.layers.fuzzy.features import Features, Indices, unit
from shunter.layers.fuzzy.head import (
    CANDIDATES,
    Examples,
    Head,
    Numbers,
    Ranking,
    probability,
    rank,
    with_rival,
)
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.messages import Candidate

NAMES, EXAMPLES, FEATURES, TOKENS, FULL, QUICK, LABELLED = (
    f"fuzzy/{name}" for name in ("names.json", "examples", "features", "tokens", "full", "quick", "labelled")
)
# The early exits: after the token embeddings, and after half the transformer's layers.
EXITS = TOKEN_EXIT, HALF_EXIT = "fuzzy/token_exit", "fuzzy/half_exit"
# The key under which a bundle stores each field of `Features`.
FEATURE_KEYS = {
    "embedding_centre": "meaning_centre",
    "words_centre": "words_centre",
    "pair_idf": "pair_rarity",
    "letter_idf": "letter_rarity",
}
# Texts are scored in blocks of this many, which bounds memory.
_BLOCK = 512

_tables: WeakValueDictionary[tuple[str, tuple[int, ...]], NDArray[np.int8]] = WeakValueDictionary()


class FuzzyMatcher:
    """Ranks scenes with a bundle's fitted heads or, under a fixed gate, by each scene's nearest example.

    Attributes:
        fits: Says whether all of a text is read.
    """

    def __init__(self, parts: Parts, encoder: Encoder) -> None:
        self._encoder = encoder
        self._scenes, self._texts = orjson.loads(parts[NAMES])
        self._quotable = np.array([text is not None for text in self._texts], bool)
        self._full, self._quick = _unpack(parts, FULL), _unpack(parts, QUICK)
        self._token_exit, self._half_exit = (_unpack(parts, name) if self._quick else {} for name in EXITS)
        self._labelled = _unpack(parts, LABELLED)
        self._encoder_text = Features.encoder_text
        self.fits: Callable[[str], bool] = encoder.fits
        if self._scenes:
            self._examples = Examples(**_unpack(parts, EXAMPLES))
        if self._full:
            arrays = _unpack(parts, FEATURES)
            table = _shared_table(parts[TOKENS], tuple(arrays["shape"]))
            kind = LongTextFeatures if arrays.get("long_text") else Features
            self._features = kind(table, **{field: arrays[key] for field, key in FEATURE_KEYS.items()})
            if kind is LongTextFeatures:
                self._encoder_text, self.fits = kind.encoder_text, LongTextFeatures.fits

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
        found = self._candidate(self.embed([text])[0], self._scenes.index(scene), 0.0)
        return (found.nearest, found.similarity or 0.0) if found.nearest else None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return the vectors by which texts are compared with the examples."""
        return unit(self._encoder.encode([self._encoder_text(text) for text in texts]))

    def known_rows(self) -> tuple[Vectors, Indices, bool]:
        """Return the vectors and labels of the rows that the gate was estimated on, and whether they are traffic."""
        if self._labelled:
            vectors, first = np.unique(self._labelled["vectors"], axis=0, return_index=True)
            return vectors, self._labelled["labels"][first], True
        if not self._scenes:
            return np.zeros((0, 0), np.float32), np.zeros(0, np.intp), False
        return self._examples.vectors, np.repeat(np.arange(len(self._scenes)), np.diff(self._examples.starts)), False

    def _closest(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        vectors = self.embed(texts)
        closest = np.maximum.reduceat(vectors @ self._examples.vectors.T, self._examples.starts[:-1], axis=1)
        best = np.argsort(-closest, axis=1)[:, :CANDIDATES]
        return [
            FuzzyMatch(tuple(self._candidate(vector, scene, float(similarity[scene])) for scene in scenes))
            for vector, similarity, scenes in zip(vectors, closest, best.tolist(), strict=True)
        ]

    def _fitted(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        """Ask the heads from the cheapest to the full one. Each gets the rows that those before it were unsure of."""
        read = [self._encoder_text(text) for text in texts]
        tokens = self._encoder.tokenize(read)
        words = self._features.words(tokens)
        found: dict[int, FuzzyMatch] = {}
        rows = list(range(len(texts)))

        def unanswered(answers: Sequence[FuzzyMatch | None]) -> list[int]:
            found.update((row, answer) for row, answer in zip(rows, answers, strict=True) if answer)
            return [row for row in rows if row not in found]

        if self._quick:
            rows = unanswered(self._ask_quick(words, tokens))
        if rows and self._token_exit:
            rows = unanswered(self._ask_exit(self._token_exit, words[rows], words[rows]))
        if rows and self._half_exit:
            assert isinstance(self._encoder, SplitEncoder)
            states = dict(zip(rows, self._encoder.start([tokens[row] for row in rows]), strict=True))
            rows = unanswered(self._ask_exit(self._half_exit, unit(pool(list(states.values()))), words[rows]))
            vectors = self._encoder.finish([states[row] for row in rows])
        elif rows:
            vectors = self._encoder.encode([read[row] for row in rows], [tokens[row] for row in rows])
        if rows:
            unanswered(self._ask_full([texts[row] for row in rows], unit(vectors), words[rows]))
        return [found[row] for row in range(len(texts))]

    def _ask_quick(self, words: Vectors, tokens: list[list[int]]) -> list[FuzzyMatch | None]:
        scores = _head(self._quick).scores(self._features.quick(words, tokens))
        return self._clear_cases(self._quick, scores, Examples(self._quick["examples"], self._examples.starts), words)

    def _ask_exit(self, arrays: dict[str, Any], inputs: Vectors, words: Vectors) -> list[FuzzyMatch | None]:
        projection = Projection(arrays["projection"], arrays["offset"])
        scores, predicted = EarlyExit(projection, _head(arrays), self._features.embedding_centre).scores(inputs, words)
        return self._clear_cases(arrays, scores, self._examples, predicted)

    def _clear_cases(
        self, head: dict[str, Any], scores: Numbers, examples: Examples, vectors: Vectors
    ) -> list[FuzzyMatch | None]:
        """Return each row's match, or None if it is in the head's unsure range. Only the best scene gets an example."""
        ranking = rank(scores, examples, vectors)
        confidence = probability(ranking.confidence_inputs, head["calibration"])
        low, high = head["unsure"]
        found: list[FuzzyMatch | None] = [None] * len(scores)
        for row in np.flatnonzero((confidence < low) | (confidence > high)).tolist():
            scenes, shares = [self._scenes[at] for at in ranking.scenes[row].tolist()], ranking.shares[row].tolist()
            others = map(Candidate, scenes[1:], shares[1:])
            found[row] = FuzzyMatch((self._best(ranking, row, examples, vectors), *others), float(confidence[row]))
        return found

    def _ask_full(self, texts: list[str], vectors: Vectors, words: Vectors) -> list[FuzzyMatch]:
        features = self._features.full(vectors, words, texts, float(self._full["letters_share"]))
        ranking = rank(_head(self._full).scores(features), self._examples, vectors)
        if (labels := self._labelled.get("labels")) is not None:
            ranking = with_rival(ranking, features @ self._full["landmarks"][-len(labels) :].T, labels)
        confidence = probability(ranking.confidence_inputs, self._full["calibration"])
        found = []
        for row, vector in enumerate(vectors):
            pairs = zip(ranking.scenes[row, 1:].tolist(), ranking.shares[row, 1:].tolist(), strict=True)
            others = (self._candidate(vector, scene, share) for scene, share in pairs)
            best = self._best(ranking, row, self._examples, vectors)
            found.append(FuzzyMatch((best, *others), float(confidence[row])))
        return found

    def _best(self, ranking: Ranking, row: int, examples: Examples, vectors: Vectors) -> Candidate:
        scene, (example, similarity) = ranking.scenes[row, 0], ranking.nearest[row]
        if self._texts[example] is None:
            example, similarity = examples.nearest(vectors[row], scene, self._quotable)
        return Candidate(self._scenes[scene], float(ranking.shares[row, 0]), self._texts[example], similarity)

    def _candidate(self, vector: Vectors, scene: int, score: float) -> Candidate:
        example, similarity = self._examples.nearest(vector, scene)
        if self._texts[example] is None:
            example, similarity = self._examples.nearest(vector, scene, self._quotable)
        return Candidate(self._scenes[scene], score, self._texts[example], similarity)


def _shared_table(data: bytes, shape: tuple[int, ...]) -> NDArray[np.int8]:
    """Return the token embeddings, reusing another matcher's copy. Catalogues with one encoder have the same 12 MB."""
    return _tables.setdefault((digest(data), shape), np.frombuffer(data, np.int8).reshape(shape))


def _head(arrays: dict[str, Any]) -> Head:
    return Head(arrays["landmarks"], arrays["weights"])


def _unpack(parts: Parts, name: str) -> dict[str, Any]:
    arrays: dict[str, NDArray[Any]] = unpack_arrays(parts[name]) if name in parts else {}
    # Landmarks are multiplied as their transpose, which for a small batch takes a quarter less time in this order.
    return {
        key: array.astype(np.float32, order="F" if key == "landmarks" else "C") if array.dtype == np.float16 else array
        for key, array in arrays.items()
    }
