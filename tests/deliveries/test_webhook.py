import base64
import hashlib
import hmac
import time

import pytest

from shunter import Client
from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import create_catalog
from shunter.errors import CatalogError
from shunter.transport.wire import read_result
from tests.deliveries.catalogs import delivering
from tests.deliveries.endpoint import SECRET, Endpoint, Reply
from tests.serving.inline import QUOTE, dead_letters, drain
from tests.serving.relaying import await_empty_outbox, relaying


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def send(bundle, endpoint, settings, redis):
    def send(request_id="r-1", keys=None, **changes):
        router = delivering(bundle, quoting={"deliver": "http", "url": endpoint.url, **(keys or {})})
        Client().submit(QUOTE, id=request_id, meta={"url": "/elsewhere", "name": "Zoë"})
        drain(router, settings)
        with relaying(router, settings, **changes):
            await_empty_outbox(redis)

    return send


def test_a_call_is_signed_as_the_specification_says(send, endpoint):
    send()
    [call] = endpoint.calls
    signed = f"r-1.{call.headers['webhook-timestamp']}.".encode() + call.body
    digest = hmac.digest(base64.b64decode(SECRET.removeprefix("whsec_")), signed, hashlib.sha256)
    assert call.headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    assert (call.path, call.headers["webhook-id"], call.headers["content-type"]) == (
        "/agent",
        "r-1",
        "application/json",
    )
    assert (call.decision["scene"], call.decision["meta"]["name"]) == ("quoting", "Zoë")


def test_an_id_stays_text_in_its_header(send, endpoint):
    send("é 1.2\r\nx: 100%")
    assert endpoint.calls[0].headers["webhook-id"] == "%C3%A9%201%2E2%0D%0Ax:%20100%25"


def test_a_scene_may_name_its_own_variable_and_that_may_hold_two_secrets(send, endpoint, monkeypatch):
    monkeypatch.delenv("SHUNTER_WEBHOOK_SECRET")
    monkeypatch.setenv("QUOTING_SECRET", f"whsec_{'A' * 32} {SECRET}")
    send(keys={"secret_env": "QUOTING_SECRET"})
    assert len(endpoint.calls[0].headers["webhook-signature"].split()) == 2


@pytest.mark.parametrize(
    ("secret", "error"),
    [("", "is not set"), ("whsec_a", "must be whsec_"), (f"{SECRET} whsec_c2VjcmV0", "must be whsec_")],
)
def test_nothing_is_sent_without_a_usable_secret(send, endpoint, redis, monkeypatch, secret, error):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", secret)
    send(delivery_attempts=2)
    [letter] = dead_letters(redis)
    assert (endpoint.calls, f"SHUNTER_WEBHOOK_SECRET {error}" in letter.error) == ([], True)


def test_failures_are_retried_with_the_same_id_and_no_sooner_than_retry_after(send, endpoint, redis):
    replies = iter(
        [Reply(500), Reply(None), Reply(404), Reply(401), Reply(429, headers={"Retry-After": 1}), Reply(200, "ok")]
    )
    endpoint.script = lambda call: next(replies)
    send()
    assert [call.headers["webhook-id"] for call in endpoint.calls] == ["r-1"] * 6
    assert endpoint.calls[-1].time - endpoint.calls[-2].time >= 0.99
    assert dead_letters(redis) == []


@pytest.mark.parametrize(
    ("keys", "status", "calls"),
    [
        ({"retries": 0}, 500, 1),
        ({"retries": 1}, None, 2),
        ({"retries": 0}, 429, 4),
        ({"retries": 2, "reports": True}, 500, 1),
    ],
)
def test_a_scenes_retries_limit_the_calls_that_its_agent_may_have_worked_on(send, endpoint, keys, status, calls):
    endpoint.script = lambda call: Reply(status)
    send(keys=keys, delivery_attempts=4)
    assert len(endpoint.calls) == calls


@pytest.mark.parametrize("stall", [0, 4])
def test_a_2xx_whose_body_breaks_off_or_stalls_counts_as_accepted(send, endpoint, redis, stall):
    endpoint.script = lambda call: Reply(200, "half", {"content-length": 100}, stall)
    send(delivery_timeout=2, delivery_attempts=2)
    assert (len(endpoint.calls), dead_letters(redis)) == (1, [])


@pytest.mark.parametrize(
    ("reply", "calls", "error"),
    [
        (Reply(307, headers={"Location": "/elsewhere"}), 3, "redirects are not followed"),
        (Reply(410, QUOTE), 1, "agents.quoting: the endpoint answered 410 Gone"),
        (Reply(503), 3, "503 Service Unavailable (attempt 3)"),
    ],
)
def test_what_cannot_be_sent_becomes_a_dead_letter(send, endpoint, redis, reply, calls, error):
    endpoint.script = lambda call: reply
    send(delivery_attempts=3)
    [letter] = dead_letters(redis)
    assert (letter.cause, letter.entry.request_id, error in letter.error) == ("undeliverable", "r-1", True)
    assert [call.path for call in endpoint.calls] == ["/agent"] * calls
    assert QUOTE not in letter.error


@pytest.mark.parametrize(
    ("reply", "results"),
    [
        (Reply(200, {"status": "done", "usage": {"calls": 2}, "delivery_id": "another"}), [("done", 2)]),
        (Reply(200, {"status": "done", "usage": {"calls": 2}, "artifacts": [{"kind": "patch"}]}), [("failed", 2)]),
        (Reply(200, {"status": "done", "usage": "many"}), [("failed", 0)]),
        (Reply(202), []),
        (Reply(200, {"status": "queued"}), []),
        (Reply(410), [("failed", 0)]),
    ],
)
def test_the_response_can_be_the_steps_result(send, endpoint, redis, reply, results):
    endpoint.script = lambda call: reply
    send(keys={"reports": True})
    reported = [read_result(fields) for _, fields in redis.xrange("shunter:results")]
    assert [(each.status, each.usage.calls) for each in reported] == results
    assert all(each.delivery_id == "r-1#request.1" for each in reported)
    assert dead_letters(redis) == []


def test_a_malformed_result_names_its_mistake_and_the_call_counts_as_the_steps_time(send, endpoint, redis):
    endpoint.script = lambda call: time.sleep(0.2) or Reply(200, {"status": "done", "files": "one.py"})
    send(keys={"reports": True})
    [result] = (read_result(fields) for _, fields in redis.xrange("shunter:results"))
    assert result.detail.startswith("the response is not a valid result: files")
    assert result.usage.seconds >= 0.2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("deliver: http", "needs 'url'"),
        ("url: https://agents.example.com", "'url' has no effect without 'deliver: http'"),
        ("deliver: http\nurl: agents.example.com/billing", "must be an http or https address"),
        ("deliver: http\nurl: https://me:hunter2@agents.example.com", "may not hold a user or password"),
        ("deliver: http\nurl: https://agents.example.com\nsecret_env: whsec_hunter2", "not the secret"),
        ("deliver: amqp", "needs 'broker'"),
        ("deliver: celery\ntask: t\nbroker: amqp://me:hunter2@rabbit", "'broker' takes a name"),
    ],
)
def test_a_mistake_in_a_destination_is_refused_without_repeating_a_secret(tmp_path, lines, message):
    create_catalog(tmp_path / "desk", "logistics")
    with (tmp_path / "desk" / "scenes" / "quoting.yaml").open("a") as scene:
        scene.write(lines + "\n")
    with pytest.raises(CatalogError, match=rf"quoting.yaml:\d+: .*{message}") as refusal:
        load_catalog(tmp_path / "desk")
    assert "hunter2" not in str(refusal.value)
