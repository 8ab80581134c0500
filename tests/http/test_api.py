import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import jsonschema
import pytest

from shunter.messages import Limits, to_json
from shunter.plans.run import begin
from shunter.serving.private_redis import free_port
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from shunter.transport.wire import read_request, read_result
from tests.plans import samples
from tests.plans.samples import with_plan
from tests.serving.inline import consuming
from tests.workers import Worker, eventually

QUOTE, FLIGHT = "quote air freight to Oslo", "has the plane with our cargo landed in Frankfurt yet?"


@pytest.fixture
def worker(settings, router):
    with consuming(router, settings):
        yield


def stored(redis):
    return [read_request(fields, "") for _, fields in redis.xrange("shunter:requests")]


def test_a_request_is_stored_with_all_its_fields_before_the_202(http, redis):
    fields = {"subject": "Oslo", "conversation": "c1", "budget": {"tokens": 500}, "meta": {"order": 2**70}}
    reply = http.post("/v1/requests", json={"text": "سلام 👋", "repo": None, **fields})
    [request] = stored(redis)
    assert (reply.status_code, reply.json()) == (202, {"id": request.id})
    assert reply.headers["Location"] == f"/v1/decisions/{request.id}"
    assert (request.text, request.subject, request.budget.tokens, request.meta) == (
        "سلام 👋",
        "Oslo",
        500,
        fields["meta"],
    )


def test_a_list_is_stored_in_order_and_whole_or_not_at_all(http, redis):
    refused = http.post("/v1/requests", json=[{"text": "one"}, {"text": " "}])
    assert (refused.status_code, refused.json()["detail"]) == (422, "item 1: text is missing or blank")
    reply = http.post(
        "/v1/requests", json=[{"text": "a"}, {"text": "b", "id": "own"}], headers={"Idempotency-Key": "k"}
    )
    assert reply.json() == [{"id": "k-0"}, {"id": "own"}] == [{"id": request.id} for request in stored(redis)]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b'{"text": "caf\xe9"}', 400, "UTF-8"),
        (b'{"text": "\\ud800"}', 400, "not JSON"),
        (b'{"text": "hi", "meta": NaN}', 400, "not JSON"),
        (b"[" * 5000, 400, "recursion"),
        (b'"hello"', 422, "expected a JSON object"),
        (b"[]", 422, "empty"),
        (b"{}", 422, "text is missing"),
        (b'{"text": 5}', 422, "text must be a string"),
        (b'{"txet": "hi"}', 422, "did you mean 'text'"),
        (b'{"text": "hi", "priority": "asap"}', 422, "priority"),
        (b'{"text": "hi", "budget": {"tokens": -1}}', 422, "budget.tokens"),
        (b'{"text": "hi", "meta": 1e999}', 422, "meta"),
        (b'{"text": "%b"}' % (b"x" * 300_000), 413, "text has 300,000 bytes"),
        (b"[%b{}]" % (b"{}," * 1000), 413, "1,001 requests"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(http, redis, body, status, cause):
    reply = http.post("/v1/requests", content=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
    assert not stored(redis)


@pytest.mark.parametrize("wait", ["soon", "-1", "nan", "inf"])
def test_a_bad_wait_is_refused_before_anything_is_stored(http, redis, wait):
    reply = http.post(f"/v1/requests?wait={wait}", json={"text": "hi"})
    assert (reply.status_code, reply.json()["detail"][:5], stored(redis)) == (422, "wait:", [])


def test_an_oversized_body_is_refused_before_it_is_sent(http):
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/requests HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_full_backlog_refuses_only_what_does_not_fit(start_gateway, redis):
    http = start_gateway(max_backlog=10)
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda text: http.post("/v1/requests", json={"text": text}), "abcdefghijklmnop"))
    assert {reply.json()["id"] for reply in replies if reply.status_code == 202} == {one.id for one in stored(redis)}
    assert [reply.headers["Retry-After"] for reply in replies if reply.status_code == 429] == ["1"] * 6


def test_without_redis_it_is_alive_but_not_ready_and_accepts_nothing(start_gateway):
    http = start_gateway(redis_url=f"redis://:secret@127.0.0.1:{free_port()}")
    reply = http.post("/v1/requests", json={"text": "hi"})
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert "127.0.0.1" not in reply.text
    assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/v1/decisions/a?wait=50")] == [
        200,
        503,
        503,
    ]


def test_wait_gives_the_decision_and_any_gateway_finds_it_again(http, start_gateway, worker):
    key = "shop/7 é?"
    reply = http.post("/v1/requests?wait=30", json={"text": QUOTE}, headers={"Idempotency-Key": key.encode()})
    assert (reply.status_code, reply.json()["id"], reply.json()["scene"]) == (200, key, "quoting")
    assert start_gateway().get(f"/v1/decisions/{quote(key, safe='')}").json() == reply.json()
    assert "no plan" in http.get(f"/v1/plans/{quote(key)}").json()["detail"]


def test_a_repeated_key_is_delivered_once_and_other_content_is_a_conflict(http, worker, redis):
    first, again, other = (
        http.post("/v1/requests?wait=30", json={"text": text}, headers={"Idempotency-Key": '"k"'})
        for text in (QUOTE, QUOTE, FLIGHT)
    )
    eventually(lambda: not redis.xlen("shunter:requests"))
    assert (again.json(), other.status_code, redis.llen("agents.quoting")) == (first.json(), 409, 1)
    assert http.get("/v1/decisions/k").json() == first.json()


def test_a_wait_that_runs_out_still_says_that_the_request_is_stored(http):
    reply = http.post("/v1/requests?wait=0.05", json={"text": QUOTE, "id": "late"})
    assert (reply.status_code, reply.json()) == (202, {"id": "late"})
    assert [http.get(f"/v1/{kind}/late").status_code for kind in ("decisions", "plans")] == [404, 404]


def test_a_dead_letter_or_an_expired_decision_is_named(http, worker, redis):
    lost = {"text": QUOTE, "repo": "nowhere"}
    alone = http.post("/v1/requests?wait=30", json=lost)
    assert (alone.status_code, "unknown repo" in alone.json()["detail"]) == (422, True)
    decided, dead = http.post("/v1/requests?wait=30", json=[{"text": QUOTE}, lost]).json()
    assert (decided["scene"], "unknown repo" in dead["detail"]) == ("quoting", True)
    redis.delete(f"shunter:outcome:{decided['id']}")
    assert http.get(f"/v1/decisions/{decided['id']}").status_code == 410


def test_a_result_reaches_the_results_stream_as_an_agent_on_redis_would_send_it(http, redis):
    result = {"delivery_id": "r:1", "status": "done", "usage": {"tokens": 7}, "files": ["a.py"], "lines": 3}
    assert http.post("/v1/results", json=result | {"status": "finished"}).status_code == 422
    assert http.post("/v1/results", json=result).status_code == 202
    [(_, fields)] = redis.xrange("shunter:results")
    found = read_result(fields)
    assert (found.delivery_id, found.usage.tokens, found.files, found.lines) == ("r:1", 7, ("a.py",), 3)


def test_feedback_is_stored_for_a_decided_request_only(http, worker, redis, bundle):
    BundleRegistry(redis, Keys("shunter")).publish(bundle)
    assert http.post("/v1/feedback", json={"id": "r", "scene": "finance"}).status_code == 404
    http.post("/v1/requests?wait=30", json={"id": "r", "text": QUOTE})
    assert http.post("/v1/feedback", json={"id": "r", "sceen": "finance"}).status_code == 422
    assert http.post("/v1/feedback", json={"id": "r", "scene": "finance"}).status_code == 202
    assert redis.xlen("shunter:results") == 1


def test_a_conversation_can_be_held_and_released(http, worker):
    def scene():
        return http.post("/v1/requests?wait=30", json={"text": FLIGHT, "conversation": "a/b"}).json()["scene"]

    assert http.post("/v1/conversations/a%2Fb/reply", json={"text": "Which invoice?"}).status_code == 202
    assert http.post("/v1/conversations/a%2Fb/hold", json={"scene": "finance", "seconds": -1}).status_code == 422
    http.post("/v1/conversations/a%2Fb/hold", json={"scene": "finance"})
    assert scene() == "finance"
    http.post("/v1/conversations/a%2Fb/release")
    assert scene() == "flight_status"


def test_a_plan_is_listed_and_cancelling_it_wakes_whoever_waits(http, redis, monkeypatch):
    monkeypatch.setattr("shunter.async_client._RECHECK_SECONDS", 3600)
    started = begin(with_plan(samples.decision("asks"), Limits(), samples.catalog()), samples.catalog(), time.time())
    redis.set("shunter:plan:r", to_json(started.run))
    redis.zadd("shunter:plans:due", {"r": time.time() + 600})
    assert [plan["status"] for plan in http.get("/v1/plans").json()] == ["running"]
    assert http.get("/v1/plans/r").json()["status"] == "running"
    assert http.post("/v1/plans/r/approve").status_code == 409
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(http.get, "/v1/plans/r?wait=50")
        eventually(redis.pubsub_channels)
        assert http.post("/v1/plans/r/cancel").json()["status"] == waiting.result().json()["status"] == "cancelled"
    assert http.post("/v1/plans/other/cancel").status_code == 404


def test_a_token_guards_every_route_but_the_probes(start_gateway):
    http = start_gateway(http_token="made-up\n")
    document = http.get("/openapi.json").json()
    for path, methods in document["paths"].items():
        for method in methods:
            assert (http.request(method, path).status_code == 401) == path.startswith("/v1/"), path
    assert (
        http.post("/v1/requests", json={"text": "hi"}, headers={"Authorization": "Bearer made-up"}).status_code == 202
    )
    assert 'shunter_http_requests_total{route="/v1/requests",status="202"}' in http.get("/metrics").text


def test_the_openapi_document_describes_what_is_really_sent(http, worker):
    document = http.get("/openapi.json").json()
    operation = document["paths"]["/v1/requests"]["post"]

    def validate(value, described):
        jsonschema.validate(value, {**described["content"]["application/json"]["schema"], **document})

    for body in ({"text": QUOTE}, [{"text": FLIGHT}]):
        validate(body, operation["requestBody"])
        validate(http.post("/v1/requests", json=body).json(), operation["responses"]["202"])
        validate(http.post("/v1/requests?wait=30", json=body).json(), operation["responses"]["200"])
    with pytest.raises(jsonschema.ValidationError):
        validate({"text": 5}, operation["requestBody"])


def test_the_command_serves_until_sigterm(settings):
    port = free_port()
    with Worker(command=(sys.executable, "-m", "shunter", "http", "--port", str(port))) as gateway:
        gateway.port = port
        gateway.ready()
        assert gateway.stop() == 0
        assert f"http://127.0.0.1:{port}" in gateway.log


def test_the_command_refuses_another_address_without_a_token(cli, settings):
    done = cli("http", "--host", "0.0.0.0")
    assert (done.code, "SHUNTER_HTTP_TOKEN" in done.err) == (2, True)
