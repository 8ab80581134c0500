"""Conditions on a request's `meta`, and the rules in a catalogue that are made of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from shunter.catalog.section import Destination, Section, omitted_when_unset

# The value that any value of a key matches.
ANY_VALUE = "*"
# YAML's spellings of the two JSON booleans.
_BOOLEANS = {True: ("true", "yes"), False: ("false", "no")}


def _flattened(given: Any) -> Any:
    """Give nested keys as dotted ones, and a single value as a list of one."""
    if not isinstance(given, dict):
        return given
    flat: dict[str, Any] = {}
    for key, value in given.items():
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{inner}": values for inner, values in _flattened(value).items()}
        else:
            flat[key] = [value] if isinstance(value, str) else value
    return flat


# The values that each key may have.
MetaValues = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_flattened)]


class Condition(Section):
    """Holds if every key of `when` has one of its listed values, and no key of `unless` has."""

    when: MetaValues = omitted_when_unset({})
    unless: MetaValues = omitted_when_unset({})

    @property
    def is_conditional(self) -> bool:
        return bool(self.when or self.unless)

    def holds(self, meta: Any) -> bool:
        required = all(_matches(meta, key, values) for key, values in self.when.items())
        return required and not any(_matches(meta, key, values) for key, values in self.unless.items())

    def condition_text(self) -> str:
        """Return the condition as it is written in YAML, such as `when: {tier: [gold, vip]}`."""
        parts = {"when": self.when, "unless": self.unless}
        return ", ".join(f"{name}: {_as_yaml(values)}" for name, values in parts.items() if values)


class Rule(Condition):
    """An entry of `rules` in catalog.yaml: requests that meet the condition go to `scene`, whatever their text."""

    scene: str
    name: str = ""


class QueueRule(Destination, Condition):
    """An entry of a scene's `queues`: where its requests go if they meet the condition."""

    name: str = ""


def tested_values(meta: Any, keys: Iterable[str]) -> dict[str, Any]:
    """Return the values in `meta` that conditions on these keys would test."""
    values = {key: _value_at(meta, key.casefold()) for key in sorted(keys)}
    return {key: value for key, value in values.items() if value is not None}


def _as_yaml(values: Mapping[str, tuple[str, ...]]) -> str:
    listed = {key: choices[0] if len(choices) == 1 else f"[{', '.join(choices)}]" for key, choices in values.items()}
    return "{" + ", ".join(f"{key}: {choices}" for key, choices in listed.items()) + "}"


def _matches(meta: Any, key: str, wanted: tuple[str, ...]) -> bool:
    found = set(_spellings(_value_at(meta, key.casefold())))
    return any(value.casefold() in found or (value == ANY_VALUE and found) for value in wanted)


def _value_at(meta: Any, key: str) -> Any:
    """Return the value of a key in any letter case. `customer.tier` may be one key or a path."""
    if not isinstance(meta, dict):
        return None
    for name, value in meta.items():
        folded = str(name).casefold()
        if folded == key:
            return value
        if key.startswith(f"{folded}.") and (inner := _value_at(value, key[len(folded) + 1 :])) is not None:
            return inner
    return None


def _spellings(value: Any) -> Iterator[str]:
    """Yield the texts with which a catalogue may name a JSON value or, for a list, any of its items."""
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, bool):
            yield from _BOOLEANS[item]
        elif item is not None and (text := str(item).strip().casefold()):
            yield text
            if isinstance(item, float) and item.is_integer():
                yield str(int(item))
