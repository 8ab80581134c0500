"""The gateway: the API's routes with health checks and metrics, behind the guards, and the call that serves them."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from shunter.async_client import AsyncClient
from shunter.http import answers, chat, routes
from shunter.http.bodies import MAX_BODY_BYTES
from shunter.http.chat_errors import OpenAiErrors
from shunter.http.intake import Intake
from shunter.http.metrics import REGISTRY, Measured
from shunter.http.openapi import complete_document
from shunter.http.problems import handle_errors
from shunter.serving.logs import configure_logs, log
from shunter.settings import Settings
from shunter.transport.chat_histories import ChatHistories
from shunter.transport.connection import connect
from shunter.web.guards import Guards
from shunter.web.server import address, listen, serve

# These say nothing about any request, and probes and scrapers often cannot send a token.
_OPEN_PATHS = frozenset({"/healthz", "/readyz", "/metrics", "/openapi.json"})
_READY_SECONDS = 1
# Longer than the minute for which load balancers commonly keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 75


def create_app(settings: Settings) -> ASGIApp:
    """Return the gateway as an ASGI application. It does not connect to Redis until it is asked something."""
    # This client never submits, so it remembers no request, and every gateway gives the same answers.
    client, intake = AsyncClient(settings.redis_url, prefix=settings.prefix), Intake(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with client:
            yield

    # FastAPI's own documentation pages would load scripts from another site.
    app = FastAPI(title="Shunter", version=version("shunter"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.settings = settings
    app.state.client = client
    app.state.intake = intake
    app.state.chat_histories = ChatHistories(connect(settings), settings)
    for module in (routes, answers, chat):
        app.router.routes.extend(module.router.routes)
    handle_errors(app)

    @app.get("/healthz", response_class=PlainTextResponse)
    async def healthz() -> str:
        """Answer 200 while the gateway runs."""
        return "ok\n"

    @app.get("/readyz", response_class=PlainTextResponse)
    async def readyz() -> str:
        """Answer 200 if Redis answers, and otherwise 503."""
        async with asyncio.timeout(_READY_SECONDS):
            await intake.ping()
        return "ok\n"

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Give the gateway's metrics, for Prometheus."""
        return Response(generate_latest(REGISTRY), media_type=CONTENT_TYPE_LATEST)

    complete_document(app, has_token=_token(settings) is not None)
    return Measured(OpenAiErrors(Guards(app, _token(settings), MAX_BODY_BYTES, _OPEN_PATHS.__contains__)))


def serve_gateway(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Raises ShunterError for an address that is taken, or needs a token."""
    listener = listen(settings.http_host, settings.http_port, _token(settings), "SHUNTER_HTTP_TOKEN")
    configure_logs(settings.log_level)
    app = create_app(settings)
    log(logging.INFO, "gateway_listening", url=address(listener))
    # uvicorn raises the signal again once it has shut down, which would make the exit status a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    serve(app, listener, timeout_keep_alive=_KEEP_ALIVE_SECONDS, proxy_headers=False)


def _token(settings: Settings) -> str | None:
    return (settings.http_token.get_secret_value().strip() or None) if settings.http_token else None
