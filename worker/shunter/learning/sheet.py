"""The exported review sheet: a row for each request, and a `scene` column for a person to fill in."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Row
from shunter.catalog.rows import read_rows
from shunter.errors import ShunterError
from shunter.learning.clusters import Cluster
from shunter.text import printable

COLUMNS = ("cluster", "size", "nearest", "similarity", "count", "source", "suggested", "scene", "text")
# CSV has no types, so a spreadsheet would run `=1+1` and turn `007` into 7. With this prefix they stay text.
_TEXT_MARK = "'"


def check_target(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx", ".jsonl"):
        raise ShunterError(f"{path}: a review is written as .xlsx, .csv or .jsonl; choose one of those")
    if path.exists():
        raise ShunterError(f"{path} exists and may hold someone's answers; apply or delete it, or choose another name")


def write_sheet(path: Path, clusters: Sequence[Cluster]) -> None:
    rows = list(_rows(clusters))
    match path.suffix.lower():
        case ".xlsx":
            _write_workbook(path, rows)
        case ".jsonl":
            path.write_bytes(b"".join(orjson.dumps(dict(zip(COLUMNS, row, strict=True))) + b"\n" for row in rows))
        case _:
            # Without the byte order mark, Excel does not read UTF-8.
            with path.open("w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows([COLUMNS, *(map(_marked, row) for row in rows)])


def read_sheet(path: Path) -> list[Row]:
    """Return the rows whose `scene` was filled in."""
    mark = _TEXT_MARK if path.suffix.lower() == ".csv" else ""
    return [
        Row(text=row.text.removeprefix(mark), scene=row.scene and row.scene.removeprefix(mark))
        for row in read_rows(path).rows
    ]


def _rows(clusters: Sequence[Cluster]) -> Iterator[list[Any]]:
    for number, cluster in enumerate(clusters, 1):
        for member in cluster.members:
            label = member.label
            hint = [label.source, printable(label.scene or OUT_OF_SCOPE)] if label else ["fallback", ""]
            yield [
                number,
                cluster.size,
                cluster.nearest or "",
                cluster.similarity,
                member.count,
                *hint,
                "",
                member.text,
            ]


def _marked(cell: Any) -> Any:
    return _TEXT_MARK + cell if isinstance(cell, str) and cell and not cell[0].isalpha() else cell


def _write_workbook(path: Path, rows: list[list[Any]]) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    for row in [COLUMNS, *rows]:
        sheet.append(row)
    for row in sheet.iter_rows():
        for cell in row:
            if isinstance(cell.value, str):
                # openpyxl takes a text that starts with = for a formula.
                cell.data_type, cell.number_format = "s", "@"
    for letter, width in {"C": 24, "G": 24, "H": 24, "I": 100}.items():
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    book.save(path)
