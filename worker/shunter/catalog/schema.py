"""Turning a document into a section, with pydantic's complaints put in the terms of the file."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar, get_args, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from shunter.catalog.document import Document, Place
from shunter.catalog.phrases import suggest
from shunter.catalog.section import Section

S = TypeVar("S", bound=Section)

_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
# pydantic's places also name the member of a union that it tried: `literal['calibrated']`, `FixedGate`.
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
    try:
        return kind.model_validate(content)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, and is the better thing to report. Of a union's
        # members, the one that was meant is the one that got furthest.
        error = max(failure.errors(), key=lambda error: (error["type"] in _UNKNOWN_KEY, len(error["loc"])))
        raise document.error(error["loc"], _explain(kind, error)) from None


def _explain(kind: type[Section], error: ErrorDetails) -> str:
    place = error["loc"]
    if error["type"] in _UNKNOWN_KEY:
        return f"unknown key {place[-1]!r}; {suggest(str(place[-1]), _keys(kind, place[:-1]))}"
    key = ".".join(step for step in place if isinstance(step, str) and not _UNION_MEMBER.search(step))
    return f"{key}: {_EXPECTED.get(error['type'], error['msg'])}"


def _keys(kind: Any, place: Place) -> list[str]:
    """The keys that the section at `place` may have."""
    hints = _fields(kind)
    for step in place:
        if step in hints:
            hints = next(filter(None, map(_fields, _within(hints[str(step)]))), {})
    return list(hints)


def _fields(kind: Any) -> dict[str, Any]:
    names = getattr(kind, "model_fields", None) or getattr(kind, "__dataclass_fields__", ())
    return {name: get_type_hints(kind)[name] for name in names}


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _within(argument)
