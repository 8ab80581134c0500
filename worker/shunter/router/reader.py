"""The cheap layers, run over a batch of texts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from shunter.analysis.keywords import KeywordAnalyser
from shunter.analysis.score import SceneScorer
from shunter.bundle.encoder import Encoder
from shunter.bundle.parts import Parts
from shunter.catalog.model import Catalog
from shunter.routing.exact import ExactLayer
from shunter.routing.focus import focus
from shunter.routing.fuzzy import FuzzyLayer
from shunter.text import clean
from shunter.verdicts import Match, Reading

# Takes the name of a layer and the seconds that it spent on one batch.
Stopwatch = Callable[[str, float], None]

# Readings in each of the cache's two generations. One takes about 2 kB.
_REMEMBERED = 5000
_NO_MATCH = Match()


@contextmanager
def timed(stopwatch: Stopwatch | None, layer: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    if stopwatch:
        stopwatch(layer, time.perf_counter() - started)


class Reader:
    def __init__(
        self, parts: Parts, catalog: Catalog, encoder: Encoder, stopwatch: Stopwatch | None, keep_all: bool
    ) -> None:
        self._fits = encoder.fits
        self._exact = ExactLayer(catalog)
        self._fuzzy = FuzzyLayer(parts, catalog, encoder)
        self._analyser = KeywordAnalyser(catalog)
        self._scorer = SceneScorer(catalog)
        self._stopwatch = stopwatch
        self._keep_all = keep_all
        self._recent: dict[str, Reading] = {}
        self._older: dict[str, Reading] = {}

    def read(self, texts: Sequence[str]) -> list[Reading]:
        excerpts = [focus(text, self._fits) for text in texts]
        readings = {text: found for text in excerpts if (found := self._recent.get(text) or self._older.get(text))}
        if new := list(dict.fromkeys(text for text in excerpts if text not in readings)):
            readings.update(zip(new, self._read(new), strict=True))
        self._remember(readings)
        return [
            readings[excerpt] if excerpt is text else replace(readings[excerpt], truncated=True)
            for text, excerpt in zip(texts, excerpts, strict=True)
        ]

    def _read(self, texts: list[str]) -> list[Reading]:
        with timed(self._stopwatch, "exact"):
            hits = [self._exact.match(text) for text in texts]
        with timed(self._stopwatch, "fuzzy"):
            open_texts = {
                text: words for text, hit in zip(texts, hits, strict=True) if not hit and (words := clean(text))
            }
            matches = dict(zip(open_texts, self._fuzzy.match(list(open_texts.values())), strict=True))
        with timed(self._stopwatch, "keyword"):
            analyses = [self._analyser.analyse(text) for text in texts]
            owners = [self._scorer.owner(analysis) for analysis in analyses]
        return [
            Reading(text, False, hit, matches.get(text, _NO_MATCH), analysis, owner)
            for text, hit, analysis, owner in zip(texts, hits, analyses, owners, strict=True)
        ]

    def _remember(self, readings: dict[str, Reading]) -> None:
        """Two generations forget what is not asked again, and need no lock between threads."""
        if len(self._recent) >= _REMEMBERED and not self._keep_all:
            self._older, self._recent = self._recent, {}
        self._recent.update(readings)
