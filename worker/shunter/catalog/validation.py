"""Validating a catalogue's YAML files, with errors that name the file, the line and the fix."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args, get_type_hints

import re2
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from shunter.catalog.labels import OUT_OF_SCOPE, label_key
from shunter.catalog.model import Config, Scene
from shunter.catalog.section import DELIVERY_KEYS, Destination, Section
from shunter.catalog.yaml_document import Document, KeyPath
from shunter.deliveries.registry import delivery_names, find_delivery, is_delivery
from shunter.personal_data import FINDERS
from shunter.plugins import plugin_names
from shunter.text import suggest

S = TypeVar("S", bound=Section)

_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
# pydantic's error locations also name the member of a union that it tried: `literal['calibrated']`, `FixedGate`.
_UNION_MEMBER = re.compile(r"\[|^[A-Z][a-z]+[A-Z]")
_EXPECTED = {
    "tuple_type": "expected a list, such as [one, two]",
    "dict_type": "expected keys and values, such as {key: value}",
    "model_type": "expected keys and values, such as {key: value}",
    "string_type": "expected text; put it in quotes if it holds ': ' or starts with a bracket",
    "float_parsing": "expected a plain number, such as 0.05 for 5%",
    "missing": "is missing",
}


def validate(kind: type[S], content: dict[str, Any], document: Document) -> S:
    """Return `content` as a `kind`. Raise `CatalogError` with the document's line if it is not valid."""
    try:
        return kind.model_validate(content)
    except ValidationError as failure:
        # A misspelt key gives two errors, unknown and missing, and the first is the useful one. Among the errors
        # for a union's members, the deepest belongs to the member that the user meant.
        error = max(failure.errors(), key=lambda error: (error["type"] in _UNKNOWN_KEY, len(error["loc"])))
        raise document.error(error["loc"], _explain(kind, error)) from None


def _explain(kind: type[Section], error: ErrorDetails) -> str:
    key_path = error["loc"]
    if error["type"] in _UNKNOWN_KEY:
        return f"unknown key {key_path[-1]!r}; {suggest(str(key_path[-1]), _keys(kind, key_path[:-1]))}"
    key = ".".join(step for step in key_path if isinstance(step, str) and not _UNION_MEMBER.search(step))
    return f"{key}: {_EXPECTED.get(error['type'], error['msg'])}"


def _keys(kind: Any, key_path: KeyPath) -> list[str]:
    """Return the keys that the section at `key_path` may have."""
    hints = _fields(kind)
    for step in key_path:
        if step in hints:
            hints = next(filter(None, map(_fields, _nested_types(hints[str(step)]))), {})
    return list(hints)


def _fields(kind: Any) -> dict[str, Any]:
    names = getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", ())
    return {name: get_type_hints(kind)[name] for name in names}


def _nested_types(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _nested_types(argument)


Problems = Iterator[tuple[KeyPath, str]]


def config_problems(config: Config, deliveries: dict[str, str]) -> Problems:
    """Yield the mistakes in catalog.yaml. `deliveries` records the `deliver` value of each queue seen so far."""
    if not config.encoder.strip():
        yield ("encoder",), "encoder is blank; name a sentence-transformers model or a folder"
    for index, layer in enumerate(config.layers):
        if layer.name not in (installed := plugin_names("shunter.layers")):
            yield (
                ("layers", index),
                f"no installed package has the layer {layer.name!r}; {suggest(layer.name, installed)}",
            )
    for index, redaction in enumerate(config.redact):
        if redaction.pattern is None and redaction.name not in FINDERS:
            problem = f"redact has no built-in kind {redaction.name!r}; {suggest(redaction.name, FINDERS)}"
            yield ("redact", index), f"{problem} (write your own as {{name: NAME, pattern: PATTERN}})"
        elif redaction.pattern is not None and not redaction.pattern.strip():
            yield ("redact", index), "redact has a blank pattern"
        elif cause := redaction.pattern and _pattern_error(redaction.pattern):
            yield ("redact", index), f"bad pattern: {cause}. Patterns are RE2: no lookaround, no backreferences"
    yield from _destination_problems(("fallback",), config.fallback, deliveries)
    for name, destination in config.topologies.items():
        yield from _destination_problems(("topologies", name), destination, deliveries)


def scene_problems(scene: Scene, config: Config, deliveries: dict[str, str]) -> Problems:
    """Yield the mistakes in a scene. `deliveries` records the `deliver` value of each queue seen so far."""
    if not scene.name.strip():
        yield ("name",), "the scene's name is blank"
    if label_key(scene.name) == OUT_OF_SCOPE:
        yield ("name",), f"a scene may not be named {scene.name!r}: that label means out of scope (see rejects.yaml)"
    if not (scene.matches_text(config.rules) or scene.matches_meta(config.rules)):
        ways = "a description, examples, keywords, patterns or `when`"
        yield ("name",), f"scene {scene.name!r} has no way to match; give it {ways}"
    if scene.repo is not None and scene.repo not in config.repos:
        yield (
            ("repo",),
            f"repo {scene.repo!r} is not under 'repos' in catalog.yaml; {suggest(scene.repo, config.repos)}",
        )
    for key in ("patterns", "keywords", "examples", "generated"):
        yield from blank_items(key, getattr(scene, key))
    for index, pattern in enumerate(scene.patterns):
        if cause := _pattern_error(pattern):
            yield ("patterns", index), f"bad pattern: {cause}. Patterns are RE2: no lookaround, no backreferences"
    yield from _destination_problems((), scene, deliveries)
    for index, rule in enumerate(scene.queues):
        yield from _destination_problems(("queues", index), rule, deliveries)


def blank_items(key: str, items: Sequence[str]) -> Problems:
    for index, item in enumerate(items):
        if not item.strip():
            yield (key, index), f"{key} has a blank item; remove it, or put it in quotes if it starts with #"


def _pattern_error(pattern: str) -> str | None:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        return str(error.args[0].decode(errors="replace"))
    return None


def _destination_problems(key_path: KeyPath, destination: Destination, deliveries: dict[str, str]) -> Problems:
    queue, deliver = destination.queue, destination.deliver
    if not queue.strip():
        yield (*key_path, "queue"), "the queue's name is blank"
    if deliveries.setdefault(queue, deliver) != deliver:
        yield (
            (*key_path, "queue"),
            f"queue {queue!r} takes {deliver} here and {deliveries[queue]} elsewhere; use one form",
        )
    if not is_delivery(deliver):
        names = delivery_names()
        yield (*key_path, "deliver"), f"no installed package has the delivery {deliver!r}; {suggest(deliver, names)}"
        return
    delivery = find_delivery(deliver)
    for key in DELIVERY_KEYS:
        if key not in delivery.keys and getattr(destination, key) is not None:
            users = " or ".join(f"'deliver: {name}'" for name in delivery_names() if key in find_delivery(name).keys)
            yield (*key_path, key), f"{key!r} has no effect without {users}"
    for path, problem in delivery.problems(destination):
        yield (*key_path, *path), problem
