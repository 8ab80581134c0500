"""Gives OpenAI's form to every refusal on its routes, whichever part of the gateway made it."""

from typing import Any

import orjson
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PATHS = ("/v1/chat/", "/v1/models")
_CODES = {
    401: "invalid_api_key",
    404: "model_not_found",
    409: "id_conflict",
    429: "rate_limit_exceeded",
    502: "no_answer",
    504: "timeout",
}
# OpenAI's clients would repeat these, and an agent would then do the work again.
_NOT_TO_REPEAT = (409, 502, 504)


def openai_error(status: int, message: str) -> dict[str, Any]:
    """Return the body of an error."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}}


class OpenAiErrors:
    """ASGI middleware that rewrites a refusal's `detail` as an `error`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal: Message | None = None

        async def rewriting(message: Message) -> None:
            nonlocal refusal
            if message["type"] == "http.response.start" and message["status"] >= 400:
                refusal = message
            elif refusal:
                await _rewritten(refusal, message["body"])(scope, receive, send)
            else:
                await send(message)

        await self._app(scope, receive, rewriting if scope.get("path", "").startswith(_PATHS) else send)


def _rewritten(start: Message, body: bytes) -> JSONResponse:
    status = 400 if start["status"] == 422 else start["status"]
    headers = {name.decode(): value.decode() for name, value in start["headers"] if not name.startswith(b"content-")}
    if status in _NOT_TO_REPEAT:
        headers["x-should-retry"] = "false"
    detail = orjson.loads(body)["detail"] if body.startswith(b"{") else body.decode()
    return JSONResponse(openai_error(status, detail), status, headers)
