"""The features by which a repository's files are ranked for a request."""

import re
from collections.abc import Callable

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.llm.chat import AskLlm
from shunter.topology import reach
from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Ints, Scores
from shunter.topology.llm_search import search_with_llm
from shunter.topology.paths import is_test_or_doc
from shunter.topology.query import Query, search_terms, weighted_terms
from shunter.topology.ranking import agreement, best, fuse, scaled
from shunter.topology.search_keys import STOP_WORDS, WORD
from shunter.topology.tree import Tree

FileFeatures = dict[str, Scores]

# Tests and documents repeat the words of the code that they describe. On whole source releases, 0.25 to 0.6 do alike.
TEST_OR_DOC_WEIGHT = 0.5
_TEST_OR_DOC = re.compile(r"\b(?:tests?|specs?|docs|documentation|readme|changelog|examples?)\b", re.IGNORECASE)
# Only this many of the best matches are ranked, which bounds the time of a search and the memory of a fit.
MAX_MATCHES = 300


class FileMatcher:
    """Computes ranking features. `similarity` scores a text against each symbol; it is None without embeddings."""

    def __init__(self, index: CodeIndex, config: SelectorConfig, similarity: Callable[[str], Scores] | None) -> None:
        self._index, self._enabled, self._similarity = index, config.search, similarity
        self._tree = Tree(index)
        self._file_weights = np.array([TEST_OR_DOC_WEIGHT if is_test_or_doc(path) else 1 for path in index.paths])
        self._centrality: FileFeatures = {
            "imports": np.log1p([len(files) for files in index.imports]),
            "importers": np.log1p([len(files) for files in index.importers]),
            "lines": np.log(index.lines),
        }

    def match(self, query: Query, ask_llm: AskLlm | None = None) -> tuple[Ints, FileFeatures]:
        """Return the files that match the request best, and each feature's values for them."""
        share = 1 if _TEST_OR_DOC.search(query.sections.title) else self._file_weights
        features = {name: scaled(share * scores) for name, scores in self._match_words(query, ask_llm).items()}
        features |= {name: share * values for name, values in self._match_mentions(query).items()}
        if "expansion" in self._enabled:
            features["neighbours"] = reach.neighbours(self._index, np.sum([*features.values()], axis=0))
        files = np.array(best(np.sum([*features.values()], axis=0), MAX_MATCHES), int)
        if "centrality" in self._enabled:
            features |= {name: share * values for name, values in self._centrality.items()}
        return files, {name: values[files] for name, values in features.items()}

    def _match_words(self, query: Query, ask_llm: AskLlm | None) -> FileFeatures:
        """Return BM25 scores: of the whole request in each of the index's tables, and of each section in the text."""
        index, sections, terms = self._index, query.sections, weighted_terms(query.sections)
        features = {table: index.bm25(terms, table) for table in index.tables}
        for name, text in (("title", sections.title), ("prose", sections.prose), ("sample", sections.code)):
            features[name] = index.bm25(search_terms(text))
        if query.kind in ("conceptual", "structural"):
            if "llm" in self._enabled and ask_llm:
                features["llm"] = search_with_llm(ask_llm, query.text, index, self._tree, features["text"])
            features["text"] = fuse([features["text"], *self._other_rankings(query, features["text"])])
        return features

    def _other_rankings(self, query: Query, lexical: Scores) -> list[Scores]:
        """Return a ranking for each optional search path that is on."""
        rankings: list[Scores] = []
        if "embeddings" in self._enabled and self._similarity:
            rankings.append(np.zeros(len(lexical)))
            np.maximum.at(rankings[-1], self._index.symbol_file, self._similarity(query.text))
        if "tree" in self._enabled:
            rankings.append(self._tree.descend(lexical))
        if "reformulations" in self._enabled:
            rankings.append(agreement(self._index, query))
        return rankings

    def _match_mentions(self, query: Query) -> FileFeatures:
        """Return the features of files that define or use a mentioned name, or that a traceback passes through.

        A name that could mean many files counts for less, and so does a frame far from the innermost.
        """
        names = ("defines", "uses", "body_defines", "body_uses", "named_file", "frame", "sample_names")
        features = dict(zip(names, np.zeros((len(names), len(self._index.paths))), strict=True))
        frames = dict.fromkeys(mention.files for mention in query.mentions if mention.kind == "frame")
        for depth, files in enumerate(frames, 1):
            features["frame"][list(files)] += 1 / depth**0.5
        for word in dict.fromkeys(WORD.findall(query.sections.code)):
            if word.lower() not in STOP_WORDS and (symbols := self._index.symbols_named.get(word)):
                definers = np.unique(self._index.symbol_file[symbols])
                features["sample_names"][definers] += 1 / len(definers)
        for mention in query.mentions:
            if mention.kind == "file":
                np.maximum.at(features["named_file"], list(mention.files), 1 / len(mention.files))
            if mention.kind != "frame":
                name = "uses" if mention.kind in ("use", "import", "folder") else "defines"
                name = name if query.in_title(mention) else f"body_{name}"
                features[name][list(mention.files)] += 1 / len(mention.files) ** 0.5
            if mention.symbols and query.in_title(mention):
                users = list(reach.users(self._index, mention))
                features["uses"][users] += 1 / len(users) ** 0.5
        # A long report repeats the names of one file, and the tenth says less than the first.
        return features | {
            name: np.log1p(features[name]) for name in ("defines", "body_defines", "body_uses", "sample_names")
        }
