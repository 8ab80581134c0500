"""Ranks the scenes for a text. The quick head and the student answer the clear cases without the encoder."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import Parts, unpack_arrays
from shunter.encoders.onnx_encoder import open_session
from shunter.encoders.protocol import Encoder, Vectors
from shunter.encoders.student import Student
from shunter.layers.findings import FuzzyMatch
from shunter.layers.fuzzy.features import Features, Indices, unit
from shunter.layers.fuzzy.head import (
    CANDIDATES,
    Examples,
    Numbers,
    Ranking,
    kernel_of,
    probability,
    rank,
    with_rival,
)
from shunter.layers.fuzzy.long_text import LongTextFeatures
from shunter.messages import Candidate

NAMES, EXAMPLES, FEATURES, TOKENS, FULL, QUICK, LABELLED = (
    f"fuzzy/{name}" for name in ("names.json", "examples", "features", "tokens", "full", "quick", "labelled")
)
STUDENT = "fuzzy/student"
STUDENT_RANGE = "fuzzy/student_range"
# Comes with a student, and then scores the encoder's vectors too. It is several times as fast as the full head's own
# landmarks, and moves log-odds by about 0.04.
INT8_LANDMARKS = "fuzzy/int8_landmarks"
# The key under which a bundle stores each field of `Features`.
FEATURE_KEYS = {
    "embedding_centre": "meaning_centre",
    "words_centre": "words_centre",
    "pair_idf": "pair_rarity",
    "letter_idf": "letter_rarity",
}
# Texts are scored in blocks of this many, which bounds memory.
_BLOCK = 512
# A student leaves a text to the encoder if the second scene has this much of the best one's share, unless the text
# surely fits neither. On banking77's validation split that is 4% of the requests, and wins back half a point of top-1.
_TIED_SHARE = 0.67
_FITS_NEITHER = 0.25

_tables: WeakValueDictionary[tuple[bytes, tuple[int, ...]], NDArray[np.int8]] = WeakValueDictionary()


class FuzzyMatcher:
    """Ranks scenes with a bundle's fitted heads or, under a fixed gate, by each scene's nearest example.

    Attributes:
        fits: Says whether all of a text is read.
        answered: How many texts the `quick` head, the `student` and the `encoder` have each answered.
    """

    def __init__(self, parts: Parts, encoder: Encoder) -> None:
        self._encoder = encoder
        self._scenes, self._texts = orjson.loads(parts[NAMES])
        self._quotable = np.array([text is not None for text in self._texts], bool)
        self._full, self._quick = _unpack(parts, FULL), _unpack(parts, QUICK)
        self._student = Student(parts[STUDENT]) if STUDENT in parts else None
        self._student_range = _unpack(parts, STUDENT_RANGE)
        self._int8_landmarks = None
        if INT8_LANDMARKS in parts:
            self._int8_landmarks = open_session(parts[INT8_LANDMARKS], threads=1)
            del self._full["landmarks"]
        self.answered: Counter[str] = Counter()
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

    def match_by_encoder(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        """Return the fitted rankings that the encoder gives, without asking the quick head or the student."""
        return self._fitted(texts, encoder_only=True) if texts else []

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
        labels = np.repeat(np.arange(len(self._scenes)), np.diff(self._examples.starts))
        # Learned requests only teach. If they counted, the LLM's verdicts would make any traffic look familiar.
        return self._examples.vectors[self._quotable], labels[self._quotable], False

    def _closest(self, texts: Sequence[str]) -> list[FuzzyMatch]:
        vectors = self.embed(texts)
        closest = np.maximum.reduceat(vectors @ self._examples.vectors.T, self._examples.starts[:-1], axis=1)
        best = np.argsort(-closest, axis=1)[:, :CANDIDATES]
        return [
            FuzzyMatch(tuple(self._candidate(vector, scene, float(similarity[scene])) for scene in scenes))
            for vector, similarity, scenes in zip(vectors, closest, best.tolist(), strict=True)
        ]

    def _fitted(self, texts: Sequence[str], encoder_only: bool = False) -> list[FuzzyMatch]:
        """Ask the quick head, the student and the encoder in turn. Each gets what those before it were unsure of."""
        read = [self._encoder_text(text) for text in texts]
        tokens = self._encoder.tokenize(read)
        words = self._features.words(tokens)
        found: dict[int, FuzzyMatch] = {}

        def record(tier: str, rows: Sequence[int], matches: Sequence[FuzzyMatch | None]) -> list[int]:
            """Keep the matches of these rows, and return all rows that still lack one."""
            answered = {row: match for row, match in zip(rows, matches, strict=True) if match}
            found.update(answered)
            self.answered[tier] += len(answered)
            return [row for row in range(len(texts)) if row not in found]

        rows = list(range(len(texts)))
        if self._quick and not encoder_only:
            rows = record("quick", rows, self._ask_quick(words, tokens))
        if rows and self._student and not encoder_only:
            known, vectors = self._student.encode([tokens[row] for row in rows])
            if asked := [rows[at] for at in known]:
                matches = self._ask_full([texts[row] for row in asked], unit(vectors), words[asked], by_student=True)
                rows = record("student", asked, matches)
        if rows:
            vectors = self._encoder.encode([read[row] for row in rows], [tokens[row] for row in rows])
            record("encoder", rows, self._ask_full([texts[row] for row in rows], unit(vectors), words[rows]))
        return [found[row] for row in range(len(texts))]

    def _ask_quick(self, words: Vectors, tokens: list[list[int]]) -> list[FuzzyMatch | None]:
        """Return each row's match, or None if it is in the head's unsure range."""
        examples = Examples(self._quick["examples"], self._examples.starts)
        ranking = rank(self._features.quick(words, tokens) @ self._quick["weights"], examples, words)
        confidence = probability(ranking.confidence_inputs, self._quick["calibration"])
        found: list[FuzzyMatch | None] = [None] * len(words)
        for row in np.flatnonzero(_outside(confidence, self._quick["unsure"])).tolist():
            found[row] = FuzzyMatch(self._candidates(ranking, row, examples, words[row]), confidence.item(row))
        return found

    def _ask_full(
        self, texts: list[str], vectors: Vectors, words: Vectors, by_student: bool = False
    ) -> list[FuzzyMatch | None]:
        """Return each row's match by the full head, or None if the vectors are the student's and it is unsure."""
        features = self._features.full(vectors, words, texts, float(self._full["letters_share"]))
        similarities = self._similarities(features)
        ranking = rank(kernel_of(similarities) @ self._full["weights"], self._examples, vectors)
        if (labels := self._labelled.get("labels")) is not None:
            ranking = with_rival(ranking, similarities[:, -len(labels) :], labels)
        confidence = probability(ranking.confidence_inputs, self._full["calibration"])
        sure = np.ones(len(texts), bool)
        if by_student:
            sure = _outside(confidence, self._student_range["unsure"]) & ~_is_tie(ranking, confidence)
        found: list[FuzzyMatch | None] = [None] * len(texts)
        for row in np.flatnonzero(sure).tolist():
            candidates = self._candidates(ranking, row, self._examples, vectors[row], quote_all=True)
            found[row] = FuzzyMatch(candidates, confidence.item(row), by_student)
        return found

    def _similarities(self, features: Vectors) -> Vectors:
        """Return the dot products of the features with the full head's landmarks."""
        if self._int8_landmarks:
            return np.asarray(self._int8_landmarks.run(None, {"rows": features})[0])
        return np.asarray(features @ self._full["landmarks"].T)

    def _candidates(
        self, ranking: Ranking, row: int, examples: Examples, vector: Vectors, quote_all: bool = False
    ) -> tuple[Candidate, ...]:
        """Return a row's candidates. The best gets its nearest example, and with `quote_all` the others do too."""
        scene, *scenes = ranking.scenes[row].tolist()
        share, *shares = ranking.shares[row].tolist()
        example, similarity = ranking.nearest[row]
        if self._texts[example] is None:
            example, similarity = examples.nearest(vector, scene, self._quotable)
        best = Candidate(self._scenes[scene], share, self._texts[example], similarity)
        if quote_all:
            return best, *(self._candidate(vector, *other) for other in zip(scenes, shares, strict=True))
        return best, *map(Candidate, [self._scenes[at] for at in scenes], shares)

    def _candidate(self, vector: Vectors, scene: int, score: float) -> Candidate:
        example, similarity = self._examples.nearest(vector, scene)
        if self._texts[example] is None:
            example, similarity = self._examples.nearest(vector, scene, self._quotable)
        return Candidate(self._scenes[scene], score, self._texts[example], similarity)


def _outside(confidence: Numbers, unsure: Numbers) -> NDArray[np.bool_]:
    """Return whether each confidence is outside the `unsure` range."""
    outside: NDArray[np.bool_] = (confidence < unsure[0]) | (confidence > unsure[1])
    return outside


def _is_tie(ranking: Ranking, confidence: Numbers) -> NDArray[np.bool_]:
    """Return whether each text's two best scenes are too close for a student to rank."""
    second = ranking.shares[:, 1:2].sum(axis=1)
    tied: NDArray[np.bool_] = (second > _TIED_SHARE * ranking.shares[:, 0]) & (confidence > _FITS_NEITHER)
    return tied


def _shared_table(data: bytes, shape: tuple[int, ...]) -> NDArray[np.int8]:
    """Return the token embeddings, reusing another matcher's copy. Catalogues with one encoder have the same 12 MB."""
    return _tables.setdefault((data, shape), np.frombuffer(data, np.int8).reshape(shape))


def _unpack(parts: Parts, name: str) -> dict[str, Any]:
    arrays: dict[str, NDArray[Any]] = unpack_arrays(parts[name]) if name in parts else {}
    # Landmarks are multiplied as their transpose, which for a small batch takes a quarter less time in this order.
    return {
        key: array.astype(np.float32, order="F" if key == "landmarks" else "C") if array.dtype == np.float16 else array
        for key, array in arrays.items()
    }
