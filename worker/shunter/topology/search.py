"""Retrieval: from a request to the files and symbols that it concerns."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shunter.catalog.selector import SelectorConfig
from shunter.topology import reach, wording
from shunter.topology.guide import Guide, guided_search
from shunter.topology.index import CodeIndex, Scores
from shunter.topology.mentions import Resolver
from shunter.topology.query import Query, first_line, read_query, search_keys
from shunter.topology.ranking import agreement, best, fuse, scaled
from shunter.topology.terms import word_keys
from shunter.topology.tree import Tree

# A file's score is the log-odds that it will be changed. These weights are those of a conditional logit on the
# benchmark's four projects, rounded.
TEXT, DEFINES, USES, NEIGHBOUR = 5.0, 2.3, 1.3, 0.5
IMPORTS, IMPORTERS, LINES = 0.45, 0.225, 0.45
# Tests and documents repeat the words of the code that they describe. On whole source releases, 0.25 to 0.6 do alike.
SUPPORTING_SHARE = 0.5

# A decision lists at least LISTED files where there are so many. A ranking is read to CONSIDERED, a reach to MAX_FILES.
LISTED, CONSIDERED, MAX_FILES = 5, 20, 200

_SUPPORTING = re.compile(
    r"(?:^|/)(?:t|tests?|testing|__tests__|specs?|testdata|docs?|examples?)/|(?:^|/)(?:test_|conftest)"
    r"|(?:[._](?:test|spec)|Tests?)\.\w+$|\.(?:md|rst|txt)$"
)
_ASKS_FOR_SUPPORTING = re.compile(r"\b(?:tests?|specs?|docs|documentation|readme|changelog|examples?)\b")


def is_supporting(path: str) -> bool:
    """Whether this is a test, an example or a document."""
    return bool(_SUPPORTING.search(path))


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
    """`similarity` gives a text's likeness to each symbol; it is None for an index without embeddings."""

    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self.index, self._config, self._similarity = index, config, similarity
        self._resolver, self._tree = Resolver(index), Tree(index)
        self._supporting_share = np.array([SUPPORTING_SHARE if is_supporting(path) else 1 for path in index.paths])
        self._centrality = (
            IMPORTS * np.log1p([len(files) for files in index.imports])
            + IMPORTERS * np.log1p([len(files) for files in index.importers])
            + LINES * np.log(index.lines)
        )

    def retrieve(self, text: str, guide: Guide | None = None) -> Retrieval:
        query = read_query(text, self._resolver if "names" in self._config.search else None)
        scores = self._score(query, guide)
        if scope := self._scope(query):
            scores[scope] += scores.max() + 1
        ranked = best(scores, min(max(len(scope), CONSIDERED), MAX_FILES))
        top = scores[ranked]
        bar = 0 if wording.EVERYWHERE.search(query.headline) else self._config.relevance
        relevant = min(len(scope), MAX_FILES) or int((top >= bar * top.max(initial=0)).sum())
        odds = np.exp(top[:CONSIDERED] - top.max(initial=0))
        focus = float(odds[:3].sum() / odds.sum()) if ranked else 0.0
        return Retrieval(query, tuple(ranked[: max(relevant, LISTED)]), relevant, focus, self._known(query))

    def _score(self, query: Query, guide: Guide | None) -> Scores:
        paths = self._config.search
        share = 1 if _ASKS_FOR_SUPPORTING.search(query.headline) else self._supporting_share
        scores = TEXT * scaled(share * self._match_text(query, guide)) + self._match_names(query)
        if "expansion" in paths:
            scores += NEIGHBOUR * reach.neighbours(self.index, scores)
        if "centrality" in paths:
            scores += share * self._centrality * (scores > 0)
        return scores

    def _match_text(self, query: Query, guide: Guide | None) -> Scores:
        # The first line counts twice: it says what to do, and the rest says why.
        lexical = self.index.bm25(search_keys(query.text) + search_keys(first_line(query.text)))
        if query.kind not in ("conceptual", "structural"):
            return lexical
        paths, rankings = self._config.search, [lexical]
        if "embeddings" in paths and self._similarity:
            rankings.append(np.zeros(len(lexical)))
            np.maximum.at(rankings[-1], self.index.symbol_file, self._similarity(query.text))
        if "tree" in paths:
            rankings.append(self._tree.descend(lexical))
        if "reformulations" in paths:
            rankings.append(agreement(self.index, query))
        if "llm" in paths and guide:
            rankings.append(guided_search(guide, query.text, self.index, self._tree, lexical))
        return fuse(rankings)

    def _match_names(self, query: Query) -> Scores:
        """The more files a name could mean, the less it says about each."""
        scores = np.zeros(len(self.index.paths))
        for mention in query.mentions:
            weight = USES if mention.kind in ("use", "folder") else DEFINES
            weight *= 1 if query.leads_with(mention) else 0.5
            scores[list(mention.files)] += weight / len(mention.files) ** 0.5
            if mention.symbols and query.leads_with(mention):
                users = list(reach.users(self.index, mention))
                scores[users] += USES / len(users) ** 0.5
        return scores

    def _scope(self, query: Query) -> list[int]:
        """The files that the request itself marks out, if it does. They come before all others."""
        if query.kind == "dependency":
            return sorted(reach.reached(self.index, query))
        if query.kind == "structural":
            return sorted({file for mention in query.mentions for file in mention.files})
        return sorted(query.paths) if len(query.paths) > 1 else []

    def _known(self, query: Query) -> float:
        """A word is known if the code has it, or any part of it, in some form."""
        return sum(self.index.has_any(word_keys(word)) for word in query.words) / max(len(query.words), 1)
