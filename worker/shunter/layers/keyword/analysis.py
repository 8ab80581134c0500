"""Keyword analysis: finds the intent, entities, domains, complexity and keywords of a text by table look-ups."""

from collections.abc import Sized
from functools import lru_cache

from shunter.catalog.model import Catalog
from shunter.layers.keyword.terms import TERM_CACHE_SIZE, split_words
from shunter.layers.keyword.vocabulary import build_vocabulary
from shunter.messages import Analysis, Complexity, Intent


def complexity_of(domains: Sized) -> Complexity:
    """Return the complexity of a request that touches these domains."""
    return "simple" if len(domains) <= 1 else "medium" if len(domains) <= 3 else "complex"


class KeywordAnalyser:
    """Finds a text's intent, entities, domains, complexity and weighted keywords, by one catalogue's vocabulary."""

    def __init__(self, catalog: Catalog) -> None:
        self._meanings = build_vocabulary(catalog)
        phrases = sorted((term.split() for term in self._meanings), key=len)
        self._longest_from = {words[0]: len(words) for words in phrases}
        self._analyse_terms = lru_cache(TERM_CACHE_SIZE)(self._combine)

    def analyse(self, text: str) -> Analysis:
        return self._analyse_terms(self._terms(split_words(text)))

    def _combine(self, terms: tuple[str, ...]) -> Analysis:
        """Return the analysis of a text that has these known terms."""
        intent: Intent | None = None
        entities: dict[str, None] = {}
        domains: dict[str, None] = {}
        keywords: dict[str, float] = {}
        for term in terms:
            meaning = self._meanings[term]
            # The first verb says what is wanted, but "creating a user fails" is about the failure.
            if intent is None or meaning.intent == "debug":
                intent = meaning.intent
            if meaning.entity:
                entities[meaning.entity] = None
            if meaning.domain:
                domains[meaning.domain] = None
            if meaning.weight:
                keywords[term] = meaning.weight
        return Analysis(intent or "query", tuple(entities), tuple(domains), complexity_of(domains), keywords)

    def _terms(self, words: list[str]) -> tuple[str, ...]:
        """Return the known terms from left to right. Where several start at one word, the longest is taken."""
        longest_from = self._longest_from
        terms = []
        taken = 0
        for start, word in enumerate(words):
            if word in longest_from and start >= taken:
                for end in range(start + longest_from[word], start, -1):
                    if (term := " ".join(words[start:end])) in self._meanings:
                        terms.append(term)
                        taken = end
                        break
        return tuple(terms)
