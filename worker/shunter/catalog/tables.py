"""What CSV, TSV and XLSX files have in common: finding the header, and picking each row's cells by column name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shunter.catalog.labels import label_key
from shunter.errors import CatalogError
from shunter.text import printable

Cells = Sequence[str]

# How many rows of titles and notes may stand above the header.
HEADER_ROWS = 50
# What Jira, GitHub and ServiceNow call the subject of a ticket.
TITLE_COLUMNS = ("summary", "title", "short description", "short_description")
# The columns that a row file may have besides its text and label. `meta.NAME` holds one key of `meta`.
# The last three describe the change that a code request led to.
OPTIONAL_COLUMNS = ("conversation", "reply", "subject", "meta", "source", "files", "lines", "topology")
META_PREFIX = "meta."


class MissingColumns(CatalogError):
    """A file's header lacks a column that was asked for."""


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a file: its location for error messages, and its values by column name."""

    where: str
    values: dict[str, Any]


@dataclass(frozen=True, slots=True)
class TableRow:
    """The cells of a row, its first line in the file, and the header that it stands under."""

    line: int
    cells: Cells
    header: Cells
    positions: dict[str, int]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    def record(self, path: Path) -> Record:
        return Record(f"{path}:{self.line}", {name: self.cell(at) for name, at in self.positions.items()})


def header_index(rows: Sequence[Cells], columns: Cells) -> int | None:
    """Return the index of the first row that names all of `columns`, if one near the top does."""
    wanted = set(map(label_key, columns))
    return next((at for at, row in enumerate(rows[:HEADER_ROWS]) if wanted <= set(map(label_key, row))), None)


def table_rows(path: Path, rows: Sequence[tuple[int, Cells]], columns: Cells) -> Iterator[TableRow]:
    """Yield the rows below the header that are not empty. `rows` come with their line numbers.

    Joined exports repeat their header, perhaps in other letter case or order. Such a row becomes the new header.
    """
    start = header_index([cells for _, cells in rows[:HEADER_ROWS]], columns) or 0
    line, header = rows[start]
    positions = _positions(f"{path}:{line}", header, columns)
    for line, cells in rows[start + 1 :]:
        if _repeats_header(cells, header, columns):
            header, positions = cells, _positions(f"{path}:{line}", cells, columns)
        elif "".join(cells).strip():
            yield TableRow(line, cells, header, positions)


def optional_column(name: str) -> str | None:
    """Return the standard spelling of a column's name if it is one of the optional columns."""
    name = name.strip()
    if name.casefold().startswith(META_PREFIX) and len(name) > len(META_PREFIX):
        return META_PREFIX + name[len(META_PREFIX) :]
    return name.casefold() if name.casefold() in OPTIONAL_COLUMNS + TITLE_COLUMNS else None


def missing_columns(path: Path, columns: Cells, rows: Iterable[Cells]) -> MissingColumns:
    """Return the error for a file whose header lacks `columns`, listing what its first rows hold."""
    widest = max(([cell for cell in row if cell.strip()] for row in rows), key=len, default=[])
    if not widest:
        return MissingColumns(f"{path} is empty")
    found = ", ".join(repr(printable(cell, 30)) for cell in widest[:10])
    flags = " and ".join(["--text-column", "--scene-column"][: len(columns)])
    wanted = " and ".join(map(repr, columns))
    return MissingColumns(f"{path}: no header names {wanted}; found {found}. Add a header, or name yours with {flags}")


def _positions(where: str, header: Cells, columns: Cells) -> dict[str, int]:
    """Return the position of each of `columns`, and of each optional column that the header has."""
    required = {label_key(column): column for column in columns}
    positions: dict[str, int] = {}
    for at, cell in enumerate(header):
        if (name := required.get(label_key(cell), optional_column(cell))) is None:
            continue
        if positions.setdefault(name, at) != at:
            raise CatalogError(f"{where}: two columns are named {name!r}; rename one")
    return positions


def _repeats_header(cells: Cells, header: Cells, columns: Cells) -> bool:
    """Return whether a row is a header. One matching cell is not enough, since a request may be the word "text"."""
    keys = {label_key(cell) for cell in cells if len(cell) < 200} - {""}
    if not keys.issuperset(map(label_key, columns)):
        return False
    return len(keys.intersection(map(label_key, header))) > 1
