"""What the routes share: the gateway's client and intake, a call's `?wait` and key, and a response of JSON."""

import asyncio
from contextlib import suppress
from typing import Any

from fastapi import Request as HttpRequest
from fastapi import Response

from shunter.async_client import AsyncClient
from shunter.errors import InvalidMessage
from shunter.http.intake import Intake
from shunter.http.openapi import MAX_WAIT_SECONDS
from shunter.messages import to_json
from shunter.tracing import TRACEPARENT, checked_traceparent, current_traceparent
from shunter.transport.connection import SOCKET_TIMEOUT


def wait_seconds(http: HttpRequest, default: float = 0) -> float:
    """Return the seconds of `?wait`. A parameter that FastAPI parses would add a quarter to the cost of a request."""
    if not http.scope["query_string"] or "wait" not in http.query_params:
        return default
    with suppress(ValueError):
        if 0 <= (seconds := float(http.query_params["wait"])) <= MAX_WAIT_SECONDS:
            return seconds
    raise InvalidMessage(f"wait: must be a number of seconds from 0 to {MAX_WAIT_SECONDS}")


def idempotency_key(http: HttpRequest) -> str | None:
    """Return the header's value, which may be in quotes. The server decoded it as Latin-1."""
    try:
        return http.headers.get("idempotency-key", "").encode("latin-1").decode().strip('" ') or None
    except UnicodeDecodeError:
        raise InvalidMessage("the Idempotency-Key header is not UTF-8") from None


def caller_traceparent(http: HttpRequest) -> str | None:
    """Return the span that a call's requests continue: FastAPI's own if it traces calls, and else the header's."""
    return current_traceparent() or checked_traceparent(http.headers.get(TRACEPARENT))


def time_limit(wait: float = 0) -> asyncio.Timeout:
    """Return a time limit, so that a Redis that hangs gives a 503 and not a chain of retries."""
    return asyncio.timeout(wait + SOCKET_TIMEOUT)


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = b"[%b]" % b",".join(map(to_json, value)) if isinstance(value, list) else to_json(value)
    return Response(body, status, headers, "application/json")


def client_of(http: HttpRequest) -> AsyncClient:
    client: AsyncClient = http.app.state.client
    return client


def intake_of(http: HttpRequest) -> Intake:
    intake: Intake = http.app.state.intake
    return intake
