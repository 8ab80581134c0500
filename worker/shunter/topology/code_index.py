"""The index of one repository, as workers hold it: a tree of directories, files and symbols, edges, and postings."""

import re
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

_PACKAGE_FILE = re.compile(r"(?:^|/)(?:(?:__init__|index|mod)(?:\.d)?\.\w+|(?:lib|main)\.rs)$")


def is_package_file(path: str) -> bool:
    """Return whether importing the file's directory imports this file, as with `__init__.py` or `index.ts`."""
    return bool(_PACKAGE_FILE.search(path))


@dataclass(frozen=True, eq=False)
class CodeIndex:
    """A repository's files, symbols, dependencies and inverted index.

    Files are numbered in the order of `paths`, and symbols in the order of `names`, file by file. `imports[i]` lists
    the files that file i imports or refers to. A top-level symbol's parent is -1. The files that contain `keys[i]` are
    `postings[offsets[i]:offsets[i + 1]]`, and `weights` has their BM25 weights at the same positions.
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

    def files_with(self, key: int) -> list[int]:
        """Return the files that contain a search key."""
        (start,), (end,) = self._spans([key])
        files: list[int] = self.postings[start:end].tolist()
        return files

    def has_any(self, keys: Sequence[int]) -> bool:
        """Return whether any file contains any of the search keys."""
        starts, ends = self._spans(keys)
        return bool((ends > starts).any())

    def bm25(self, keys: Sequence[int]) -> Scores:
        """Return each file's BM25 score for the search keys."""
        starts, ends = self._spans(keys)
        sizes = ends - starts
        positions = np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)
        return np.bincount(self.postings[positions], self.weights[positions], len(self.paths)).astype(np.float64)

    def _spans(self, keys: Sequence[int]) -> tuple[Ints, Ints]:
        """Return where the postings of each key start and end. A key that no file has gets an empty span."""
        wanted = np.array(keys, np.uint32)
        starts, ends = self.keys.searchsorted(wanted, "left"), self.keys.searchsorted(wanted, "right")
        return self.offsets[starts].astype(np.int64), self.offsets[ends].astype(np.int64)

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
