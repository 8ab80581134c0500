"""The index of one repository, as workers hold it: a tree of directories, files and symbols, edges, and postings."""

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.errors import BundleError
from shunter.topology.inverted_index import Ints, InvertedIndex, Scores, Terms

FORMAT = 2
_ARRAYS = ("lines", "symbol_file", "symbol_parent")


@dataclass(frozen=True, eq=False)
class CodeIndex:
    """A repository's files, symbols, dependencies and inverted indexes.

    Files are numbered in the order of `paths`, and symbols in the order of `names`, file by file. `imports[i]` lists
    the files that file i imports or refers to. A top-level symbol's parent is -1. The documents of the table `text`
    are whole files. Those of `path`, `symbol` and `passage` are paths, the names of symbols and runs of source lines.
    """

    paths: list[str]
    imports: list[list[int]]
    names: list[str]
    lines: Ints
    symbol_file: Ints
    symbol_parent: Ints
    tables: dict[str, InvertedIndex]

    def pack(self) -> bytes:
        lists = {"paths": self.paths, "imports": self.imports, "names": self.names}
        return pack_arrays(
            format=FORMAT,
            lists=np.frombuffer(orjson.dumps(lists), np.uint8),
            **{name: getattr(self, name) for name in _ARRAYS},
            **{f"{name}.{key}": array for name, table in self.tables.items() for key, array in vars(table).items()},
        )

    @classmethod
    def unpack(cls, data: bytes) -> "CodeIndex":
        arrays: dict[str, Any] = unpack_arrays(data)
        if (found := int(arrays["format"])) > FORMAT:
            raise BundleError(f"a repository's index has format {found}; upgrade Shunter to read it")
        if found == 1:
            # It had only the table `text`, whose arrays had no prefix.
            arrays["owners"] = np.arange(len(arrays["lines"]))
            arrays |= {f"text.{key}": array for key, array in arrays.items()}
        tables = {
            name: InvertedIndex(*(arrays[f"{name}.{field.name}"] for field in fields(InvertedIndex)))
            for name in (key.removesuffix(".keys") for key in arrays if key.endswith(".keys"))
        }
        return cls(**orjson.loads(arrays["lists"].tobytes()), **{name: arrays[name] for name in _ARRAYS}, tables=tables)

    def files_with(self, key: int) -> list[int]:
        """Return the files that contain a search key."""
        return self.tables["text"].documents_with(key)

    def bm25(self, terms: Terms, table: str = "text") -> Scores:
        """Return each file's BM25 score in one of the tables."""
        return self.tables[table].bm25(terms, len(self.paths))

    @cached_property
    def importers(self) -> list[list[int]]:
        """For each file, the files that import it."""
        importers: list[list[int]] = [[] for _ in self.paths]
        for file, targets in enumerate(self.imports):
            for target in targets:
                importers[target].append(file)
        return importers

    @cached_property
    def symbols_named(self) -> dict[str, list[int]]:
        """The symbols that have each name."""
        symbols = defaultdict(list)
        for symbol, name in enumerate(self.names):
            symbols[name].append(symbol)
        return dict(symbols)

    @cached_property
    def symbol_starts(self) -> list[int]:
        """The symbols of file i are `range(symbol_starts[i], symbol_starts[i + 1])`."""
        starts: list[int] = self.symbol_file.searchsorted(np.arange(len(self.paths) + 1)).tolist()
        return starts

    @cached_property
    def folders(self) -> list[str]:
        """The directory of each file; "" at the root."""
        return [path.rpartition("/")[0] for path in self.paths]
