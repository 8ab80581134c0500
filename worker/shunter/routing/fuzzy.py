"""The fuzzy layer: ranks the scenes for a text by meaning."""

from collections.abc import Sequence

import numpy as np
import orjson

from shunter.bundle.encoder import Encoder
from shunter.bundle.parts import Parts, unpack_arrays
from shunter.catalog.model import Catalog, FixedGate
from shunter.messages import Candidate
from shunter.verdicts import Match

CANDIDATES = 5


class FuzzyLayer:
    def __init__(self, parts: Parts, catalog: Catalog, encoder: Encoder) -> None:
        self._encoder = encoder
        self._fixed = isinstance(catalog.config.gate, FixedGate)
        self._scenes, self._texts = orjson.loads(parts["fuzzy/examples.json"])
        self._arrays = unpack_arrays(parts["fuzzy/head"]) if self._scenes else {}

    def match(self, texts: Sequence[str]) -> list[Match]:
        if not self._scenes or not texts:
            return [Match() for _ in texts]
        return [self._match(vector) for vector in self._encoder.encode(list(texts))]

    def _match(self, vector: np.ndarray) -> Match:
        similarity, starts = self._arrays["vectors"] @ vector, self._arrays["starts"]
        scores = np.maximum.reduceat(similarity, starts[:-1]) if self._fixed else vector @ self._arrays["weights"]
        if not self._fixed:
            scores = np.exp(scores) / np.exp(scores).sum()
        candidates = []
        for scene in np.argsort(-scores)[:CANDIDATES]:
            row = starts[scene] + similarity[starts[scene] : starts[scene + 1]].argmax()
            candidates.append(
                Candidate(self._scenes[scene], float(scores[scene]), self._texts[row], float(similarity[row]))
            )
        best = candidates[0]
        near = 1 / (1 + np.exp(15 * (0.3 - (best.similarity or 0))))
        return Match(tuple(candidates), None if self._fixed else float(best.confidence * near))
