"""Row files: requests, labelled or not, in JSON Lines, CSV, TSV or XLSX."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from shunter.catalog.files import read_text, write_together
from shunter.catalog.labels import OUT_OF_SCOPE, label_key, scene_names
from shunter.catalog.model import Catalog, Row
from shunter.catalog.tables import Record, missing_columns, read_csv, read_xlsx
from shunter.errors import CatalogError
from shunter.text import clean


@dataclass(frozen=True, slots=True)
class RowFile:
    """The labelled rows of a file, and how many were skipped for a blank label or a blank text."""

    rows: tuple[Row, ...]
    unlabelled: int
    textless: int = 0


def read_rows(path: Path, text_column: str = "text", scene_column: str = "scene") -> RowFile:
    """Return the labelled rows of a file. Raise `CatalogError` if it cannot be read faithfully."""
    rows = []
    unlabelled = textless = 0
    for record in _records(path, (text_column, scene_column)):
        text, label = (record.get(text_column) or "").strip(), record.get(scene_column, "")
        if not clean(text):
            textless += 1
        elif label is not None and not clean(label):
            unlabelled += 1
        else:
            rows.append(Row(text=text, scene=scene_of(label), source=record.get("source")))
    return RowFile(tuple(rows), unlabelled, textless)


def read_texts(path: Path, text_column: str = "text") -> list[str]:
    """Return a file's requests in order.

    Empty lines are skipped. A row with a blank text is kept, so that the answers line up with the rows.
    """
    if path.suffix.lower() in (".txt", ""):
        return [line for line in read_text(path).split("\n") if line.strip()]
    return [record.get(text_column) or "" for record in _records(path, (text_column,))]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    write_together({path: json_lines(rows)})


def json_lines(rows: Iterable[Row]) -> str:
    return "".join(row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)


def resolve_labels(rows: Sequence[Row], catalog: Catalog) -> list[Row]:
    """Return the rows with each label spelt as its scene is. Unknown labels take their commonest spelling."""
    names = scene_names((row.scene for row in rows if row.scene is not None), catalog.by_name)
    return [row if row.scene is None else row.model_copy(update={"scene": names[row.scene]}) for row in rows]


def scene_of(label: str | None) -> str | None:
    """Return the scene that a label names, or None if it means out of scope."""
    return None if label is None or label_key(label) == OUT_OF_SCOPE else " ".join(label.split())


def _records(path: Path, columns: Sequence[str]) -> list[Record]:
    if len(set(map(label_key, columns))) < len(columns):
        raise CatalogError(f"--text-column and --scene-column both name {columns[0]!r}; give each its own column")
    match path.suffix.lower():
        case ".jsonl" | ".ndjson" | ".json":
            return _read_json(path, columns)
        case ".csv" | ".tsv" | ".txt":
            return read_csv(path, columns)
        case ".xlsx" | ".xlsm":
            return read_xlsx(path, columns)
    if not path.is_file():
        raise CatalogError(f"{path} is a folder; name the files in it" if path.is_dir() else f"{path} does not exist")
    raise CatalogError(f"{path}: rows are read from .csv, .tsv, .xlsx and .jsonl files; save it as one of those")


def _read_json(path: Path, columns: Sequence[str]) -> list[Record]:
    text = read_text(path)
    if text.lstrip().partition("\n")[0].strip() == "{":
        raise CatalogError(f"{path}: write each row's object on one line, or put the objects in one array")
    if text.lstrip().startswith("["):
        objects = {f"{path}, item {at}": item for at, item in enumerate(parse_json(path, text), 1)}
    else:
        lines = enumerate(text.split("\n"), 1)
        objects = {f"{path}:{at}": parse_json(path, line, at) for at, line in lines if line.strip()}
    records = [_record(where, item, columns) for where, item in objects.items()]
    if records and not all(any(column in record for record in records) for column in columns):
        raise missing_columns(path, columns, map(list, objects.values()))
    return records


def parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise CatalogError(f"{path}:{first_line + error.lineno - 1}: not valid JSON: {error.msg}") from None


def _record(where: str, item: Any, columns: Sequence[str]) -> Record:
    if not isinstance(item, dict):
        raise CatalogError(f'{where}: expected an object such as {{"text": "...", "scene": "..."}}')
    values = {key.strip().casefold(): value for key, value in item.items()} | item
    record: Record = {"source": item["source"]} if isinstance(item.get("source"), str) else {}
    for column in columns:
        value = values.get(column, values.get(column.casefold(), ...))
        if isinstance(value, list | dict):
            raise CatalogError(f"{where}: {column!r} must be one text, not a list or an object")
        if value is not ...:
            record[column] = value if value is None else str(value)
    return record
