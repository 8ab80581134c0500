"""A cache of each file's outline and word counts, so that only changed files are parsed again."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from shunter.bundle.parts import digest
from shunter.errors import ShunterError
from shunter.messages import from_json, to_json
from shunter.progress import progress
from shunter.topology.indexing.parse import Outline, grammar_of, outline
from shunter.topology.indexing.postings import (
    COUNTS,
    PART_COUNTS,
    Counts,
    count_parts,
    count_words,
    passages,
    symbol_names,
)
from shunter.topology.indexing.sources import Source
from shunter.topology.indexing.walk import is_source_text

# Raise it with any change to what is parsed, counted or weighed: old caches are then left unread.
FORMAT = 5

_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
  path TEXT PRIMARY KEY, stamp TEXT, outline BLOB, words BLOB, symbols BLOB, passages BLOB
);
CREATE TABLE IF NOT EXISTS packed (data BLOB);
"""


@dataclass(frozen=True, slots=True)
class ParsedFile:
    """A file's outline, and the counts of its keys: in the whole file, in each symbol's name and in each passage."""

    path: str
    outline: Outline
    words: Counts
    symbols: Counts
    passages: Counts


class ParseCache:
    """The parsed files of one source. A binary or generated file has an empty row, so it is read only once."""

    def __init__(self, source: Source, database: sqlite3.Connection) -> None:
        self._source = source
        self._database = database

    def refresh(self) -> int:
        """Update the cache from the source, and return how many files were parsed."""
        present = self._source.stamps()
        known = dict(self._database.execute("SELECT path, stamp FROM files"))
        changed = [path for path, stamp in present.items() if known.get(path) != stamp]
        if present != known:
            self._database.execute("DELETE FROM packed")
            self._database.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in known.keys() - present])
        parsed = 0
        paths = progress(changed, f"Parsing {self._source.root.name}")
        for path, content in zip(paths, self._source.read(changed), strict=True):
            row = self._parse(path, content)
            self._database.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", (path, present[path], *row))
            parsed += row[0] is not None
        return parsed

    def files(self) -> list[ParsedFile]:
        rows = self._database.execute("SELECT * FROM files WHERE outline NOT NULL ORDER BY path")
        return [
            ParsedFile(
                path,
                from_json(Outline, found),
                np.frombuffer(words, COUNTS),
                *(np.frombuffer(counts, PART_COUNTS) for counts in parts),
            )
            for path, _, found, words, *parts in rows
        ]

    def packed(self) -> bytes | None:
        """Return the index that was given to `keep`, unless a file has changed since."""
        row = self._database.execute("SELECT data FROM packed").fetchone()
        return row[0] if row else None

    def keep(self, packed: bytes) -> None:
        self._database.execute("INSERT INTO packed VALUES (?)", (packed,))

    def _parse(self, path: str, source: bytes) -> tuple[bytes | None, ...]:
        if not is_source_text(source):
            return (None,) * 4
        found, text = outline(path, source), source.decode(errors="replace")
        # Only code gets passages: with data and translations the index would be twice as large.
        parts = symbol_names(found), passages(text) if grammar_of(path) else []
        return to_json(found), count_words(path, found, text).tobytes(), *(count_parts(p).tobytes() for p in parts)


@contextmanager
def open_cache(source: Source, home: Path) -> Iterator[ParseCache]:
    """Open a source's cache under a lock and in one transaction, so an interrupted run changes nothing."""
    file = home / "indexes" / f"{digest(os.fsencode(source.cache_key))[:16]}.v{FORMAT}.sqlite"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")), closing(sqlite3.connect(file)) as database:
        try:
            with database:
                database.executescript(_SCHEMA)
                yield ParseCache(source, database)
        except sqlite3.DatabaseError as error:
            raise ShunterError(f"{file}: {error}. It is only a cache: delete it and try again") from None
