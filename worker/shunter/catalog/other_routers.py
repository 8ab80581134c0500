"""Reading the files of Rasa (nlu.yml), semantic-router and RedisVL. Nothing in them is executed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shunter.catalog.files import read_text
from shunter.catalog.rows import parse_json
from shunter.catalog.yaml_document import Document
from shunter.errors import CatalogError

_ROUTER_KEY = re.compile(r'"(routes|routers|router_type)"\s*:')
# [Lisbon](city), [Lisbon]{"entity": "city"} and [Lisbon][{"entity": "city"}, {"entity": "port"}]
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]*\}\s*\])")


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    examples: tuple[str, ...]
    description: str = ""


def holds_routes(path: Path) -> bool:
    """Return whether this is another router's file. A .json file may be a row file instead."""
    suffix = path.suffix.lower()
    return suffix in (".yaml", ".yml") or (suffix == ".json" and _ROUTER_KEY.search(read_text(path)) is not None)


def read_routes(path: Path) -> list[Route]:
    text = read_text(path)
    content = parse_json(path, text) if path.suffix.lower() == ".json" else Document.parse(path, text).mapping()
    if not isinstance(content, dict) or not content.keys() & {"nlu", "routes", "routers", "router_type"}:
        raise CatalogError(f"{path} has neither 'nlu' (Rasa) nor 'routes' (semantic-router, RedisVL) at its top")
    routes = list(_intents(path, content) if "nlu" in content else _routes(path, content))
    if not routes:
        raise CatalogError(f"{path} lists no intents or routes; if a remote index holds them, export them as CSV")
    return routes


def _intents(path: Path, content: dict[str, Any]) -> Iterator[Route]:
    """Yield the intents of a Rasa file. Entries without `intent` describe entities and are skipped."""
    for entry in _entries(path, content, "nlu"):
        if "intent" not in entry:
            continue
        name, examples = _text(path, entry["intent"], "an intent's name"), entry.get("examples", "")
        if isinstance(examples, str):
            texts = [line.strip()[1:] for line in examples.split("\n") if line.strip().startswith("-")]
        else:
            texts = [
                item.get("text", item) if isinstance(item, dict) else item for item in _list(path, entry, "examples")
            ]
        yield Route(
            name, tuple(_RASA_ENTITY.sub(r"\1", _text(path, text, f"an example of {name!r}")) for text in texts)
        )


def _routes(path: Path, router: dict[str, Any]) -> Iterator[Route]:
    """Yield the routes of a semantic-router or RedisVL file."""
    for entry in _entries(path, router, "routes"):
        name = _text(path, entry.get("name"), "a route's name")
        texts = [*_list(path, entry, "utterances"), *_list(path, entry, "references")]
        description = _text(path, entry.get("description") or "", f"the description of {name!r}")
        yield Route(name, tuple(_text(path, text, f"an example of {name!r}") for text in texts), description)
    # semantic-router 1.x chains and merges routers.
    for inner in _entries(path, router, "routers"):
        yield from _routes(path, inner)


def _entries(path: Path, parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = _list(path, parent, key)
    if not all(isinstance(entry, dict) for entry in entries):
        raise CatalogError(f"{path}: each item of {key!r} must have keys and values")
    return entries


def _list(path: Path, parent: dict[str, Any], key: str) -> list[Any]:
    value = parent.get(key) or []
    if not isinstance(value, list):
        raise CatalogError(f"{path}: {key!r} must be a list")
    return value


def _text(path: Path, value: Any, what: str) -> str:
    if not isinstance(value, str | int | float):
        raise CatalogError(f"{path}: {what} is missing or is not text; in YAML, quote a text that holds ': '")
    return str(value).strip()
