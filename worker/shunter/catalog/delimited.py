"""Reading CSV and TSV files, and noticing the stray quotes and separators that would change their rows."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from shunter.catalog.labels import label_key
from shunter.catalog.tables import (
    HEADER_ROWS,
    Cells,
    Record,
    TableRow,
    header_index,
    missing_columns,
    optional_column,
    table_rows,
)
from shunter.errors import CatalogError
from shunter.text import counted, printable, quoted

log = logging.getLogger(__name__)

_SEPARATORS = ",;\t|"
# With one column nothing is separated, so a comma is part of the text.
_NO_SEPARATOR = "\0"
# A byte order mark, and the line with which Excel may name the separator: the start of a file joined to another.
_FILE_START = re.compile("\ufeff(?:sep=.\n)?(?=([^\n\ufeff]*))")
_QUOTE_THE_TEXT = "quote a text that holds the separator"


def read_delimited(path: Path, text: str, columns: Cells) -> list[Record]:
    """Return the records of a CSV or TSV file. `columns` names the text's column and, if wanted, the label's."""
    records = []
    for first_line, part in _joined_files(text, columns):
        separator = _separator(path, part, columns)
        lines = dict(enumerate(part.split("\n"), first_line))
        rows = list(table_rows(path, _split(path, lines, separator, columns), columns))
        _check_joined_rows(path, rows, lines, separator, columns)
        _check_split_texts(path, rows, lines, separator, columns)
        if stray := next((row for row in rows if row.cell(0).startswith("\ufeff")), None):
            log.warning(printable(f"{path}:{stray.line}: another file starts here; delete this line if it is a header"))
        records += [row.record(path) for row in rows]
    return records


def is_table(text: str, text_column: str) -> bool:
    """Return whether a text file has a header, and so is a table and not one request on each line.

    A request such as "call, text or write" is no header: without tabs, a header also names another known column.
    """
    for separator, header in _headers(text, [text_column]).items():
        known = [cell for cell in header if optional_column(cell) or label_key(cell) in ("scene", "id")]
        if len(header) > 1 and (separator == "\t" or known):
            return True
    return text.lstrip().partition("\n")[0].strip().casefold() == text_column.casefold()


def _joined_files(text: str, columns: Cells) -> list[tuple[int, str]]:
    """Cut the text at each byte order mark that a header follows. Return each part with its first line number."""
    starts = [0, *(found.start() + 1 for found in _FILE_START.finditer(text) if _headers(found[1], columns))]
    parts, line = [], 1
    for start, end in zip(starts, [*starts[1:], len(text) + 1], strict=True):
        if (part := text[start : end - 1]).strip() or len(starts) == 1:
            parts.append((line, part))
        line += part.count("\n")
    return parts


def _top_rows(text: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), HEADER_ROWS))


def _headers(text: str, columns: Cells) -> dict[str, Cells]:
    """Return the header under each separator that gives one."""
    # The csv module's default limit of 128 KB a cell is too small for a pasted log.
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    tops = {separator: _top_rows(text, separator) for separator in _SEPARATORS}
    return {separator: top[at] for separator, top in tops.items() if (at := header_index(top, columns)) is not None}


def _separator(path: Path, text: str, columns: Cells) -> str:
    if not (headers := _headers(text, columns)):
        raise missing_columns(path, columns, (row for one in _SEPARATORS for row in _top_rows(text, one)[:5]))
    separator = max(headers, key=lambda one: len(headers[one]))
    return separator if len(headers[separator]) > 1 else _NO_SEPARATOR


def _split(path: Path, lines: dict[int, str], separator: str, columns: Cells) -> list[tuple[int, Cells]]:
    """Return each row with its line number. Parsing is strict, or an unclosed quote would swallow later rows."""
    if separator == "\t" and _is_one_row_per_line(list(lines.values()), columns):
        return [(number, _split_tabbed(line)) for number, line in lines.items()]
    source = (line + "\n" for line in lines.values())
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[tuple[int, Cells]] = []
    line = first_line = min(lines)
    try:
        for row in reader:
            rows.append((line, row))
            line = first_line + reader.line_num
    except csv.Error:
        raise CatalogError(f'{path}:{line}: unbalanced quotes; quote the whole cell and write "" inside it') from None
    return rows


def _is_one_row_per_line(lines: Sequence[str], columns: Cells) -> bool:
    """Return whether every line from the header on has as many tabs as the header, so that no cell spans lines."""
    start = header_index([_split_tabbed(line) for line in lines[:HEADER_ROWS]], columns)
    return start is not None and len({line.count("\t") for line in lines[start:] if line.strip()}) == 1


def _split_tabbed(line: str) -> Cells:
    """Split one line of a TSV file. Spreadsheets quote cells and most programs do not, so a stray quote is text."""
    try:
        return next(csv.reader([line], delimiter="\t", skipinitialspace=True, strict=True))
    except csv.Error:
        return line.split("\t")


def _check_joined_rows(
    path: Path, rows: Sequence[TableRow], lines: dict[int, str], separator: str, columns: Cells
) -> None:
    """Refuse or warn of a quoted cell whose lines would each be a whole row: two stray quotes have joined them."""
    labels = {label_key(row.cell(row.positions[columns[-1]])) for row in rows} - {""}
    for row in rows:
        line_count = 1 + sum(cell.count("\n") for cell in row.cells)
        if line_count == 1 or separator == _NO_SEPARATOR:
            continue
        swallowed = [line.split(separator) for at in range(line_count) if (line := lines[row.line + at]).strip()]
        # In prose a space follows a comma, and a line may end with one.
        filled = [[cell for cell in cells[1:] if cell[:1].strip()] for cells in swallowed]
        if len(swallowed) < 2 or not all(filled):
            continue
        if separator != "\t" and any(len(cells) < len(row.header) for cells in swallowed):
            continue
        problem = f"{path}:{row.line}: a quote on this line joins {line_count} lines that each look like a row"
        ends_in_label = any(label_key(cell) in labels for cells in filled[:-1] for cell in cells)
        if separator == "\t" or (len(columns) > 1 and ends_in_label):
            raise CatalogError(f"{problem}; remove the stray quotes or, if it is one text, use XLSX or JSON Lines")
        log.warning(printable(f"{problem}; they are read as one"))


def _check_split_texts(
    path: Path, rows: Sequence[TableRow], lines: dict[int, str], separator: str, columns: Cells
) -> None:
    """Refuse or warn of a text that an unquoted separator has split, which moves the later cells one to the right."""
    for row in rows:
        if "".join(row.cells[len(row.header) :]).strip():
            raise CatalogError(f"{path}:{row.line}: more cells than the header has; {_QUOTE_THE_TEXT}")
    if separator == "\t":
        return
    if len(columns) > 1 and (moved := _row_with_moved_label(rows, *columns)):
        label = moved.cell(moved.positions[columns[1]]).strip()
        problem = f"{path}:{moved.line}: the label {quoted(label)} looks like part of the text; {_QUOTE_THE_TEXT}"
        if " " in label:
            raise CatalogError(problem)
        # One word may well be the name of a new scene.
        log.warning(printable(problem))
    # A space after the separator that ends the text is prose, unless the file has one after its other separators too.
    spaced = [
        row
        for row in rows
        if row.cell(len(row.header) - 1).strip()
        and row.positions[columns[0]] < len(row.header) - 1
        and len(row.header) > len(columns)
        and f"{row.cell(row.positions[columns[0]])}{separator} " in lines[row.line]
        and lines[row.line].count(separator + " ") < len(row.header) - 1
    ]
    if spaced:
        text = quoted(spaced[0].cell(spaced[0].positions[columns[0]]))
        where = f"{path}:{spaced[0].line}" + (f" and {counted(len(spaced) - 1, 'more row')}" if spaced[1:] else "")
        log.warning(printable(f"{where}: the text was read as {text}; if it goes on, {_QUOTE_THE_TEXT}"))


def _row_with_moved_label(rows: Sequence[TableRow], text_column: str, scene_column: str) -> TableRow | None:
    """Return the first row whose label no other row has while a later cell holds a known one. Phrases come first."""
    labels = Counter(label_key(row.cell(row.positions[scene_column])) for row in rows)
    moved, ordinary_columns = [], set()
    for row in rows:
        at = row.positions[scene_column]
        key = label_key(row.cell(at))
        later = {
            position
            for position, cell in enumerate(row.cells[at + 1 :], at + 1)
            if cell and len(cell) < 200 and label_key(cell) in labels
        }
        if row.positions[text_column] < at and labels[key] == 1 and key:
            moved.append((row, {position for position in later if label_key(row.cells[position]) != key}))
        else:
            # A column such as `previous_scene` holds labels in the other rows too.
            ordinary_columns |= later
    suspects = [row for row, later in moved if later - ordinary_columns]
    return max(suspects, key=lambda row: " " in row.cell(row.positions[scene_column]).strip(), default=None)
