"""Describing the routes in the OpenAPI document. They read their input raw, so FastAPI cannot infer it."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from fastapi import FastAPI
from pydantic import TypeAdapter

from shunter.messages import adapter

MAX_WAIT_SECONDS = 600
WAIT = {
    "name": "wait",
    "in": "query",
    "description": "The most seconds to wait for the outcome.",
    "schema": {"type": "number", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "default": 0},
}
IDEMPOTENCY_KEY = {"name": "Idempotency-Key", "in": "header", "description": "The id.", "schema": {"type": "string"}}

_REFERENCE = "#/components/schemas/{model}"
_REFUSAL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_described: list[Any] = []


def describe(
    body: Any = None, answers: Mapping[int, tuple[str, Any]] | None = None, parameters: Sequence[object] = ()
) -> dict[str, Any]:
    """Return the options of a route that takes the type `body` and gives, by status, a description and a type."""
    responses = {status: {"description": text, **_json(kind)} for status, (text, kind) in (answers or {}).items()}
    refusal = {"content": {"application/json": {"schema": _REFUSAL}}}
    return {
        "status_code": min(responses),
        "responses": {
            **responses,
            "4XX": {"description": "Refused; `detail` names the cause. 429 means a full backlog.", **refusal},
            503: {"description": "Redis is unavailable.", **refusal},
        },
        "openapi_extra": {"parameters": list(parameters)}
        | ({"requestBody": {"required": type(None) not in get_args(body), **_json(body)}} if body else {}),
    }


def complete_document(app: FastAPI, has_token: bool) -> None:
    """Add the schemas that `describe` refers to, and the bearer token, to the app's OpenAPI document."""
    document = app.openapi()
    inputs: Any = [(index, "validation", adapter(kind)) for index, kind in enumerate(_described)]
    schemas = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE)[1]["$defs"]
    # A request without an id is given one.
    schemas["Request"]["required"].remove("id")
    document["components"] = {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    if has_token:
        document["security"] = [{"token": []}]


def _json(kind: Any) -> dict[str, Any]:
    # Inside a list, a dataclass is a reference to its schema rather than a copy of it.
    listed = adapter(list[kind]).json_schema(ref_template=_REFERENCE)
    _described.append(list[kind])
    return {"content": {"application/json": {"schema": listed["items"]}}}
