"""The outbox and its relay, with webhooks as the agents."""

import json
import random
import threading
import time

import pytest

from shunter import Client, Request
from shunter.router import Router
from shunter.serving.private_redis import free_port
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.deliveries.catalogs import delivering, with_destinations
from tests.deliveries.endpoint import SECRET, Endpoint, Reply
from tests.serving.inline import FLIGHT, QUOTE, dead_letters, delivered, drain
from tests.serving.relaying import await_empty_outbox, outbox, relaying
from tests.serving.supervising import supervising
from tests.workers import eventually


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("SHUNTER_WEBHOOK_SECRET", SECRET)
    with Endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def router(bundle, endpoint):
    return delivering(bundle, quoting=hook(endpoint.url), flight_status=hook(f"{endpoint.url}/flights"))


def hook(url):
    return {"deliver": "http", "url": url}


def decide(router, settings, *requests, **changes):
    Client().submit_many(requests)
    drain(router, settings, **changes)


def ids(decisions):
    return [decision["id"] for decision in decisions]


def test_an_endpoint_that_hangs_delays_no_other_and_gets_a_limited_number_of_calls(router, endpoint, settings, redis):
    answer = threading.Event()
    endpoint.script = lambda call: Reply() if call.path.endswith("flights") or answer.wait(60) else None
    decide(router, settings, *[QUOTE] * 20, *[FLIGHT] * 20)
    with relaying(router, settings, delivery_concurrency=3):
        eventually(lambda: len(endpoint.accepted) == 20)
        eventually(lambda: len(endpoint.calls) == 23)
        assert {decision["scene"] for decision in endpoint.accepted} == {"flight_status"}
        answer.set()
        await_empty_outbox(redis)
    assert len(set(ids(endpoint.accepted))) == len(endpoint.calls) == 40
    assert [key for key in redis.keys("shunter:outbox:*") if key.count(b":") > 3] == []


def test_conversations_keep_their_order_across_flaky_endpoints_and_two_relays(router, endpoint, settings, redis):
    chance = random.Random(0)
    endpoint.script = lambda call: Reply(chance.choice([200, 200, 200, 503]))
    turns = [Request(str(n), chance.choice([QUOTE, FLIGHT]), conversation=f"c{n % 8}") for n in range(48)]
    decide(router, settings, *turns)
    with relaying(router, settings), relaying(router, settings):
        await_empty_outbox(redis)
    by_conversation = sorted(endpoint.accepted, key=lambda decision: decision["conversation"])
    assert ids(by_conversation) == [turn.id for turn in sorted(turns, key=lambda turn: turn.conversation)]


def test_a_dead_letter_does_not_block_its_conversation(router, endpoint, settings, redis):
    endpoint.script = lambda call: Reply(410 if call.decision["id"] == "1" else 200)
    decide(router, settings, *(Request(name, QUOTE, conversation="c") for name in "123"))
    with relaying(router, settings):
        await_empty_outbox(redis)
    assert (ids(endpoint.accepted), len(dead_letters(redis))) == (["2", "3"], 1)


def test_urgent_messages_are_sent_first_but_not_alone(router, endpoint, settings, redis):
    decide(router, settings, *(Request(name, QUOTE) for name in "abc"))
    decide(router, settings, *(Request(name, QUOTE, priority="high") for name in "123456"))
    with relaying(router, settings, delivery_concurrency=1):
        await_empty_outbox(redis)
    assert "".join(ids(endpoint.accepted)) == "1234a56bc"


def test_a_dead_relays_message_is_sent_when_its_lease_ends_and_it_can_then_change_nothing(
    router, endpoint, settings, redis
):
    decide(router, settings, Request("r-1", QUOTE))
    [lapsed] = outbox(redis).take({}, 1, lease=0)
    [current] = outbox(redis).take({}, 5, lease=0.5)
    outbox(redis).retry(lapsed, 0, "too late")
    outbox(redis).finish(lapsed, delivered=False)
    assert (current.attempt, outbox(redis).take({}, 5, lease=1)) == (2, [])
    with relaying(router, settings):
        await_empty_outbox(redis)
    assert ids(endpoint.accepted) == ["r-1"]


def test_a_call_that_outlasts_the_lease_is_not_repeated_and_stopping_waits_for_it(router, endpoint, settings, redis):
    endpoint.script = lambda call: time.sleep(3) or Reply()
    decide(router, settings, QUOTE)
    with relaying(router, settings, lease=2), relaying(router, settings, lease=2):
        eventually(lambda: endpoint.calls)
    assert (len(endpoint.calls), redis.exists("shunter:outbox:1:numbers")) == (1, 0)


def test_the_outbox_empties_while_redis_is_full(router, endpoint, settings, redis):
    decide(router, settings, QUOTE, QUOTE)
    redis.config_set("maxmemory", 1)
    try:
        with relaying(router, settings):
            await_empty_outbox(redis)
    finally:
        redis.config_set("maxmemory", 0)
    assert len(endpoint.calls) == 2


def test_the_limit_on_a_queue_applies_to_its_outbox(router, settings, redis):
    decide(router, settings, QUOTE, QUOTE, QUOTE, FLIGHT, max_queue_depth=2)
    assert [letter.cause for letter in dead_letters(redis)] == ["queue_full"]


def test_a_step_waits_in_the_outbox_without_using_its_time_and_the_response_ends_its_plan(
    bundle, endpoint, settings, redis
):
    endpoint.script = lambda call: Reply(200, {"status": "done", "usage": {"tokens": 7}})
    bundle = with_destinations(bundle, quoting=hook(endpoint.url) | {"reports": True})
    with supervising(settings, bundle) as client:
        wanted, cancelled = (client.wait(client.submit(QUOTE)).id for _ in range(2))
        client.cancel(cancelled)
        first_look = client.plan(wanted).steps[0].due
        eventually(lambda: client.plan(wanted).steps[0].due > first_look)
        assert client.plan(wanted).steps[0].queued
        with relaying(Router(bundle), settings):
            run = client.wait_plan(wanted, 60)
            await_empty_outbox(redis)
    assert (run.status, run.spent.tokens, ids(endpoint.accepted)) == ("done", 7, [wanted])


def test_an_endpoint_can_say_that_a_request_is_not_its_own(bundle, endpoint, settings, redis):
    endpoint.script = lambda call: Reply(200, {"status": "not_mine", "scene": "finance"})
    bundle = with_destinations(bundle, quoting=hook(endpoint.url))
    with supervising(settings, bundle, decision_ttl=0) as client, relaying(Router(bundle), settings):
        request_id = client.submit(QUOTE)
        assert ids(eventually(lambda: delivered(redis, "agents.finance"))) == [request_id]


def test_status_shows_a_failing_endpoint_and_a_replay_goes_to_the_corrected_one(
    bundle, router, endpoint, settings, redis, cli
):
    nobody = hook(f"http://127.0.0.1:{free_port()}/agent")
    BundleRegistry(redis, Keys("shunter")).publish(with_destinations(bundle, quoting=nobody))
    mistaken = delivering(bundle, quoting=nobody)
    decide(mistaken, settings, Request("r-1", QUOTE), Request("r-2", QUOTE))
    with relaying(mistaken, settings, delivery_attempts=1000):
        eventually(lambda: "sending to agents.quoting fails: cannot connect" in cli("status").err)
    assert json.loads(cli("status", "--json").out)["outbox"]["agents.quoting"]["waiting"] == 2
    with relaying(mistaken, settings, delivery_attempts=1):
        await_empty_outbox(redis)
    assert QUOTE in cli("dead", "list").out

    assert cli("dead", "replay", "r-1").out == "Replayed 1.\n"
    with relaying(router, settings):
        await_empty_outbox(redis)
    assert [decision["delivery_id"] for decision in endpoint.accepted] == ["r-1"]
    cli("dead", "replay", "--all")
    with relaying(delivering(bundle), settings):
        await_empty_outbox(redis)
    assert (ids(delivered(redis, "agents.quoting")), dead_letters(redis)) == (["r-2"], [])
