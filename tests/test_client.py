import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from shunter import Client, Request, ShunterError
from shunter.errors import BacklogFull, DeadLettered, InvalidMessage, WaitTimeout
from shunter.messages import UNSET_FIELDS
from tests.serving.inline import FLIGHT, QUOTE, STREAM, consuming, delivered, drain
from tests.workers import eventually


def test_a_producer_or_agent_loads_no_heavy_library():
    heavy = "{'torch', 'chromadb', 'onnxruntime', 'celery', 'openai', 'httpx', 'numpy'}"
    code = f"import sys; from shunter import Agent, Client; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_submitted_requests_come_back_as_decisions(router, settings):
    with Client() as client, consuming(router, settings):
        one = client.submit(QUOTE, meta={"user": 7}, budget={"tokens": 9000})
        many = client.submit_many([FLIGHT, Request("mine", QUOTE)])
        assert client.wait(one).meta == {"user": 7}
        assert [client.wait(id_).scene for id_ in many] == ["flight_status", "quoting"]
        assert many[1] == "mine"


def test_a_waiting_message_has_only_the_optional_fields_that_are_set(router, settings, redis):
    client = Client()
    request = client.submit("what would a pallet to Lima cost me", priority="high")
    drain(router, settings)
    [message], decision = delivered(redis, "agents.quoting"), client.wait(request)
    assert message.keys() & UNSET_FIELDS.keys() == {"priority"}
    assert {name: getattr(decision, name) for name in UNSET_FIELDS} == UNSET_FIELDS | {"priority": "high"}
    assert message["confidence"] == decision.confidence == router.route(decision.text).confidence


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": " "},
        {"text": None},
        {"text": "\ud800"},
        {"text": "x" * 300_000},
        {"text": QUOTE, "meta": {"when": object()}},
        {"text": QUOTE, "meta": {"x": float("nan")}},
        {"text": QUOTE, "budget": {"dollars": 1}},
    ],
)
def test_an_invalid_request_is_refused_before_it_is_sent(redis, arguments):
    with pytest.raises(InvalidMessage):
        Client().submit(**arguments)
    assert not redis.exists(STREAM)


def test_past_the_backlog_limit_nothing_more_is_submitted(redis):
    client = Client(max_backlog=3)
    client.submit_many([QUOTE] * 2)
    with pytest.raises(BacklogFull, match="2 requests are waiting"):
        client.submit_many([QUOTE] * 2)
    client.submit(QUOTE)
    assert redis.xlen(STREAM) == 3


def test_waiting_says_what_went_wrong(router, settings, redis):
    client = Client()
    with pytest.raises(WaitTimeout, match="shunter status"):
        client.wait(client.submit(QUOTE, id="r-1", repo="nowhere"), timeout=0)
    drain(router, settings)
    with pytest.raises(DeadLettered, match="invalid: unknown repo"):
        client.wait("r-1")
    assert client.decision(client.submit(QUOTE, id="r-1")) is None
    drain(router, settings)
    with pytest.raises(ShunterError, match="has no plan"):
        client.wait_plan("r-1")
    redis.delete("shunter:outcome:r-1")
    with pytest.raises(ShunterError, match="SHUNTER_DECISION_TTL"):
        client.wait("r-1")


def test_a_request_under_a_taken_id_is_not_given_the_decision_of_the_other(router, settings):
    first, second = Client(), Client()
    first.submit(QUOTE, id="taken", meta={"a": 1.5}, budget={"seconds": 5})
    drain(router, settings)
    second.submit("something else", id="taken")
    with pytest.raises(DeadLettered, match="id_conflict"):
        second.wait("taken")
    assert first.wait("taken").text == QUOTE


def test_a_decision_carries_the_conversation_subject_and_priority(router, settings):
    with Client() as client, consuming(router, settings):
        decision = client.wait(client.submit(QUOTE, conversation="c-1", subject="Freight to Toronto", priority="high"))
    assert (decision.conversation, decision.subject, decision.priority) == ("c-1", "Freight to Toronto", "high")


@pytest.fixture
def no_rechecks(monkeypatch):
    """Only Redis can wake a waiter that has a subscription."""
    monkeypatch.setattr("shunter.transport.blocking_waits._SUBSCRIBED_PAUSES", (3600, 3600))


def test_redis_wakes_a_waiter_whose_connection_is_then_used_again(router, settings, redis, no_rechecks):
    with Client() as client, ThreadPoolExecutor() as threads:
        subscribers = set()
        for _ in range(2):
            waiting = threads.submit(client.wait, client.submit(QUOTE), 50)
            subscribers |= {each["id"] for each in eventually(lambda: redis.client_list("pubsub"))}
            drain(router, settings)
            assert waiting.result(20).scene == "quoting"
        assert (len(subscribers), redis.pubsub_channels()) == (1, [])


def test_waiters_without_a_subscription_or_that_lose_it_still_get_their_decisions(router, settings, redis, no_rechecks):
    with Client() as client, ThreadPoolExecutor(30) as threads:
        ids = client.submit_many([QUOTE] * 30)
        decisions = threads.map(client.wait, ids, timeout=50)
        eventually(lambda: len(redis.client_list("pubsub")) == 16)
        assert redis.client_kill_filter(_type="pubsub") == 16
        drain(router, settings)
        assert [decision.id for decision in decisions] == ids
