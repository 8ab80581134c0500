"""A request's origin: hashes of its id, its conversation and the values in its `meta`.

Samples and learned rows outlive their decision. They keep its origin, by which `shunter forget` still finds them.
"""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

from shunter.errors import InvalidMessage
from shunter.text import quoted

Origin = tuple[str, ...]

# The origin of an example that an agent's card gave. The example goes when the card no longer has it.
CARD_ORIGIN: Origin = ("1card",)

# This bounds what a large `meta` adds to each sample at about 1.6 kB. The least nested values come first.
MAX_META_VALUES = 100
# A dotted key is cut to this length. Every value under a key repeats it, so a long one would multiply the memory.
_MAX_KEY = 256


def origin_of(id: str | None = None, conversation: str | None = None, meta: Any = None) -> Origin:
    """Return the hashes of those parts of a request that are given."""
    named = [_hash(kind, value) for kind, value in (("id", id), ("conversation", conversation)) if value]
    values = (meta_hash(key, value) for key, value in islice(meta_values(meta), MAX_META_VALUES)) if meta else ()
    return (*named, *values)


def meta_hash(key: str, value: object) -> str:
    """Return the hash of one value of `meta`. As in rules, letter case does not matter, and 42 equals "42"."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return _hash("meta", f"{key[:_MAX_KEY].strip()}\0{str(whole).strip()}".casefold())


def meta_hashes(conditions: Iterable[str]) -> Origin:
    """Return the hashes that conditions name. Each is `KEY=VALUE` or a JSON object. Raises InvalidMessage."""
    return tuple(meta_hash(key, value) for condition in conditions for key, value in _parse_condition(condition))


def meta_values(meta: Any) -> Iterator[tuple[str, object]]:
    """Yield each key with its value. A nested key is dotted, and each item of a list counts as its key's value."""
    waiting = deque([("", meta)])
    while waiting:
        key, value = waiting.popleft()
        if isinstance(value, dict):
            start = f"{key}." if key else ""
            waiting.extend((f"{start}{name}"[:_MAX_KEY], inner) for name, inner in value.items())
        elif isinstance(value, list | tuple):
            waiting.extend((key, item) for item in value)
        elif value is not None:
            yield key, value


def joined(*origins: Origin) -> Origin:
    """Return the origin of a text that several requests had."""
    return tuple(dict.fromkeys(part for origin in origins for part in origin))


def _parse_condition(condition: str) -> list[tuple[str, object]]:
    key, _, value = condition.partition("=")
    pairs: list[tuple[str, object]] = [(key, value)]
    if condition.lstrip().startswith("{"):
        try:
            pairs = list(meta_values(json.loads(condition)))
        except (ValueError, RecursionError):
            pairs = []
    if not pairs or not all(key.strip() and str(value).strip() for key, value in pairs):
        raise InvalidMessage(f"--meta {quoted(condition)} is neither KEY=VALUE, such as customer=42, nor a JSON object")
    return pairs


def _hash(kind: str, value: str) -> str:
    # The first character is the version of the format.
    return "1" + blake2b(f"{kind}\0{value}".encode(errors="replace"), digest_size=6).hexdigest()
