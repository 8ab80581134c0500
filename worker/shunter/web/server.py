"""Serving an ASGI application with uvicorn, on loopback unless there is a token."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shunter.errors import ShunterError
from shunter.web.guards import is_loopback

_DEFAULTS: dict[str, Any] = {"access_log": False, "log_config": None, "ws": "none", "timeout_graceful_shutdown": 10}


def listen(host: str, port: int, token: str | None, token_variable: str) -> socket.socket:
    """Return a listening socket. Port 0 takes any free one.

    Raise `ShunterError` if the address cannot be used, or is not loopback and there is no token.
    """
    if token is None and not is_loopback(host):
        raise ShunterError(f"other machines could reach {host}, so it needs a token; set {token_variable} to a secret")
    # asyncio switches off Nagle's algorithm only for sockets whose protocol is named.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise ShunterError(
            f"cannot listen on {host}:{port}: {error.strerror}; choose another address or port"
        ) from None
    return listener


def address(listener: socket.socket) -> str:
    """Return the URL at which a socket listens."""
    host, port, *_ = listener.getsockname()
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, listener: socket.socket, **options: Any) -> None:
    """Serve until SIGINT or SIGTERM. `options` go to `uvicorn.Config`."""
    _server(app, options).run([listener])


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, **options: Any) -> Iterator[str]:
    """Serve from a thread while the block runs, and yield the URL."""
    server = _server(app, options)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    url = address(listener)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


def _server(app: ASGIApp, options: dict[str, Any]) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(_answering_at_shutdown(app), **(_DEFAULTS | options)))


def _answering_at_shutdown(app: ASGIApp) -> ASGIApp:
    """Answer 503 to the calls that uvicorn cancels at the end of its grace. It would answer a plain 500."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def watched_send(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await app(scope, receive, watched_send)
        except asyncio.CancelledError:
            if has_answered or scope["type"] != "http":
                raise
            detail = "the server is shutting down; try again, with the same id"
            await JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})(scope, receive, send)

    return call
