from contextlib import ExitStack

import httpx
import pytest
from fastapi import FastAPI

from shunter.errors import ShunterError
from shunter.web.guards import Guards
from shunter.web.server import listen, serving


@pytest.fixture
def connect():
    app = FastAPI()

    @app.post("/echo")
    @app.post("/open")
    def echo(body: dict):
        return body

    with ExitStack() as stack:

        def start(token=None):
            guarded = Guards(app, token, max_body=100, is_open="/open".__eq__)
            url = stack.enter_context(serving(guarded, listen("127.0.0.1", 0, token, "TOKEN")))
            return stack.enter_context(httpx.Client(base_url=url, trust_env=False))

        yield start


def status(http, headers, path="/echo"):
    return http.post(path, json={}, headers=headers).status_code


def test_an_address_that_others_can_reach_needs_a_token():
    with pytest.raises(ShunterError, match="set SHUNTER_X"):
        listen("0.0.0.0", 0, None, "SHUNTER_X")


def test_a_port_in_use_is_named():
    with listen("127.0.0.1", 0, None, "") as taken, pytest.raises(ShunterError, match="cannot listen on 127"):
        listen("127.0.0.1", taken.getsockname()[1], None, "")


def test_a_token_is_needed_on_all_but_open_paths(connect):
    http = connect("secret")
    given = ["", "Bearer", "Bearer wrong", "Basic secret", "Bearer é".encode(), "bearer secret"]
    assert [status(http, {"Authorization": one}) for one in given] == [401] * 5 + [200]
    assert status(http, {}, "/open") == 200


def test_without_a_token_other_sites_and_host_names_are_refused(connect):
    http = connect()
    foreign = [{"Host": "shop.invalid"}, {"Host": "[x"}, {"Origin": "http://shop.invalid"}, {"Origin": "null"}]
    assert {status(http, headers) for headers in [*foreign, {"Sec-Fetch-Site": "same-site"}]} == {403}
    own = [{}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}, {"Origin": str(http.base_url)}]
    assert {status(http, headers) for headers in own} == {200}


def test_a_large_body_is_refused_with_or_without_its_length(connect):
    http = connect()
    for content in (b"x" * 101, iter([b"x" * 60] * 2)):
        reply = http.post("/echo", content=content, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()) == (413, {"detail": "the body is larger than 100 bytes"})
