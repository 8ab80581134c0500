import httpx
import pytest

from shunter.http.app import create_app
from shunter.web.server import listen, serving


@pytest.fixture
def start_gateway(settings, request):
    """Serve the API from a thread, with these settings changed, and return an HTTP client of it."""

    def start(**changes):
        server = serving(create_app(type(settings)(**changes)), listen("127.0.0.1", 0, None, ""))
        url = server.__enter__()
        request.addfinalizer(lambda: server.__exit__(None, None, None))
        http = httpx.Client(base_url=url, timeout=60, trust_env=False)
        request.addfinalizer(http.close)
        return http

    return start


@pytest.fixture
def http(start_gateway):
    return start_gateway()
