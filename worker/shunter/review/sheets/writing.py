"""Sheets for labelling: a row for each request, and a `scene` column for a person to fill in."""

import csv
import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import orjson

from shunter.catalog.files import write_together
from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Catalog, Row
from shunter.errors import ShunterError
from shunter.text import printable

Cells = Sequence[str | float | None]

# CSV has no types, so a spreadsheet would run `=1+1` and turn `007` into 7. With this prefix they stay text.
_TEXT_MARK = "'"
# What joins the scenes of a message that asks for several things.
SCENE_SEPARATOR = "+"
_WIDTHS = {"nearest": 24, "suggested": 24, "scene": 24, "text": 100, "earlier": 60, "name": 30, "description": 100}


def check_target(path: Path) -> None:
    """Raise `ShunterError` unless a sheet can be written to `path` without replacing a file."""
    if path.suffix.lower() not in (".csv", ".xlsx", ".jsonl"):
        raise ShunterError(f"{path}: a review is written as .xlsx, .csv or .jsonl; choose one of those")
    if path.exists():
        raise ShunterError(f"{path} exists and may hold someone's answers; apply or delete it, or choose another name")


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Cells], catalog: Catalog) -> None:
    """Write a sheet whole or not at all. In a workbook, the `scene` column offers the catalogue's scenes."""
    match path.suffix.lower():
        case ".xlsx":
            content = _workbook(columns, rows, catalog)
        case ".jsonl":
            content = b"".join(orjson.dumps(dict(zip(columns, row, strict=True))) + b"\n" for row in rows)
        case _:
            text = io.StringIO(newline="")
            # Quoted, since a spreadsheet may also split at `;` or a tab, and would run a formula that follows one.
            csv.writer(text, quoting=csv.QUOTE_ALL).writerows([columns, *(map(_marked, row) for row in rows)])
            # Without the byte order mark, Excel does not read UTF-8.
            content = text.getvalue().encode("utf-8-sig")
    write_together({path: content})


def write_columns(path: Path, columns: Mapping[str, Cells], catalog: Catalog, optional: Collection[str] = ()) -> None:
    """Write a sheet from its columns, without those `optional` ones that are blank throughout."""
    shown = {name: cells for name, cells in columns.items() if name not in optional or any(cells)}
    write_sheet(path, list(shown), list(zip(*shown.values(), strict=True)), catalog)


def unmarked(row: Row) -> Row:
    """Return a row of a CSV sheet without the marks that kept its cells text."""
    cells = {"text": row.text, "scene": row.scene, "subject": row.subject}
    return row.model_copy(update={name: cell and cell.removeprefix(_TEXT_MARK) for name, cell in cells.items()})


def _marked(cell: Any) -> Any:
    """Return a CSV cell that stays text. A JSON object, as in `meta`, does so without a mark."""
    needs_mark = isinstance(cell, str) and cell and not cell[0].isalpha() and not cell.startswith('{"')
    return _TEXT_MARK + cell if needs_mark else cell


def _workbook(columns: Sequence[str], rows: Sequence[Cells], catalog: Catalog) -> bytes:
    import openpyxl
    from lxml.etree import SerialisationError
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook()
    requests = book.active
    requests.title = "Requests"
    _fill(requests, columns, rows)
    choices = [(OUT_OF_SCOPE, "No scene owns the request."), *((s.name, s.description) for s in catalog.scenes)]
    _fill(book.create_sheet("Scenes"), ("name", "description"), choices)
    # A warning and not a refusal, because a new name can make a scene.
    dropdown = DataValidation(
        type="list",
        formula1=f"Scenes!$A$2:$A${len(choices) + 1}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",
        error="That is not one of the scenes. Leave the cell blank if you cannot tell.",
    )
    letter = requests.cell(1, columns.index("scene") + 1).column_letter
    dropdown.add(f"{letter}2:{letter}{max(len(rows), 1) + 1}")
    requests.add_data_validation(dropdown)
    content = io.BytesIO()
    try:
        book.save(content)
    except SerialisationError as error:  # openpyxl writes each sheet to a temporary file first.
        raise ShunterError(f"cannot write the workbook in {gettempdir()} ({error}); is the disk full?") from None
    return content.getvalue()


def _fill(sheet: Any, columns: Sequence[str], rows: Sequence[Cells]) -> None:
    for row in [columns, *rows]:
        # XML cannot hold control characters or U+FFFF.
        sheet.append(["\n".join(map(printable, cell.splitlines())) if isinstance(cell, str) else cell for cell in row])
    for row in sheet.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                # openpyxl takes a text that starts with = for a formula.
                cell.data_type, cell.number_format = "s", "@"
    for header in sheet[1]:
        sheet.column_dimensions[header.column_letter].width = _WIDTHS.get(header.value, 12)
    sheet.freeze_panes = "A2"
