"""/metrics, and the liveness and readiness checks beside it."""

import threading
from collections.abc import Callable, Mapping
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

from shunter.errors import ShunterError
from shunter.settings import Settings

# A check returns what is wrong, or None if all is well.
Check = Callable[[], str | None]

# Workers that are given no port take the first free one of this many, from the default up.
_PORTS_TRIED = 64


def serve_endpoints(settings: Settings, checks: Mapping[str, Check]) -> ThreadingHTTPServer:
    """Serve /metrics, and each check at its path, on a thread. Raises ShunterError if no port is free."""

    class Handler(MetricsHandler):
        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path in checks:
                trouble = checks[path]()
                self._answer(503 if trouble else 200, trouble or "ok")
            else:
                self._answer(404, f"try /metrics, {', '.join(checks)}")

        def _answer(self, status: int, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    tried = 1 if "metrics_port" in settings.model_fields_set else _PORTS_TRIED
    for port in range(settings.metrics_port, settings.metrics_port + tried):
        try:
            server = ThreadingHTTPServer((settings.metrics_host, port), Handler)
        except OSError as error:
            failure = f"cannot serve metrics on {settings.metrics_host}:{port} ({error.strerror})"
        else:
            threading.Thread(target=server.serve_forever, name="endpoints", daemon=True).start()
            return server
    raise ShunterError(f"{failure}; give each worker its own --metrics-port")
