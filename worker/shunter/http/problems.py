"""The HTTP status of each error. The body of a refusal is always JSON with a `detail`."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from redis import RedisError
from starlette.requests import ClientDisconnect

from shunter.errors import (
    AnswerFailed,
    BacklogFull,
    DeadLettered,
    InvalidMessage,
    ShunterError,
    UnknownRequest,
    WaitTimeout,
)
from shunter.http.bodies import NotJson, TooLarge
from shunter.http.intake import IdConflict
from shunter.serving.logs import log

# The first that matches applies.
_STATUSES: dict[type[Exception], int] = {
    NotJson: 400,
    ClientDisconnect: 400,
    UnknownRequest: 404,
    IdConflict: 409,
    TooLarge: 413,
    InvalidMessage: 422,
    DeadLettered: 422,
    RequestValidationError: 422,
    BacklogFull: 429,
    AnswerFailed: 502,
    WaitTimeout: 504,
    ShunterError: 409,
    RedisError: 503,
    TimeoutError: 503,
}
_RETRY_AFTER = {"Retry-After": "1"}


def handle_errors(app: FastAPI) -> None:
    """Make the app answer each expected error with its status and cause."""
    for kind in _STATUSES:
        app.add_exception_handler(kind, _refuse)


def explain(error: Exception) -> tuple[int, str]:
    """Return the status of an expected error, and what to tell the caller."""
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    detail = str(error)
    if isinstance(error, RequestValidationError):
        detail = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    elif status == 503:
        # Redis's own message names its address, which is not for callers.
        log(logging.WARNING, "redis_error", error=f"{type(error).__name__}: {error}"[-200:])
        detail = f"Redis is unavailable ({type(error).__name__}); try again, with the same id"
    return status, detail


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    status, detail = explain(error)
    return JSONResponse({"detail": detail}, status, _RETRY_AFTER if status in (429, 503) else None)
