"""Scores each scene by how well its name and keywords match a keyword analysis.

Over the LLM's analysis, the score only chooses among candidates that the LLM calls equally good.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from shunter.catalog.model import Catalog
from shunter.layers.findings import KeywordScore
from shunter.layers.keyword.terms import TERM_CACHE_SIZE, scene_terms, singular_or_plural, to_term
from shunter.messages import Analysis

Words = tuple[str, ...]

# What each match adds to a scene's score, and the least score that can win. In thousandths, so that ties are exact.
DOMAIN_POINTS = 400
ENTITY_POINTS = 300
KEYWORD_POINTS = 300
MIN_POINTS = 300


class SceneScorer:
    """Finds the scene that best matches an analysis.

    Sets of scenes are kept as bit masks, so a word that 1,000 scenes share costs no more than a rare one.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._names = [scene.name for scene in catalog.scenes]
        self._bits = {name: 1 << position for position, name in enumerate(self._names)}
        self._all_scenes = (1 << len(self._names)) - 1
        scenes: defaultdict[str, int] = defaultdict(int)
        for scene in catalog.scenes:
            for term in scene_terms(scene):
                scenes[term] |= self._bits[scene.name]
                scenes[singular_or_plural(term)] |= self._bits[scene.name]
        self._scenes = dict(scenes)
        self._cached_score = lru_cache(TERM_CACHE_SIZE)(self._score)

    def best(self, analysis: Analysis, among: Iterable[str] | None = None) -> KeywordScore:
        """Return the scene with the highest score, of all scenes or of those named in `among`."""
        scenes = self._all_scenes if among is None else sum({self._bits[name] for name in among})
        return self._cached_score(scenes, analysis.domains, analysis.entities, *analysis.keywords.items())

    def _score(self, scenes: int, domains: Words, entities: Words, *keywords: tuple[str, float]) -> KeywordScore:
        by_points = {0: scenes}
        for domain in domains:
            by_points = self._add_points(by_points, domain, DOMAIN_POINTS)
        for entity in entities:
            by_points = self._add_points(by_points, entity, ENTITY_POINTS)
        for word, weight in keywords:
            by_points = self._add_points(by_points, word, round(KEYWORD_POINTS * weight))
        points = max(by_points, default=0)
        if points < MIN_POINTS or by_points[points].bit_count() > 1:
            return KeywordScore(None, points / 1000)
        return KeywordScore(self._names[by_points[points].bit_length() - 1], points / 1000)

    def _add_points(self, by_points: dict[int, int], word: str, bonus: int) -> dict[int, int]:
        """Add `bonus` to the scenes that have `word` as a term. `by_points` maps a score to the scenes that have it."""
        matching = self._scenes.get(word) or self._scenes.get(to_term(word))
        if not matching:
            return by_points
        moved: dict[int, int] = {}
        for points, scenes in by_points.items():
            if matched := scenes & matching:
                moved[points + bonus] = moved.get(points + bonus, 0) | matched
            if matched != scenes:
                moved[points] = moved.get(points, 0) | scenes ^ matched
        return moved
