"""Reading the files of Rasa (nlu.yml), semantic-router, RedisVL, LUIS and CLU. Nothing in them is executed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from shunter.catalog.files import read_text
from shunter.catalog.json_rows import parse_json
from shunter.catalog.yaml_document import Document, child
from shunter.errors import CatalogError

_YAML_SUFFIXES = (".yaml", ".yml")
_ROUTER_KEYS = {"routes", "routers", "router_type"}
_EXAMPLE_KEYS = ("utterances", "references")
# Top-level keys of the files in a Rasa project that hold no examples: stories, domain, config, endpoints, credentials.
_OTHER_RASA_KEYS = (
    *("version", "stories", "rules", "flows", "intents", "responses", "slots", "entities", "forms", "actions"),
    *("recipe", "pipeline", "policies", "action_endpoint", "tracker_store", "nlg", "rest", "socketio", "slack"),
)
# [Lisbon](city), [Lisbon]{"entity": "city"} and [Lisbon][{"entity": "city"}, {"entity": "port"}]
_RASA_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]*\}\s*\])")


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    examples: tuple[str, ...]
    description: str = ""


def rasa_files(folder: Path) -> list[Path]:
    """Return the YAML files in a folder and below it. For a whole Rasa project, return only its training data."""
    data = folder / "data" if (folder / "data").is_dir() else folder
    return [
        path
        for path in sorted(data.rglob("*"))
        if path.suffix.lower() in _YAML_SUFFIXES and not any(p.startswith(".") for p in path.relative_to(data).parts)
    ]


def holds_routes(path: Path) -> bool:
    """Return whether this is another router's file. A .json file may be a row file instead."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in _YAML_SUFFIXES
    text = read_text(path)
    try:
        return _as_router(orjson.loads(text)) is not None
    except orjson.JSONDecodeError:
        # JSON Lines, unless it is a damaged router's file, for which `read_routes` names the line.
        return text.lstrip().partition("\n")[0].strip() == "{" and any(f'"{key}"' in text for key in _ROUTER_KEYS)


def read_routes(path: Path, in_folder: bool = False) -> list[Route]:
    """Return the intents or routes in a file. A Rasa file may have none, such as one of lookups or stories.

    A file of an unknown kind is an error, unless it was only found `in_folder` and not named by the user.
    """
    text = read_text(path)
    if path.suffix.lower() == ".json":
        content = parse_json(path, text)
    else:
        document = Document.parse(path, text)
        if child(document.root, "nlu"):
            return list(_intents(path, document.mapping()))
        is_router = any(child(document.root, key) for key in _ROUTER_KEYS)
        if not is_router and (document.root is None or any(child(document.root, key) for key in _OTHER_RASA_KEYS)):
            return []
        content = document.content()
    if (router := _as_router(content)) is None:
        if in_folder:
            return []
        raise CatalogError(f"{path} has neither 'nlu' (Rasa) nor 'routes' (semantic-router, RedisVL) at its top")
    if not (routes := list(_routes(path, router))):
        raise CatalogError(f"{path} lists no routes; if a remote index holds them, export them as CSV")
    return routes


def _as_router(content: Any) -> dict[str, Any] | None:
    """Return a file's content as a router, if it is a router, a list of routes or one route."""
    if isinstance(content, dict) and content.keys() & _ROUTER_KEYS:
        return content
    if utterances := _luis_utterances(content):
        return {"routes": [{"name": item.get("intent"), "utterances": [item.get("text")]} for item in utterances]}
    routes = content if isinstance(content, list) else [content]
    is_route = (isinstance(item, dict) and "name" in item and item.keys() & _EXAMPLE_KEYS for item in routes)
    return {"routes": routes} if any(is_route) else None


def _luis_utterances(content: Any) -> list[dict[str, Any]]:
    """Return the utterances of a LUIS or CLU export, each of which names its intent. Other files have none."""
    match content:
        case {"utterances": [{"intent": _}, *_] as items} | {"assets": {"utterances": [{"intent": _}, *_] as items}}:
            return [item for item in items if isinstance(item, dict)]
    return []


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
        texts = [text for key in _EXAMPLE_KEYS for text in _list(path, entry, key)]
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
