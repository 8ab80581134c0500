"""Finding the mistakes in a catalogue's conditions on `meta`: those that test nothing, or can never apply."""

from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from shunter.catalog.labels import OUT_OF_SCOPE
from shunter.catalog.model import Scene
from shunter.catalog.rules import ANY_VALUE, Condition, Rule
from shunter.catalog.validation import Problems
from shunter.catalog.yaml_document import Document, KeyPath, child, is_null
from shunter.text import suggest


def rule_problems(rules: Sequence[Rule], scenes: Sequence[Scene], document: Document) -> Problems:
    """Yield the mistakes in the `rules` of catalog.yaml."""
    yield from _list_problems("rules", rules, document)
    names = [*(scene.name for scene in scenes), OUT_OF_SCOPE]
    for index, rule in enumerate(rules):
        if rule.scene not in names:
            yield ("rules", index, "scene"), f"there is no scene {rule.scene!r}; {suggest(rule.scene, names)}"


def scene_condition_problems(scene: Scene, document: Document) -> Problems:
    """Yield the mistakes in a scene's `when`, `unless` and `queues`."""
    yield from _condition_problems((), scene, document)
    yield from _list_problems("queues", scene.queues, document)


def _list_problems(key: str, rules: Sequence[Condition], document: Document) -> Problems:
    for index, rule in enumerate(rules):
        yield from _condition_problems((key, index), rule, document)
        if not rule.is_conditional:
            yield (key, index), f"this entry of {key!r} has no condition; give it 'when' or 'unless'"
        if any(_covers(earlier, rule) for earlier in rules[:index]):
            yield (
                (key, index),
                f"this entry of {key!r} never applies, since an earlier one takes its requests; move it up",
            )


def _condition_problems(key_path: KeyPath, condition: Condition, document: Document) -> Problems:
    for part, tested in (("when", condition.when), ("unless", condition.unless)):
        node: Any = document.root
        for step in (*key_path, part):
            node = (child(node, step) or (None, None))[1]
        # Elsewhere a key without a value counts as left out. Here that would let every request through.
        blank = [
            *_null_keys(node),
            *(key for key, values in tested.items() if not (values and all(map(str.strip, values)))),
        ]
        for key in blank:
            yield (*key_path, part, key), f"{key!r} has no value to test; list some, or write '{ANY_VALUE}' for any"
    for key, values in condition.when.items():
        if _includes(condition.unless.get(key, ()), values):
            yield (*key_path, "unless", key), f"'unless' excludes every value of {key!r} that 'when' requires"


def _null_keys(node: Any) -> Iterator[str]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        yield from [key.value] if is_null(value) else _null_keys(value)


def _covers(earlier: Condition, later: Condition) -> bool:
    """Return whether `earlier` holds for every request that `later` holds for."""
    wider = all(key in later.when and _includes(values, later.when[key]) for key, values in earlier.when.items())
    return wider and all(_includes(later.unless.get(key, ()), values) for key, values in earlier.unless.items())


def _includes(values: Sequence[str], others: Sequence[str]) -> bool:
    return ANY_VALUE in values or {other.casefold() for other in others} <= {value.casefold() for value in values}
