"""The features by which a repository's files are ranked for a request."""

import re
from collections.abc import Callable

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.topology import reach
from shunter.topology.code_index import CodeIndex, Ints, Scores
from shunter.topology.llm_search import AskLlm, search_with_llm
from shunter.topology.query import Query, first_line, search_keys
from shunter.topology.ranking import agreement, fuse, scaled
from shunter.topology.tree import Tree

FileFeatures = dict[str, Scores]

# Tests and documents repeat the words of the code that they describe. On whole source releases, 0.25 to 0.6 do alike.
TEST_OR_DOC_WEIGHT = 0.5

_TEST_OR_DOC = re.compile(
    r"(?:^|/)(?:t|tests?|testing|__tests__|specs?|testdata|docs?|examples?)/|(?:^|/)(?:test_|conftest)"
    r"|(?:[._](?:test|spec)|Tests?)\.\w+$|\.(?:md|rst|txt)$"
)
_ASKS_FOR_TEST_OR_DOC = re.compile(r"\b(?:tests?|specs?|docs|documentation|readme|changelog|examples?)\b")


def is_test_or_doc(path: str) -> bool:
    """Return whether the path is that of a test, an example or a document."""
    return bool(_TEST_OR_DOC.search(path))


class FileMatcher:
    """Computes ranking features. `similarity` scores a text against each symbol; it is None without embeddings."""

    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self._index, self._paths, self._similarity = index, config.search, similarity
        self._tree = Tree(index)
        self._file_weights = np.array([TEST_OR_DOC_WEIGHT if is_test_or_doc(path) else 1 for path in index.paths])
        self._centrality: FileFeatures = {
            "imports": np.log1p([len(files) for files in index.imports]),
            "importers": np.log1p([len(files) for files in index.importers]),
            "lines": np.log(index.lines),
        }

    def match(self, query: Query, ask_llm: AskLlm | None = None) -> tuple[Ints, FileFeatures]:
        """Return the files that match the request at all, and each feature's values for them."""
        share = 1 if _ASKS_FOR_TEST_OR_DOC.search(query.headline) else self._file_weights
        features = {"text": scaled(share * self._match_text(query, ask_llm)), **self._match_names(query)}
        if "expansion" in self._paths:
            features["neighbours"] = reach.neighbours(self._index, np.sum([*features.values()], axis=0))
        files = np.flatnonzero(np.any([*features.values()], axis=0))
        if "centrality" in self._paths:
            features |= {name: share * values for name, values in self._centrality.items()}
        return files, {name: values[files] for name, values in features.items()}

    def _match_text(self, query: Query, ask_llm: AskLlm | None) -> Scores:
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
        if "llm" in self._paths and ask_llm:
            rankings.append(search_with_llm(ask_llm, query.text, self._index, self._tree, lexical))
        return fuse(rankings)

    def _match_names(self, query: Query) -> FileFeatures:
        """Return the features for files that define or use a mentioned name. An ambiguous name counts for less."""
        defines, uses = np.zeros((2, len(self._index.paths)))
        for mention in query.mentions:
            feature = uses if mention.kind in ("use", "import", "folder") else defines
            feature[list(mention.files)] += (1 if query.in_headline(mention) else 0.5) / len(mention.files) ** 0.5
            if mention.symbols and query.in_headline(mention):
                users = list(reach.users(self._index, mention))
                uses[users] += 1 / len(users) ** 0.5
        return {"defines": defines, "uses": uses}
