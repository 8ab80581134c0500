"""The gateway's Prometheus metrics, and the middleware that counts each HTTP request."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Apart from the default registry, so that a gateway does not export a worker's metrics as zeros.
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

REQUESTS = Counter("shunter_http_requests", "HTTP requests answered", ["route", "status"], registry=REGISTRY)
SECONDS = Histogram(
    "shunter_http_request_seconds",
    "Time to answer an HTTP request, with any wait that it asked for",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30, 120),
    registry=REGISTRY,
)
WAITING = Gauge("shunter_http_waiting", "Decisions, plans and answers that HTTP requests wait for", registry=REGISTRY)
ANSWERS = Counter("shunter_http_answers", "Waits for an answer, by how they ended", ["result"], registry=REGISTRY)
RESTARTS = Counter("shunter_http_answer_restarts", "Times that an answer began again", registry=REGISTRY)


class Measured:
    """Counts and times each HTTP request by its route's pattern, which is `none` if it reached no route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def measuring(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path_format", "none")
                REQUESTS.labels(route, message["status"]).inc()
                SECONDS.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, measuring)
