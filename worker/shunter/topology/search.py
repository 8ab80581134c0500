"""Retrieval: from a request to the files and symbols that it concerns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.topology import reach, wording
from shunter.topology.code_index import CodeIndex, Scores
from shunter.topology.file_features import Matcher
from shunter.topology.guide import Guide
from shunter.topology.mentions import Resolver
from shunter.topology.query import Query, read_query
from shunter.topology.ranking import best
from shunter.topology.search_keys import word_keys

# A guess lists at least LISTED files where there are so many. A ranking is read to CONSIDERED, a reach to MAX_FILES.
LISTED, CONSIDERED, MAX_FILES = 5, 20, 200
# The weight of a clue whose search path was off when the weights were fitted.
UNFITTED = 0.5


@dataclass(frozen=True, slots=True)
class Retrieval:
    """`ranked` is best first, and its first `relevant` files are the retrieved subgraph.

    `focus` is the chance that the best three files hold, and `known` the share of the words that the code has.
    """

    query: Query
    ranked: tuple[int, ...]
    relevant: int
    focus: float
    known: float


class Search:
    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self.index, self.config = index, config
        self.matcher = Matcher(index, config, similarity)
        self._resolver = Resolver(index) if "names" in config.search else None

    def read(self, text: str) -> Query:
        return read_query(text, self._resolver)

    def retrieve(self, text: str, weights: dict[str, float], guide: Guide | None = None) -> Retrieval:
        query = self.read(text)
        odds = self._odds(query, weights, guide)
        likeliest = odds[best(odds, CONSIDERED)]
        focus = float(likeliest[:3].sum() / likeliest.sum()) if len(likeliest) else 0.0
        # Odds are at most 1, so these additions outrank any match.
        odds[query.definitions] += 1
        if scope := self._scope(query):
            odds[scope] += 3
            ranked = best(odds, min(len(scope), MAX_FILES))
            return Retrieval(query, tuple(ranked), len(ranked), focus, self._known(query))
        ranked = best(odds, CONSIDERED)
        bar = 0 if wording.EVERYWHERE.search(query.headline) else self.config.relevance
        relevant = int((odds[ranked] >= bar).sum())
        return Retrieval(query, tuple(ranked[: max(relevant, LISTED)]), relevant, focus, self._known(query))

    def _odds(self, query: Query, weights: dict[str, float], guide: Guide | None) -> Scores:
        """How likely each file is to change, against the likeliest."""
        files, clues = self.matcher.match(query, guide)
        scores = np.sum([weights.get(name, UNFITTED) * values for name, values in clues.items()], axis=0)
        odds = np.zeros(len(self.index.paths))
        odds[files] = np.exp(scores - scores.max(initial=-np.inf))
        return odds

    def _scope(self, query: Query) -> list[int]:
        """The files that the request itself marks out, if it does. No others are listed then."""
        if query.kind == "dependency":
            return sorted(reach.reached(self.index, query))
        if query.kind == "structural":
            return sorted({file for mention in query.mentions for file in mention.files})
        named = query.definitions
        return named if len(named) > self.config.subagent_files or (len(named) == 1 and query.is_trivial) else []

    def _known(self, query: Query) -> float:
        """A word is known if the code has it, or any part of it, in some form."""
        return sum(self.index.has_any(word_keys(word)) for word in query.words) / max(len(query.words), 1)
