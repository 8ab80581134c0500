"""ASGI middleware that refuses a request with no token, from another site or with too large a body."""

import hmac
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from shunter.web.uploads import UploadLimits


class Guards:
    """Checks each request before `app` sees it. A refusal is JSON with a `detail`.

    Args:
        app: The application to protect.
        token: The bearer token that requests must carry. Without one they must address a loopback name, so that a web
            page cannot reach the server by pointing a name of its own at 127.0.0.1.
        max_body: The most bytes that a body may have.
        is_open: Says whether a path needs no token.
    """

    def __init__(
        self, app: ASGIApp, token: str | None, max_body: int, is_open: Callable[[str], bool] = lambda path: False
    ) -> None:
        self._app = app
        self._limited_app = UploadLimits(app, max_body)
        self._token = token
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif refusal := self._refusal(scope):
            await refusal(scope, receive, send)
        else:
            await self._limited_app(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._token is None:
            if not is_loopback(_host_name(headers.get("host", "localhost"))):
                return _refuse(403, "without a token, this server answers only at localhost or a loopback address")
        elif not self._is_open(scope["path"]):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode("latin-1").strip(), self._token.encode()
            ):
                return _refuse(401, "send the token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers):
            return _refuse(403, "requests from other sites are refused")
        return None


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address. No name is looked up."""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_cross_site(headers: Headers) -> bool:
    """Browsers send `Sec-Fetch-Site` to loopback and HTTPS, and `Origin` with every post. Programs send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _refuse(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
