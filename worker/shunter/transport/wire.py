"""Requests and results as the fields of a stream entry. This is the edge where they are validated."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any, get_args

import pydantic_core

from shunter.errors import InvalidMessage
from shunter.messages import (
    DIMENSIONS,
    Amount,
    Artifact,
    Budget,
    Decision,
    EarlierTurn,
    Limits,
    Priority,
    Request,
    Result,
    ResultStatus,
    TopologyName,
    adapter,
    from_json,
    to_json,
)
from shunter.reading.parts import is_mime
from shunter.settings import check_catalog_name
from shunter.text import is_blank
from shunter.tracing import checked_traceparent

Fields = Mapping[bytes, bytes]

MAX_BYTES = {
    "text": 256 * 1024,
    "meta": 256 * 1024,
    "id": 256,
    "repo": 256,
    "catalog": 64,
    "mail": 32,
    "traceparent": 512,
    "conversation": 256,
    "subject": 4096,
    "priority": 16,
    "topology": 16,
    "max_topology": 16,
    "budget": 1024,
    "wants_answer": 16,
    "earlier_turns": 256 * 1024,
    "delivery_id": 512,
    "status": 16,
    "usage": 1024,
    "artifacts": 8 * 1024 * 1024,
    "detail": 64 * 1024,
    "files": 256 * 1024,
    "lines": 32,
    "steps": 4096,
    "scene": 1024,
    "decision": 4 * 1024 * 1024,
}
# A whole mail, as clients and the gateway take it. Base64 makes about 15 MB of attachments this large.
MAX_MAIL_BYTES = 20 * 1024 * 1024
_MAIL_REFERENCE = re.compile(rb"[0-9a-f]{32}")
_MAX_META_DEPTH = 64
# The optional fields of a request that are plain strings. Each needs a limit in MAX_BYTES.
_STRING_FIELDS = (
    "repo",
    "conversation",
    "subject",
    "priority",
    "topology",
    "max_topology",
    "catalog",
    "mail",
    "traceparent",
)
# Those whose values come from a fixed set. Their letter case does not matter.
_CHOICES: dict[str, tuple[str, ...]] = {
    "priority": get_args(Priority),
    "topology": get_args(TopologyName),
    "max_topology": get_args(TopologyName),
}
# Those that make a request another one. Sending it again with a higher priority does not.
_CONTENT_FIELDS = ("conversation", "subject", "topology", "max_topology", "catalog")
_SORTED_JSON = json.JSONEncoder(sort_keys=True)
# The optional fields of a result that hold JSON, with their types.
_RESULT_JSON: dict[str, Any] = {
    "artifacts": tuple[Artifact, ...],
    "files": tuple[str, ...],
    "lines": Amount,
    "steps": tuple[str, ...],
    "decision": Decision,
}


def read_request(fields: Fields, default_id: str, whole_mail: bool = False) -> Request:
    """Validate the fields of a stream entry as a request. Raises InvalidMessage for a missing, bad or oversized one.

    With `whole_mail`, the text may be a large mail, whose attachments `Submitter` will keep off the stream.
    """
    text = _field(fields, "text", text_limit(fields.get(b"text", b"")) if whole_mail else None) or ""
    strings: dict[str, Any] = {name: _string(fields, name) for name in _STRING_FIELDS}
    if is_blank(text) and is_blank(strings["subject"] or ""):
        raise InvalidMessage("text is missing or blank")
    budget = _field(fields, "budget")
    meta = _field(fields, "meta")
    wants_answer = _field(fields, "wants_answer")
    earlier_turns = _field(fields, "earlier_turns")
    return Request(
        id=_field(fields, "id") or default_id,
        text=text,
        budget=from_json(Limits, budget, "budget") if budget else None,
        meta=_read_meta(meta) if meta else {},
        wants_answer=from_json(bool, wants_answer.lower(), "wants_answer") if wants_answer else False,
        earlier_turns=from_json(tuple[EarlierTurn, ...], earlier_turns, "earlier_turns") if earlier_turns else (),
        **strings,
    )


def text_limit(text: bytes) -> int:
    """Return the most bytes that a producer's text may have. A whole mail may have more than other texts."""
    limit = MAX_BYTES["text"]
    if len(text) > limit and is_mime(text[:limit].decode(errors="replace")):
        return MAX_MAIL_BYTES
    return limit


def is_large_mail(request: Request) -> bool:
    """Return whether a valid request's text is too long for the stream, as only a whole mail can be."""
    return len(request.text.encode()) > MAX_BYTES["text"]


def mail_reference(request_id: str, source: bytes) -> str:
    """Return the name under which a request's mail is kept. A retry of the request gives the same name."""
    return hashlib.blake2b(request_id.encode() + b"\0" + source, digest_size=16).hexdigest()


def as_received(request: Request, whole_mail: bool = False) -> Request:
    """Return the request as a worker would read it. Raises InvalidMessage if a worker would refuse it."""
    return read_request(_request_fields(request), request.id, whole_mail)


def _request_fields(request: Request) -> dict[bytes, bytes]:
    """Return the request as the fields of a stream entry. Its `budget` may also be a plain mapping."""
    for name in _STRING_FIELDS:
        if not isinstance(value := getattr(request, name), str | None):
            raise InvalidMessage(f"{name} must be a string, not {type(value).__name__}")
    try:
        fields = {b"id": request.id.encode(), b"text": request.text.encode()}
        fields |= {name.encode(): value.encode() for name in _STRING_FIELDS if (value := getattr(request, name))}
        for name in ("budget", "wants_answer", "earlier_turns"):
            if value := getattr(request, name):
                fields[name.encode()] = pydantic_core.to_json(value)
        if request.meta not in ({}, None):
            fields[b"meta"] = pydantic_core.to_json(request.meta)
    except (AttributeError, ValueError) as error:
        raise InvalidMessage(f"meta must be JSON, and id, text and the other fields valid strings: {error}") from None
    return fields


def flat_fields(request: Request) -> list[str]:
    """Return the request's field names and values in turn, as XADD takes them."""
    return [item.decode() for pair in _request_fields(request).items() for item in pair]


def content_digest(request: Request) -> str:
    """Return a hash of all but the id, which tells a retry from a different request under the same id."""
    # A large mail has one digest before and after its attachments are taken out.
    text = mail_reference(request.id, request.text.encode()) if is_large_mail(request) else request.mail or request.text
    fields = [text, request.repo, request.budget and astuple(request.budget), request.meta]
    # Only where they are set, so that a digest stored by the first release still matches.
    fields += [{name: value} for name in _CONTENT_FIELDS if (value := getattr(request, name))]
    content = _SORTED_JSON.encode(fields).encode()
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def read_result(fields: Fields) -> Result:
    """Validate the fields of a stream entry as a result. Raises InvalidMessage for a missing, bad or oversized one."""
    delivery_id, status = _field(fields, "delivery_id"), _field(fields, "status")
    if delivery_id is None or status not in get_args(ResultStatus):
        raise InvalidMessage(
            "a result needs a delivery_id, and a status of done, failed, escalate, progress, rework or not_mine"
        )
    values = {
        name: from_json(kind, text, name) for name, kind in _RESULT_JSON.items() if (text := _field(fields, name))
    }
    result = Result(
        delivery_id=delivery_id,
        status=status,  # type: ignore[arg-type]
        usage=_read_usage(_field(fields, "usage") or "{}"),
        detail=_field(fields, "detail"),
        scene=_field(fields, "scene"),
        **values,
    )
    if status == "not_mine" and result.decision and result.decision.delivery_id != delivery_id:
        raise InvalidMessage("decision must be the message that has this delivery_id")
    return result


def result_fields(result: Result) -> dict[Any, Any]:
    """Return a result as the fields of a stream entry. A `detail` or `scene` past its size limit is cut short."""
    fields: dict[Any, Any] = {
        b"delivery_id": result.delivery_id.encode(),
        b"status": result.status.encode(),
        b"usage": to_json(result.usage),
    }
    for name, kind in _RESULT_JSON.items():
        if (value := getattr(result, name)) not in (None, ()):
            fields[name.encode()] = adapter(kind).dump_json(value)
    for name in ("detail", "scene"):
        if text := getattr(result, name):
            fields[name.encode()] = (
                str(text).encode(errors="replace")[: MAX_BYTES[name]].decode(errors="ignore").encode()
            )
    return fields


def _field(fields: Fields, name: str, limit: int | None = None) -> str | None:
    """Return a field as text, or None if it is empty or missing. Raises InvalidMessage past its size limit."""
    value = fields.get(name.encode())
    if not value:
        return None
    limit = limit or MAX_BYTES[name]
    if len(value) > limit:
        raise InvalidMessage(f"{name} has {len(value):,} bytes; the limit is {limit:,}")
    try:
        return value.decode()
    except UnicodeDecodeError as error:
        raise InvalidMessage(f"{name} is not UTF-8 (byte {error.start})") from None


def _string(fields: Fields, name: str) -> str | None:
    if name == "traceparent":
        # A broken trace is no reason to lose a request.
        return checked_traceparent(fields.get(b"traceparent", b"")[: MAX_BYTES[name]].decode(errors="replace"))
    if name == "mail" and not _MAIL_REFERENCE.fullmatch(fields.get(b"mail", b"")):
        # A producer may have a field of its own with this name, which is ignored like any other.
        return None
    value = _field(fields, name)
    if value and name == "catalog":
        return check_catalog_name(value)
    if value is None or name not in _CHOICES:
        return value
    for choice in _CHOICES[name]:
        if choice.casefold() == value.casefold():
            return choice
    raise InvalidMessage(f"{name} is {value!r}; it must be one of: {', '.join(_CHOICES[name])}")


def _read_usage(text: str) -> Budget:
    """Parse a result's usage. Unknown dimensions are ignored, so that they do not invalidate the result."""
    usage = {name: amount for name, amount in from_json(dict, text, "usage").items() if name in DIMENSIONS}
    return from_json(Budget, json.dumps(usage), "usage")


def _read_meta(text: str) -> Any:
    try:
        meta = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidMessage(f"meta is not JSON: {error}") from None
    if text.count("[") + text.count("{") > _MAX_META_DEPTH and _depth(meta) > _MAX_META_DEPTH:
        raise InvalidMessage(f"meta is nested deeper than {_MAX_META_DEPTH} levels")
    try:
        json.dumps(meta, allow_nan=False)
    except ValueError:  # A number such as 1e999 parses as infinity, which would reach the agent as null.
        raise InvalidMessage("meta has a number too large for a 64-bit float; send it as a string") from None
    return meta


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
