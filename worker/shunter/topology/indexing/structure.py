"""Assemble a checkout's CodeIndex from its parsed files."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shunter.topology.code_index import CodeIndex
from shunter.topology.indexing.edges import find_edges
from shunter.topology.indexing.parse_cache import ParsedFile, open_cache
from shunter.topology.indexing.postings import count_parts, index_file_parts, index_files
from shunter.topology.indexing.sources import Source


@dataclass(frozen=True, slots=True)
class Structure:
    """A packed CodeIndex, and how many files had to be parsed to bring it up to date."""

    packed: bytes
    parsed: int


def refresh_structure(source: Source, home: Path) -> Structure:
    """Return the source's index, parsing only the files that changed."""
    with open_cache(source, home) as cache:
        parsed = cache.refresh()
        if (packed := cache.packed()) is None:
            packed = _assemble(source.root.name, cache.files()).pack()
            cache.keep(packed)
    return Structure(packed, parsed)


def symbol_texts(source: Source, home: Path) -> list[str]:
    """Return the text to embed for each symbol, in the index's order."""
    with open_cache(source, home) as cache:
        return [f"{file.path}: {symbol.summary}" for file in cache.files() for symbol in file.outline.symbols]


def _assemble(root_name: str, files: Sequence[ParsedFile]) -> CodeIndex:
    paths = [file.path for file in files]
    outlines = [file.outline for file in files]
    names: list[str] = []
    parents: list[int] = []
    for outline in outlines:
        parents += [symbol.parent + len(names) if symbol.parent >= 0 else -1 for symbol in outline.symbols]
        names += [symbol.name for symbol in outline.symbols]
    return CodeIndex(
        paths,
        find_edges(root_name, paths, outlines),
        names,
        np.array([outline.lines for outline in outlines], np.int32),
        np.repeat(np.arange(len(files), dtype=np.int32), [len(outline.symbols) for outline in outlines]),
        np.array(parents, np.int32),
        {
            "text": index_files([file.words for file in files]),
            "path": index_file_parts([count_parts([posixpath.splitext(path)[0]]) for path in paths]),
            "symbol": index_file_parts([file.symbols for file in files]),
            "passage": index_file_parts([file.passages for file in files]),
        },
    )
