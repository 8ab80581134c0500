"""Reading XLSX files, in time and memory that grow with the filled cells and not with the area that they span."""

import logging
import warnings
from bisect import bisect_left, bisect_right
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from shunter.catalog.tables import HEADER_ROWS, Cells, Record, header_index, missing_columns, table_rows
from shunter.errors import CatalogError
from shunter.text import printable

log = logging.getLogger(__name__)

# An XLSX file is a zip archive, and a small one can unpack to any size. This is several million ordinary rows.
MAX_UNPACKED_BYTES = 512 << 20

# The text of each filled cell, by row number and then by column number.
_Sheet = dict[int, dict[int, str]]


def read_workbook(path: Path, columns: Cells) -> list[Record]:
    """Return the records of every visible sheet that has `columns`."""
    sheets = {name: _numbered_rows(sheet) for name, sheet in _visible_sheets(path).items()}
    tops = {name: [cells for _, cells in rows[:HEADER_ROWS]] for name, rows in sheets.items()}
    chosen = [name for name, top in tops.items() if header_index(top, columns) is not None]
    if not chosen:
        raise missing_columns(path, columns, (row for top in tops.values() for row in top[:5]))
    if len(sheets) > 1:
        log.info(printable(f"{path}: of {len(sheets)} sheets, reading those with the columns: {', '.join(chosen)}"))
    return [row.record(path) for name in chosen for row in table_rows(path, sheets[name], columns)]


def _visible_sheets(path: Path) -> dict[str, _Sheet]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise CatalogError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV")
        # openpyxl warns of every feature that it would drop on saving.
        with warnings.catch_warnings(action="ignore"), closing(openpyxl.load_workbook(path, read_only=True)) as book:
            return {sheet.title: _filled_cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except CatalogError:
        raise
    except OSError as error:
        raise CatalogError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception:  # A damaged workbook fails in the zip, the XML or the model, each with errors of its own.
        raise CatalogError(f"{path} is not a readable workbook; save it again as XLSX, without a password") from None


def _filled_cells(sheet: Any) -> _Sheet:
    """Read a sheet with openpyxl's own parser. Its public readers make an object for every empty or merged cell."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    book = sheet.parent
    rows: _Sheet = {}
    with sheet._get_source() as source:
        parser = WorkSheetParser(source, sheet._shared_strings, True, book.epoch, book._date_formats)
        for number, cells in parser.parse():
            for cell in cells:
                if text := _displayed_text(ReadOnlyCell(sheet, **cell)):
                    rows.setdefault(number, {})[cell["column"]] = text
    # A label merged down a column belongs to every row that it spans.
    numbers = sorted(rows)
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for number in numbers[bisect_left(numbers, merged.min_row) : bisect_right(numbers, merged.max_row)]:
                rows[number][merged.min_col] = text
    return rows


def _numbered_rows(sheet: _Sheet) -> list[tuple[int, Cells]]:
    """Return each filled row with its number, in the columns that can have a header."""
    numbers = sorted(sheet)
    columns = sorted({column for number in numbers[:HEADER_ROWS] for column in sheet[number]})
    return [(number, [sheet[number].get(column, "") for column in columns]) for number in numbers]


def _displayed_text(cell: Any) -> str:
    """Return a cell as the spreadsheet shows it: 7 and not 7.0, or 007 under the format 000."""
    if cell.value is None or cell.data_type == "e":
        return ""
    if cell.data_type == "n" and float(cell.value).is_integer():
        return str(int(cell.value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))
    return str(cell.value).replace("_x000D_", "")
