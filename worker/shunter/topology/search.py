"""Find the files that a request concerns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.topology import reach, wording
from shunter.topology.code_index import CodeIndex, Scores
from shunter.topology.file_features import FileMatcher
from shunter.topology.llm_search import AskLlm
from shunter.topology.mentions import Resolver
from shunter.topology.query import Query, read_query
from shunter.topology.ranking import best
from shunter.topology.search_keys import word_keys

# A search lists from MIN_LISTED to MAX_CANDIDATES candidates, or up to MAX_FILES files that the request determines.
MIN_LISTED, MAX_CANDIDATES, MAX_FILES = 5, 20, 200
# The weight of a feature whose search path was off when the weights were fitted.
UNFITTED_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Retrieval:
    """The result of a search.

    `ranked` lists files best first, and its first `relevant` files are the retrieved subgraph. `focus` is the share of
    probability that the best three hold, and `known` is the share of the request's words that occur in the code.
    """

    query: Query
    ranked: tuple[int, ...]
    relevant: int
    focus: float
    known: float


class Search:
    """Searches one repository's index."""

    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self.index, self.config = index, config
        self.matcher = FileMatcher(index, config, similarity)
        self._resolver = Resolver(index) if "names" in config.search else None

    def read(self, text: str) -> Query:
        return read_query(text, self._resolver)

    def retrieve(self, text: str, weights: dict[str, float], ask_llm: AskLlm | None = None) -> Retrieval:
        query = self.read(text)
        odds = self._odds(query, weights, ask_llm)
        likeliest = odds[best(odds, MAX_CANDIDATES)]
        focus = float(likeliest[:3].sum() / likeliest.sum()) if len(likeliest) else 0.0
        # Odds are at most 1, so these additions outrank any match.
        odds[query.definitions] += 1
        if scope := self._scope(query):
            odds[scope] += 3
            ranked = best(odds, min(len(scope), MAX_FILES))
            return Retrieval(query, tuple(ranked), len(ranked), focus, self._known(query))
        ranked = best(odds, MAX_CANDIDATES)
        bar = 0 if wording.EVERYWHERE.search(query.headline) else self.config.relevance
        relevant = int((odds[ranked] >= bar).sum())
        return Retrieval(query, tuple(ranked[: max(relevant, MIN_LISTED)]), relevant, focus, self._known(query))

    def _odds(self, query: Query, weights: dict[str, float], ask_llm: AskLlm | None) -> Scores:
        """Return each file's probability of changing, relative to the likeliest file's."""
        files, features = self.matcher.match(query, ask_llm)
        scores = np.sum([weights.get(name, UNFITTED_WEIGHT) * values for name, values in features.items()], axis=0)
        odds = np.zeros(len(self.index.paths))
        odds[files] = np.exp(scores - scores.max(initial=-np.inf))
        return odds

    def _scope(self, query: Query) -> list[int]:
        """Return the files that the request determines exactly, if it does. No others are listed then."""
        if query.kind == "dependency":
            return sorted(reach.reached(self.index, query))
        if query.kind == "structural":
            return sorted({file for mention in query.mentions for file in mention.files})
        named = query.definitions
        return named if len(named) > self.config.subagent_files or (len(named) == 1 and query.is_trivial) else []

    def _known(self, query: Query) -> float:
        """Return the share of the query's words that occur in the code, whole or in part, in any inflection."""
        return sum(self.index.has_any(word_keys(word)) for word in query.words) / max(len(query.words), 1)
