"""Writing any dataclass as JSON, and reading it back with validation."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from shunter.errors import InvalidMessage

T = TypeVar("T")
adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object) -> bytes:
    """Serialise any dataclass. Unlike orjson, pydantic keeps integers past 64 bits, which `meta` may hold."""
    return adapter(type(value)).dump_json(value)


def from_json(kind: type[T], data: bytes | str, what: str = "message") -> T:
    """Parse and validate JSON as `kind`. Raises InvalidMessage, naming the bad field as part of `what`."""
    try:
        value: T = adapter(kind).validate_json(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join([what, *map(str, first["loc"])])
        raise InvalidMessage(f"{place}: {first['msg']}") from None
    return value
