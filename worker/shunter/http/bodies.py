"""Reading the JSON bodies of the HTTP API into messages. The limits are those of the Redis streams."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints
from uuid import uuid4

import pydantic_core

from shunter.errors import InvalidMessage
from shunter.messages import Request, Result, from_json
from shunter.text import printable, suggest
from shunter.transport.wire import MAX_BYTES, MAX_MAIL_BYTES, Fields, read_request, read_result, text_limit

T = TypeVar("T")

# A whole mail, with room for the escapes of its line ends and for the other fields.
MAX_BODY_BYTES = MAX_MAIL_BYTES + 2 * 2**20
# Checking this many takes the event loop a few tens of milliseconds.
MAX_REQUESTS = 1000


class TooLarge(InvalidMessage):
    """A field or a list is past its limit."""


class NotJson(InvalidMessage):
    """The body cannot be parsed."""


@dataclass(frozen=True, slots=True)
class Submission:
    """The requests of one body, whether it was a list, and those requests whose id the caller chose."""

    requests: list[Request]
    is_list: bool
    named: list[Request]


def read_submission(
    body: bytes, idempotency_key: str | None, traceparent: str | None, wants_answer: bool = False
) -> Submission:
    """Return the request or requests in a body. The items of a list get the key with `-0`, `-1` and so on after it.

    `traceparent` goes to those that have none of their own.
    """
    content = _parse(body)
    if wants_answer and isinstance(content, dict):
        content["wants_answer"] = True
    if not isinstance(content, list):
        requests = [_request(content, idempotency_key)]
    elif not content:
        raise InvalidMessage("the list is empty")
    elif len(content) > MAX_REQUESTS:
        raise TooLarge(f"the list has {len(content):,} requests; the limit is {MAX_REQUESTS:,}")
    else:
        requests = [_listed_request(item, index, idempotency_key) for index, item in enumerate(content)]
    if traceparent:
        requests = [replace(request, traceparent=request.traceparent or traceparent) for request in requests]
    items = content if isinstance(content, list) else [content]
    named = [request for request, item in zip(requests, items, strict=True) if idempotency_key or item.get("id")]
    return Submission(requests, isinstance(content, list), named)


def read_result_body(body: bytes) -> Result:
    """Return the result that an agent posted."""
    return read_result(_stream_fields(_parse(body), Result))


def read_body(kind: type[T], body: bytes) -> T:
    """Return a body as the dataclass `kind`. An empty body counts as an empty object."""
    _check_names(content := _parse(body or b"{}"), kind)
    return from_json(kind, pydantic_core.to_json(content), "body")


def _parse(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise NotJson(f"the body is not JSON in UTF-8: {error}") from None


def _listed_request(content: Any, index: int, key: str | None) -> Request:
    try:
        has_id = isinstance(content, dict) and content.get("id")
        return _request(content, f"{key}-{index}" if key and not has_id else None)
    except InvalidMessage as error:
        raise type(error)(f"item {index}: {error}") from None


def _request(content: Any, key: str | None) -> Request:
    """Return a request, with a random id if neither it nor the key gives one."""
    if key and isinstance(content, dict):
        if content.get("id") not in (None, "", key):
            raise InvalidMessage("id and the Idempotency-Key header differ; give only one of them")
        content = content | {"id": key}
    return read_request(_stream_fields(content, Request), uuid4().hex, whole_mail=True)


def _stream_fields(content: Any, kind: type) -> Fields:
    """Return an object's fields as a stream entry holds them: strings as they are, and the rest as JSON."""
    _check_names(content, kind)
    encoded = {}
    for name, value in content.items():
        if value is None:
            continue
        is_string, limit = _string_fields(kind)[name], MAX_BYTES.get(name, MAX_BODY_BYTES)
        if is_string and not isinstance(value, str):
            raise InvalidMessage(f"{name} must be a string")
        data = encoded[name.encode()] = value.encode() if is_string else pydantic_core.to_json(value)
        if name == "text":
            limit = text_limit(data)
        if len(data) > limit:
            raise TooLarge(f"{name} has {len(data):,} bytes; the limit is {limit:,}")
    return encoded


def _check_names(content: Any, kind: type) -> None:
    known = _string_fields(kind)
    if not isinstance(content, dict):
        raise InvalidMessage(f"expected a JSON object with the fields {', '.join(known)}")
    for name in content:
        if name not in known:
            raise InvalidMessage(f"unknown field {printable(name[:60])!r}; {suggest(name[:60], known)}")


@cache
def _string_fields(kind: type) -> Mapping[str, bool]:
    """Return, for each field of a dataclass, whether it holds a string."""

    def is_string(hint: Any) -> bool:
        options = get_args(hint)
        return hint is str or isinstance(hint, str) or (... not in options and any(map(is_string, options)))

    hints = get_type_hints(kind)
    return {field.name: is_string(hints[field.name]) for field in fields(kind)}
