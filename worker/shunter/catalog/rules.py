"""What a catalogue must satisfy beyond the shape of its files."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

import re2

from shunter.catalog.document import Place
from shunter.catalog.labels import OUT_OF_SCOPE, label_key
from shunter.catalog.model import Config, Scene
from shunter.catalog.phrases import suggest
from shunter.catalog.section import Destination
from shunter.messages import Decision

Problems = Iterator[tuple[Place, str]]

_DECISION_FIELDS = [field.name for field in fields(Decision)]


def config_problems(config: Config, forms: dict[str, str]) -> Problems:
    """`forms` holds the form of delivery of each queue met so far."""
    if not config.encoder.strip():
        yield ("encoder",), "encoder is blank; name a sentence-transformers model or a folder"
    yield from _destination_problems(("fallback",), config.fallback, forms)
    for name, destination in config.topologies.items():
        yield from _destination_problems(("topologies", name), destination, forms)


def scene_problems(scene: Scene, config: Config, forms: dict[str, str]) -> Problems:
    if not scene.name.strip():
        yield ("name",), "the scene's name is blank"
    if label_key(scene.name) == OUT_OF_SCOPE:
        yield ("name",), f"a scene may not be named {scene.name!r}: that label means out of scope (see rejects.yaml)"
    if not (scene.examples or scene.patterns or scene.keywords):
        yield ("name",), f"scene {scene.name!r} has no way to match; give it examples, keywords or patterns"
    if scene.repo is not None and scene.repo not in config.repos:
        yield (
            ("repo",),
            f"repo {scene.repo!r} is not under 'repos' in catalog.yaml; {suggest(scene.repo, config.repos)}",
        )
    for key in ("patterns", "keywords", "examples"):
        yield from blank_items(key, getattr(scene, key))
    for index, pattern in enumerate(scene.patterns):
        if cause := _pattern_error(pattern):
            yield ("patterns", index), f"bad pattern: {cause}. Patterns are RE2: no lookaround, no backreferences"
    yield from _destination_problems((), scene, forms)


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


def _destination_problems(place: Place, destination: Destination, forms: dict[str, str]) -> Problems:
    queue, deliver = destination.queue, destination.deliver
    if not queue.strip():
        yield (*place, "queue"), "the queue's name is blank"
    if forms.setdefault(queue, deliver) != deliver:
        yield (*place, "queue"), f"queue {queue!r} takes {deliver} here and {forms[queue]} elsewhere; use one form"
    if deliver == "celery" and not (destination.task or "").strip():
        yield (*place, "deliver"), "'deliver: celery' needs 'task', the name of the agent's Celery task"
    for key in ("task", "kwargs"):
        if deliver != "celery" and getattr(destination, key) is not None:
            yield (*place, key), f"{key!r} has no effect without 'deliver: celery'"
    for argument, field in (destination.kwargs or {}).items():
        if field not in _DECISION_FIELDS:
            yield (*place, "kwargs", argument), f"a decision has no field {field!r}; {suggest(field, _DECISION_FIELDS)}"
