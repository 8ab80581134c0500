"""Row files: requests, labelled or not, in JSON Lines, CSV, TSV or XLSX, and mail files."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from shunter.catalog.delimited import is_table, read_delimited
from shunter.catalog.files import read_text
from shunter.catalog.json_rows import read_json_rows
from shunter.catalog.labels import OUT_OF_SCOPE, label_key, scene_names
from shunter.catalog.mail_files import MAIL_SUFFIXES, read_mail_file
from shunter.catalog.model import AnyRow, Catalog, Row
from shunter.catalog.tables import META_PREFIX, TITLE_COLUMNS, Record
from shunter.catalog.workbook import read_workbook
from shunter.errors import CatalogError
from shunter.text import clean, counted, printable

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class RowFile:
    """The labelled rows of a file, and how many were skipped for a blank label or a blank text."""

    rows: tuple[Row, ...]
    unlabelled: int
    textless: int = 0


def read_rows(path: Path, text_column: str = "text", scene_column: str = "scene") -> RowFile:
    """Return the labelled rows of a file. Raise `CatalogError` if it cannot be read faithfully."""
    records = read_records(path, (text_column, scene_column))
    labels = [record.values.pop(scene_column, "") for record in records]
    rows = []
    unlabelled = textless = 0
    for row, label in zip(_rows(records, text_column), labels, strict=True):
        if not clean(row.full_text):
            textless += 1
        elif label is not None and not clean(label):
            unlabelled += 1
        else:
            rows.append(row.model_copy(update={"text": row.text.strip(), "scene": scene_of(label)}))
    return RowFile(tuple(rows), unlabelled, textless)


def read_unlabelled(path: Path, text_column: str = "text") -> list[Row]:
    """Return a file's requests in order, as rows without a scene. A text file without a header has one on each line.

    Empty lines are skipped. A row with a blank text is kept, so that the answers line up with the rows.
    """
    if path.suffix.lower() in MAIL_SUFFIXES:
        return read_mail_file(path)
    if path.suffix.lower() not in (".txt", ""):
        return _rows(read_records(path, (text_column,)), text_column)
    text = read_text(path)
    if is_table(text, text_column):
        return _rows(read_delimited(path, text, (text_column,)), text_column)
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) > 1 and all("\t" in line.strip() for line in lines):
        problem = f"{path} has tabs but no column named {text_column!r}, so each whole line is read as a request"
        log.warning(printable(f"{problem}; add a header, or name yours with --text-column"))
    return [Row(text=line, scene=None) for line in lines]


def json_lines(rows: Iterable[Row]) -> str:
    return "".join(row.model_dump_json(exclude_defaults=True) + "\n" for row in rows)


def resolve_labels(rows: Sequence[AnyRow], catalog: Catalog) -> list[AnyRow]:
    """Return the rows with each label spelt as its scene is. Unknown labels take their commonest spelling."""
    names = scene_names((row.scene for row in rows if row.scene is not None), catalog.by_name)
    return [row if row.scene is None else row.model_copy(update={"scene": names[row.scene]}) for row in rows]


def scene_of(label: str | None) -> str | None:
    """Return the scene that a label names, or None if it means out of scope."""
    return None if label is None or label_key(label) == OUT_OF_SCOPE else " ".join(label.split())


def read_records(path: Path, columns: Sequence[str]) -> list[Record]:
    """Return the records of a file of any supported kind, with `columns` and any optional columns that it has."""
    if len(set(map(label_key, columns))) < len(columns):
        raise CatalogError(f"--text-column and --scene-column both name {columns[0]!r}; give each its own column")
    match path.suffix.lower():
        case ".jsonl" | ".ndjson" | ".json":
            return read_json_rows(path, read_text(path), columns)
        case ".csv" | ".tsv" | ".txt":
            return read_delimited(path, read_text(path), columns)
        case ".xlsx" | ".xlsm":
            return read_workbook(path, columns)
        case ".eml" | ".mbox":
            raise CatalogError(f"{path} holds mail, which has no labels; label it with `shunter review`")
    if not path.is_file():
        raise CatalogError(f"{path} is a folder; name the files in it" if path.is_dir() else f"{path} does not exist")
    raise CatalogError(f"{path}: rows are read from .csv, .tsv, .xlsx and .jsonl files; save it as one of those")


def _rows(records: Sequence[Record], text_column: str) -> list[Row]:
    """Return a row without a scene for each record. Warn of optional values that are of the wrong kind."""
    rows = []
    ignored: dict[str, list[str]] = {}
    title_column = _title_column(records, text_column)
    for record in records:
        values = dict(record.values)
        if title_column:
            values["subject"] = values.get(title_column)
        fields = {"text": values.pop(text_column, None) or "", "source": values.get("source")}
        for name in ("conversation", "reply", "subject"):
            if isinstance(value := values.get(name), list | dict):
                ignored.setdefault(f"{name!r} is not text", []).append(record.where)
            elif value is not None and clean(str(value)):
                fields[name] = str(value).strip()
        meta = _parsed_meta(values.get("meta"), record.where)
        if meta is not None and not isinstance(meta, dict):
            ignored.setdefault('\'meta\' is not a JSON object such as {"tier": "gold"}', []).append(record.where)
            meta = None
        for name, value in values.items():
            if name.startswith(META_PREFIX) and value is not None and str(value).strip():
                meta = (meta or {}) | {name.removeprefix(META_PREFIX): value}
        rows.append(
            Row(**fields, scene=None, meta=meta or None, origin=values.get("origin", ()), llm=values.get("llm"))
        )
    for problem, locations in ignored.items():
        log.warning(printable(f"{locations[0]}: {problem}, so it is ignored in {counted(len(locations), 'row')}"))
    return rows


def _title_column(records: Sequence[Record], text_column: str) -> str | None:
    """Return the column that stands for `subject` in a help desk's export, such as Jira's Summary, and say so."""
    names = {name for record in records for name in record.values}
    titles = [name for name in TITLE_COLUMNS if name in names and name != text_column]
    if "subject" in names or not titles:
        return None
    log.warning(printable(f"{records[0].where}: {titles[0]!r} is read as the subject; rename it to leave it out"))
    return titles[0]


def _parsed_meta(value: Any, where: str) -> Any:
    """Return the object that a cell spells in JSON, None for a blank cell, and any other value as it is."""
    if not isinstance(value, str):
        return value
    if not value.lstrip().startswith("{"):
        return value.strip() or None
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError as error:
        raise CatalogError(f"{where}: 'meta' is not valid JSON: {error.msg}") from None
