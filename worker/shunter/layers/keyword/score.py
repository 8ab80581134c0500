"""The scene score: how well an analysis fits each scene's name and keywords."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from shunter.catalog.model import Catalog
from shunter.layers.findings import KeywordScore
from shunter.layers.keyword.terms import COMBINATIONS_KEPT, other_number, scene_terms, to_term
from shunter.messages import Analysis

Words = tuple[str, ...]

# The score's definition, in thousandths so that a tie is exact.
DOMAIN_POINTS = 400
ENTITY_POINTS = 300
KEYWORD_POINTS = 300
OWNING_POINTS = 300


class SceneScorer:
    """A set of scenes is an integer with a bit for each, so a word that 1,000 scenes share costs as little as any."""

    def __init__(self, catalog: Catalog) -> None:
        self._names = [scene.name for scene in catalog.scenes]
        self._bits = {name: 1 << position for position, name in enumerate(self._names)}
        self._everyone = (1 << len(self._names)) - 1
        scenes: defaultdict[str, int] = defaultdict(int)
        for scene in catalog.scenes:
            for term in scene_terms(scene):
                scenes[term] |= self._bits[scene.name]
                scenes[other_number(term)] |= self._bits[scene.name]
        self._scenes = dict(scenes)
        self._owner = lru_cache(COMBINATIONS_KEPT)(self._score)

    def best(self, analysis: Analysis, among: Iterable[str] | None = None) -> KeywordScore:
        """The scene that scores best, of all or of those named in `among`."""
        scenes = self._everyone if among is None else sum({self._bits[name] for name in among})
        return self._owner(scenes, analysis.domains, analysis.entities, *analysis.keywords.items())

    def _score(self, scenes: int, domains: Words, entities: Words, *keywords: tuple[str, float]) -> KeywordScore:
        by_points = {0: scenes}
        for domain in domains:
            by_points = self._award(by_points, domain, DOMAIN_POINTS)
        for entity in entities:
            by_points = self._award(by_points, entity, ENTITY_POINTS)
        for word, weight in keywords:
            by_points = self._award(by_points, word, round(KEYWORD_POINTS * weight))
        points = max(by_points, default=0)
        if points < OWNING_POINTS or by_points[points].bit_count() > 1:
            return KeywordScore(None, points / 1000)
        return KeywordScore(self._names[by_points[points].bit_length() - 1], points / 1000)

    def _award(self, by_points: dict[int, int], word: str, award: int) -> dict[int, int]:
        """Move the scenes that know `word` up by `award`."""
        matching = self._scenes.get(word) or self._scenes.get(to_term(word))
        if not matching:
            return by_points
        moved: dict[int, int] = {}
        for points, scenes in by_points.items():
            if gainers := scenes & matching:
                moved[points + award] = moved.get(points + award, 0) | gainers
            if gainers != scenes:
                moved[points] = moved.get(points, 0) | scenes ^ gainers
        return moved
