"""The review page's web application: the static files, the API of each tab, and the checks around them."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from redis import RedisError

from shunter.catalog.model import Row
from shunter.errors import ShunterError
from shunter.review import api, health_routes, plan_routes, proposal_routes, traffic_routes, try_routes
from shunter.review.deployment import Deployment
from shunter.review.labelling.session import DoubtfulName
from shunter.review.labelling.workspace import open_workspace
from shunter.review.proposals import Proposals
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.web.guards import Guards
from shunter.web.server import listen, serving

# Room for the longest request that a worker accepts, escaped as JSON.
_MAX_BODY = 2 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@contextmanager
def review_page(
    folder: Path, settings: Settings, rows: Sequence[Row] | None = None, host: str = "127.0.0.1", port: int = 0
) -> Iterator[str]:
    """Serve the page for the catalogue in `folder` while the block runs, and yield its URL.

    It offers `rows` for labelling or, without any, the live traffic. Raise `ShunterError` if `host` is not loopback
    and there is no token.
    """
    token = settings.review_token.get_secret_value() if settings.review_token else None
    with (
        listen(host, port, token, "SHUNTER_REVIEW_TOKEN") as listener,
        open_workspace(folder, settings, rows) as workspace,
        connect(settings, retries=1) as redis,
    ):
        # FastAPI's own documentation pages load scripts from other sites.
        app = FastAPI(openapi_url=None)
        deployment = Deployment(redis, settings)
        # To add a tab, include its routes here, and list its module in static/app.js.
        for router in (
            api.labelling_routes(workspace),
            api.router_routes(workspace),
            health_routes.routes(deployment, workspace),
            traffic_routes.routes(deployment, workspace.audit),
            proposal_routes.routes(Proposals(folder, settings, redis), workspace),
            plan_routes.routes(deployment),
            try_routes.routes(deployment, workspace),
        ):
            app.include_router(router, prefix="/api")
        app.get("/api/page")(lambda: {"live": rows is None, "catalog": settings.catalog_name})
        app.mount("/", StaticFiles(packages=[(__package__, "static")], html=True))
        app.middleware("http")(_add_headers)
        for kind in (ShunterError, RedisError, OSError, RequestValidationError):
            app.add_exception_handler(kind, _explain)
        # The static files hold no data, and a browser cannot send the token when it opens a page.
        with serving(Guards(app, token, _MAX_BODY, is_open=lambda path: not path.startswith("/api/")), listener) as url:
            yield url


async def _add_headers(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await handle(request)
    response.headers.update(_HEADERS)
    return response


def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)
    if isinstance(error, RedisError):
        return JSONResponse({"detail": f"Redis cannot be used: {error}"}, 503)
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, DoubtfulName) else 400)
