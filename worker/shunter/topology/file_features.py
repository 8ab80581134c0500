"""What points to each file of a repository, for one request. Fitted weights say how much each clue counts."""

import re
from collections.abc import Callable

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.topology import reach
from shunter.topology.code_index import CodeIndex, Ints, Scores
from shunter.topology.guide import Guide, guided_search
from shunter.topology.query import Query, first_line, search_keys
from shunter.topology.ranking import agreement, fuse, scaled
from shunter.topology.tree import Tree

Clues = dict[str, Scores]

# Tests and documents repeat the words of the code that they describe. On whole source releases, 0.25 to 0.6 do alike.
SUPPORTING_SHARE = 0.5

_SUPPORTING = re.compile(
    r"(?:^|/)(?:t|tests?|testing|__tests__|specs?|testdata|docs?|examples?)/|(?:^|/)(?:test_|conftest)"
    r"|(?:[._](?:test|spec)|Tests?)\.\w+$|\.(?:md|rst|txt)$"
)
_ASKS_FOR_SUPPORTING = re.compile(r"\b(?:tests?|specs?|docs|documentation|readme|changelog|examples?)\b")


def is_supporting(path: str) -> bool:
    """Whether this is a test, an example or a document."""
    return bool(_SUPPORTING.search(path))


class Matcher:
    """`similarity` gives a text's likeness to each symbol; it is None for an index without embeddings."""

    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self._index, self._paths, self._similarity = index, config.search, similarity
        self._tree = Tree(index)
        self._supporting_share = np.array([SUPPORTING_SHARE if is_supporting(path) else 1 for path in index.paths])
        self._centrality: Clues = {
            "imports": np.log1p([len(files) for files in index.imports]),
            "importers": np.log1p([len(files) for files in index.importers]),
            "lines": np.log(index.lines),
        }

    def match(self, query: Query, guide: Guide | None = None) -> tuple[Ints, Clues]:
        """The files that the request matches at all, and the value of each clue for those."""
        share = 1 if _ASKS_FOR_SUPPORTING.search(query.headline) else self._supporting_share
        clues = {"text": scaled(share * self._match_text(query, guide)), **self._match_names(query)}
        if "expansion" in self._paths:
            clues["neighbours"] = reach.neighbours(self._index, np.sum([*clues.values()], axis=0))
        files = np.flatnonzero(np.any([*clues.values()], axis=0))
        if "centrality" in self._paths:
            clues |= {name: share * values for name, values in self._centrality.items()}
        return files, {name: values[files] for name, values in clues.items()}

    def _match_text(self, query: Query, guide: Guide | None) -> Scores:
        # The first line counts twice: it says what to do, and the rest says why.
        lexical = self._index.bm25(search_keys(query.text) + search_keys(first_line(query.text)))
        if query.kind not in ("conceptual", "structural"):
            return lexical
        rankings = [lexical]
        if "embeddings" in self._paths and self._similarity:
            rankings.append(np.zeros(len(lexical)))
            np.maximum.at(rankings[-1], self._index.symbol_file, self._similarity(query.text))
        if "tree" in self._paths:
            rankings.append(self._tree.descend(lexical))
        if "reformulations" in self._paths:
            rankings.append(agreement(self._index, query))
        if "llm" in self._paths and guide:
            rankings.append(guided_search(guide, query.text, self._index, self._tree, lexical))
        return fuse(rankings)

    def _match_names(self, query: Query) -> Clues:
        """The more files a name could mean, the less it says about each."""
        defines, uses = np.zeros((2, len(self._index.paths)))
        for mention in query.mentions:
            clue = uses if mention.kind in ("use", "import", "folder") else defines
            clue[list(mention.files)] += (1 if query.leads_with(mention) else 0.5) / len(mention.files) ** 0.5
            if mention.symbols and query.leads_with(mention):
                users = list(reach.users(self._index, mention))
                uses[users] += 1 / len(users) ** 0.5
        return {"defines": defines, "uses": uses}
