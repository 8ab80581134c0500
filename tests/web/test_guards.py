import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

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

        def start(token=None, max_body=100):
            guarded = Guards(app, token, max_body, is_open="/open".__eq__)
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


def start_upload(http, length, sent):
    connection = socket.create_connection(("127.0.0.1", http.base_url.port), timeout=30)
    head = f"POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + b" " * sent)
    return connection


def test_a_body_that_stops_is_refused_and_its_connection_closed(connect, monkeypatch):
    monkeypatch.setattr("shunter.web.uploads.READ_SECONDS", 0.2)
    with start_upload(connect(max_body=10**6), 10**6, 500_000) as stalled:
        assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_a_body_that_trickles_is_cut_off(connect, monkeypatch):
    monkeypatch.setattr("shunter.web.uploads.READ_SECONDS", 0.3)
    with start_upload(connect(), 100, 0) as trickling, pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(99):
            trickling.sendall(b" ")
            time.sleep(0.1)


def test_large_bodies_share_a_bounded_room_and_small_ones_need_none(monkeypatch):
    monkeypatch.setattr("shunter.web.uploads.READ_SECONDS", 1)
    monkeypatch.setattr("shunter.web.uploads.MAX_BUFFERED_BYTES", 0)
    app, arrived, finish = FastAPI(), threading.Event(), threading.Event()

    @app.post("/")
    def hold(body: dict):
        arrived.set()
        return "hold" in body and finish.wait(30)

    large = {"text": "x" * 900_000}
    with serving(Guards(app, None, 10**6), listen("127.0.0.1", 0, None, "")) as url, ThreadPoolExecutor() as pool:
        post = partial(httpx.post, url, timeout=30, trust_env=False)
        first = pool.submit(post, json=large | {"hold": True})
        assert arrived.wait(30)
        refused = post(json=large)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert post(json={}).status_code == 200
        finish.set()
        assert first.result().status_code == post(json=large).status_code == 200
