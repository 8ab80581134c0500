"""The index of one repository, as workers hold it: a tree of directories, files and symbols, edges, and postings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from shunter.bundle.parts import pack_arrays, unpack_arrays
from shunter.errors import BundleError

FORMAT = 1
Ints = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class CodeIndex:
    """Files are numbered in the order of `paths`, and symbols in the order of `names`, file by file.

    `imports[i]` lists the files that file i imports or refers to. A symbol's parent is -1 at the top of its file.
    The postings of `keys[i]` are `postings[offsets[i]:offsets[i + 1]]`, with their BM25 `weights` beside them.
    """

    paths: list[str]
    imports: list[list[int]]
    names: list[str]
    lines: Ints
    symbol_file: Ints
    symbol_parent: Ints
    keys: Ints
    offsets: Ints
    postings: Ints
    weights: Scores

    def pack(self) -> bytes:
        content = {field.name: getattr(self, field.name) for field in fields(self)}
        lists = {name: content.pop(name) for name in ("paths", "imports", "names")}
        return pack_arrays(format=FORMAT, lists=np.frombuffer(orjson.dumps(lists), np.uint8), **content)

    @classmethod
    def unpack(cls, data: bytes) -> "CodeIndex":
        arrays: dict[str, Any] = unpack_arrays(data)
        if (found := int(arrays.pop("format"))) != FORMAT:
            raise BundleError(f"a repository's index has format {found}; publish the catalogue with this release")
        return cls(**orjson.loads(arrays.pop("lists").tobytes()), **arrays)

    def lookup(self, key: int) -> slice:
        """Where the postings of a key lie; empty for a key that no file has."""
        place = int(self.keys.searchsorted(np.uint32(key)))
        found = place < len(self.keys) and self.keys[place] == key
        return slice(self.offsets[place], self.offsets[place + 1]) if found else slice(0, 0)

    def files_with(self, key: int) -> list[int]:
        files: list[int] = self.postings[self.lookup(key)].tolist()
        return files

    def bm25(self, keys: Sequence[int]) -> Scores:
        spans = [self.lookup(key) for key in keys] or [slice(0, 0)]
        files = np.concatenate([self.postings[span] for span in spans])
        weights = np.concatenate([self.weights[span] for span in spans])
        return np.bincount(files, weights, len(self.paths)).astype(np.float64)

    @cached_property
    def importers(self) -> list[list[int]]:
        importers: list[list[int]] = [[] for _ in self.paths]
        for file, targets in enumerate(self.imports):
            for target in targets:
                importers[target].append(file)
        return importers

    @cached_property
    def symbols_named(self) -> dict[str, list[int]]:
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
