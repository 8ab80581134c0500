"""Find the files that a request concerns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.kinds.classifier import Classifier
from shunter.llm.chat import AskLlm
from shunter.topology import reach
from shunter.topology.code_index import CodeIndex
from shunter.topology.file_features import FileFeatures, FileMatcher
from shunter.topology.inverted_index import Ints, Scores
from shunter.topology.mentions import Resolver
from shunter.topology.purpose import INTERFACE, QUESTIONS
from shunter.topology.query import Query, read_query
from shunter.topology.ranking import best
from shunter.topology.search_keys import word_keys

# A search lists from MIN_LISTED to MAX_CANDIDATES candidates, or up to MAX_FILES files that the request determines.
MIN_LISTED, MAX_CANDIDATES, MAX_FILES = 5, 20, 200
# Weights for features that were off when the others were fitted. The LLM's is about that of BM25 over whole files.
UNFITTED_WEIGHTS = {"neighbours": 0.5, "llm": 3.0}


@dataclass(frozen=True, slots=True)
class Matches:
    """The files that match a query, and each ranking feature's values for them."""

    query: Query
    files: Ints
    features: FileFeatures


@dataclass(frozen=True, slots=True)
class Retrieval:
    """The result of a search.

    Attributes:
        query: The request as it was read.
        searched: Whether there was a repository to search.
        ranked: The files, best first.
        relevant: How many of the first files make up the retrieved subgraph.
        settled: Whether the request says that exactly these files need the change.
        known: The share of the request's words that occur in the code.
        placed: The probability that the best match is a right one.
    """

    query: Query
    searched: bool = False
    ranked: tuple[int, ...] = ()
    relevant: int = 0
    settled: bool = False
    known: float = 0.0
    placed: float = 0.0


class Search:
    """Searches one repository's index."""

    def __init__(
        self,
        index: CodeIndex,
        config: SelectorConfig,
        classifier: Classifier,
        similarity: Callable[[str], Scores] | None = None,
    ) -> None:
        self.index = index
        self.config = config
        self._classifier = classifier
        self._matcher = FileMatcher(index, config, similarity)
        self._resolver = Resolver(index) if "names" in config.search else None

    def match(self, text: str, ask_llm: AskLlm | None = None) -> Matches:
        """Do the part of a search that needs no fitted weights."""
        query = read_query(text, self._resolver, self._classifier, ask_llm)
        return Matches(query, *self._matcher.match(query, ask_llm))

    def with_history(self, matches: Matches, changed: Mapping[str, int]) -> Matches:
        """Add the feature `changed`, from the number of past changes to each path."""
        counts = np.log1p([changed.get(self.index.paths[file], 0) for file in matches.files])
        return Matches(matches.query, matches.files, matches.features | {"changed": counts})

    def rank(self, matches: Matches, weights: Mapping[str, float]) -> Retrieval:
        """Order the matches by the weighted sum of their features, and put first the files that the request names."""
        query, weights = matches.query, {**UNFITTED_WEIGHTS, **weights}
        scores = np.sum([weights.get(name, 0) * values for name, values in matches.features.items()], axis=0)
        # Each file's probability of changing, relative to the likeliest file's.
        odds = np.zeros(len(self.index.paths))
        odds[matches.files] = np.exp(scores - scores.max(initial=-np.inf))
        likeliest = odds[best(odds, MAX_CANDIDATES)]
        known = self._known(query)
        placed = known / float(likeliest.sum()) if len(likeliest) else 0.0
        # Odds are at most 1, so these additions outrank any match. A report's title often names only the symptom.
        if not query.is_report and sum(map(query.in_title, query.mentions)) == 1:
            odds[query.definitions] += 1
        scope, settled = self._scope(query)
        if scope:
            odds[scope] += 3
            odds[list(set(query.definitions).intersection(scope))] += 1
            ranked = best(odds, min(len(scope), MAX_FILES))
            return Retrieval(query, True, tuple(ranked), len(ranked), settled, known, placed)
        ranked = best(odds, MAX_CANDIDATES)
        bar = 0 if query.purpose == "sweep" else self.config.relevance
        relevant = int((odds[ranked] >= bar).sum())
        listed = tuple(ranked[: max(relevant, MIN_LISTED)])
        return Retrieval(query, True, listed, relevant, False, known, placed)

    def _scope(self, query: Query) -> tuple[list[int], bool]:
        """Return the files to which the request limits itself, if any, and whether all of them need the change."""
        if query.target:
            return sorted(reach.reached(self.index, query, query.target)), query.purpose in INTERFACE
        if query.kind == "structural":
            return sorted({file for place in query.places for file in place.files}), query.purpose == "sweep"
        named = query.definitions
        if len(named) > self.config.subagent_files and not query.is_report:
            return named, query.purpose not in (*QUESTIONS, "investigation")
        if len(named) == 1 and query.purpose == "trivial" and not query.is_report:
            return named, True
        return [], False

    def _known(self, query: Query) -> float:
        """Return the share of the query's words that occur in the code, whole or in part, in any inflection."""
        text = self.index.tables["text"]
        return sum(text.has_any(word_keys(word)) for word in query.words) / max(len(query.words), 1)
