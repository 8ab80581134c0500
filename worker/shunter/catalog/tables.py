"""Reading CSV, TSV and XLSX files, with any usual separator, title rows above the header, or several sheets."""

import csv
import io
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from shunter.catalog.files import read_text
from shunter.catalog.labels import label_key
from shunter.errors import CatalogError
from shunter.text import printable

log = logging.getLogger(__name__)

Cells = Sequence[str]
Record = dict[str, str | None]

_SEPARATORS = ",;\t|"
# How many rows of titles and notes may stand above the header.
_HEADER_ROWS = 50


def read_csv(path: Path, columns: Cells) -> list[Record]:
    text = read_text(path)
    # The csv module's default limit of 128 KB a cell is too small for a pasted log.
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    tops = {
        separator: list(islice(csv.reader(io.StringIO(text), delimiter=separator), _HEADER_ROWS))
        for separator in _SEPARATORS
    }
    headers = {separator: top[at] for separator, top in tops.items() if (at := _header_at(top, columns)) is not None}
    if not headers:
        raise missing_columns(path, columns, (row for top in tops.values() for row in top[:5]))
    separator = max(headers, key=lambda separator: len(headers[separator]))
    # With one column nothing is separated, so a comma is part of the text.
    return list(_records(path, _split(path, text, separator if len(headers[separator]) > 1 else "\0"), columns, True))


def read_xlsx(path: Path, columns: Cells) -> list[Record]:
    sheets = _sheets(path)
    chosen = [name for name, rows in sheets.items() if _header_at(rows, columns) is not None]
    if not chosen:
        raise missing_columns(path, columns, (row for rows in sheets.values() for row in rows[:5]))
    if len(sheets) > 1:
        log.info(printable(f"{path}: of {len(sheets)} sheets, reading those with the columns: {', '.join(chosen)}"))
    return [record for name in chosen for record in _records(path, list(enumerate(sheets[name], 1)), columns, False)]


def missing_columns(path: Path, columns: Cells, rows: Iterable[Cells]) -> CatalogError:
    """Return the error for a file whose header lacks `columns`, listing what its first rows hold."""
    widest = max(([cell for cell in row if cell.strip()] for row in rows), key=len, default=[])
    if not widest:
        return CatalogError(f"{path} is empty")
    found = ", ".join(repr(printable(cell, 30)) for cell in widest[:10])
    flags = " and ".join(["--text-column", "--scene-column"][: len(columns)])
    wanted = " and ".join(map(repr, columns))
    return CatalogError(f"{path}: no header names {wanted}; found {found}. Add a header, or name yours with {flags}")


def _header_at(rows: Sequence[Cells], columns: Cells) -> int | None:
    wanted = set(map(label_key, columns))
    return next((at for at, row in enumerate(rows[:_HEADER_ROWS]) if wanted <= set(map(label_key, row))), None)


def _records(path: Path, rows: Sequence[tuple[int, Cells]], columns: Cells, separated: bool) -> Iterator[Record]:
    at = _header_at([row for _, row in rows[:_HEADER_ROWS]], columns) or 0
    header_line, header = rows[at]
    keys = list(map(label_key, header))
    if repeated := [column for column in columns if keys.count(label_key(column)) > 1]:
        raise CatalogError(f"{path}:{header_line}: two columns are named {repeated[0]!r}; rename one")
    positions = {column: keys.index(label_key(column)) for column in columns}
    for line, row in rows[at + 1 :]:
        if separated and "".join(row[len(header) :]).strip():
            raise CatalogError(f"{path}:{line}: more cells than the header has; quote a text that holds the separator")
        # Joined exports repeat their header.
        if "".join(row).strip() and (row != header or len(header) == 1):
            yield {column: row[index] if index < len(row) else "" for column, index in positions.items()}


def _split(path: Path, text: str, separator: str) -> list[tuple[int, Cells]]:
    """Return each row with its line number. Parsing is strict, or an unclosed quote would swallow later rows."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[tuple[int, Cells]] = []
    line = 1
    try:
        for row in reader:
            rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error:
        raise CatalogError(f'{path}:{line}: unbalanced quotes; quote the whole cell and write "" inside it') from None
    return rows


def _sheets(path: Path) -> dict[str, list[Cells]]:
    import openpyxl

    try:
        # openpyxl warns of every feature that it would drop on saving.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, data_only=True)
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # A damaged workbook fails in the zip, the XML or the model, each with errors of its own.
        raise CatalogError(f"{path} is not a readable workbook; save it again as XLSX, without a password") from None
    return {sheet.title: _cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _cells(sheet: Any) -> list[Cells]:
    rows = [[_displayed_text(cell) for cell in row] for row in sheet.iter_rows()]
    # A label merged down a column belongs to every row that it spans.
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return list(rows)


def _displayed_text(cell: Any) -> str:
    """Return a cell as the spreadsheet shows it: 7 and not 7.0, or 007 under the format 000."""
    if cell.value is None or cell.data_type == "e":
        return ""
    if cell.data_type == "n" and float(cell.value).is_integer():
        return str(int(cell.value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))
    return str(cell.value).replace("_x000D_", "")
