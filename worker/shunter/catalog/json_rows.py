"""Reading rows from JSON Lines or from one JSON array."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from shunter.catalog.tables import Cells, Record, missing_columns, optional_column
from shunter.errors import CatalogError
from shunter.messages import LlmAnswer, adapter


def read_json_rows(path: Path, text: str, columns: Cells) -> list[Record]:
    """Return a record for each object. `columns` are the keys that at least one of them must have."""
    if text.lstrip().partition("\n")[0].strip() == "{":
        raise CatalogError(f"{path}: write each row's object on one line, or put the objects in one array")
    if text.lstrip().startswith("["):
        objects = {f"{path}, item {at}": item for at, item in enumerate(parse_json(path, text), 1)}
    else:
        # Each of several joined files may start with a byte order mark.
        lines = enumerate((line.removeprefix("\ufeff") for line in text.split("\n")), 1)
        objects = {f"{path}:{at}": parse_json(path, line, at) for at, line in lines if line.strip()}
    records = [_record(where, item, columns) for where, item in objects.items()]
    if records and not all(any(column in record.values for record in records) for column in columns):
        raise missing_columns(path, columns, map(list, objects.values()))
    return records


def parse_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise CatalogError(f"{path}:{first_line + error.lineno - 1}: not valid JSON: {error.msg}") from None


def _record(where: str, item: Any, columns: Cells) -> Record:
    if not isinstance(item, dict):
        raise CatalogError(f'{where}: expected an object such as {{"text": "...", "scene": "..."}}')
    given = {key.strip().casefold(): value for key, value in item.items()} | item
    required = {column.casefold() for column in columns}
    values = {name: value for key, value in item.items() if (name := optional_column(key)) and name not in required}
    if isinstance(item.get("source"), str):
        values["source"] = item["source"]
    if isinstance(item.get("origin"), list):
        values["origin"] = tuple(map(str, item["origin"]))
    with suppress(ValidationError):  # A user's own key of this name is ignored, like any other.
        values["llm"] = adapter(LlmAnswer).validate_python(item["llm"]) if "llm" in item else None
    for column in columns:
        value = given.get(column, given.get(column.casefold(), ...))
        if isinstance(value, list | dict):
            raise CatalogError(f"{where}: {column!r} must be one text, not a list or an object")
        if value is not ...:
            values[column] = value if value is None else str(value)
    return Record(where, values)
