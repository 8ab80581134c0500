"""Urgent requests pass a backlog on the request stream. They are sent with plain XADD."""

import json

from shunter.transport.fair_reader import FairReader
from tests.deliveries.catalogs import delivering
from tests.serving.inline import QUOTE, STREAM, delivered, drain


def send(redis, prefix, count, **fields):
    pipeline = redis.pipeline()
    for number in range(count):
        pipeline.xadd(STREAM, {"id": f"{prefix}{number}", "text": QUOTE, **fields})
    pipeline.execute()


def names(entries):
    return [entry.request_id for entry in entries]


def test_urgent_requests_are_read_first_from_deep_in_a_backlog_by_one_worker_each(redis):
    send(redis, "n", 7000)
    send(redis, "U", 10, priority="HIGH")
    first, second = (FairReader(redis, STREAM, name).read(10, wait=False) for name in "ab")
    assert names(first) == [*(f"U{number}" for number in range(8)), "n0", "n1"]
    assert names(second) == ["U8", "U9", *(f"n{number}" for number in range(2, 10))]


def test_an_urgent_request_whose_worker_died_is_reclaimed_like_any_other(redis):
    send(redis, "n", 10)
    send(redis, "U", 1, priority="high")
    FairReader(redis, STREAM, "dead").read(2, wait=False)
    assert names(FairReader(redis, STREAM, "heir").claim(0, 10)[0]) == ["n0", "U0"]


def test_each_request_is_delivered_once_and_the_urgent_ones_first(bundle, settings, redis):
    send(redis, "n", 100)
    send(redis, "U", 3, priority="high")
    drain(delivering(bundle, quoting={"deliver": "stream"}), settings, batch_size=8)
    entries = redis.xrange("agents.quoting")
    assert len(entries) == 103
    assert all(b'"priority":"high"' in fields[b"decision"] for _, fields in entries[:3])
    assert redis.xpending(STREAM, "workers")["pending"] == 0


def test_an_urgent_turn_takes_the_earlier_turns_of_its_conversation_along(bundle, settings, redis):
    send(redis, "n", 100)
    send(redis, "earlier", 2, conversation="c")
    send(redis, "U", 1, conversation="c", priority="high")
    send(redis, "later", 1, conversation="c")
    drain(delivering(bundle, quoting={"deliver": "stream"}), settings, batch_size=8)
    order = [json.loads(fields[b"decision"])["id"] for _, fields in redis.xrange("agents.quoting")]
    assert [name for name in order[:20] if not name.startswith("n")] == ["earlier0", "earlier1", "U0"]
    assert (len(order), order[-1]) == (104, "later0")


def test_an_urgent_request_passes_a_backlog_in_the_agents_queue(router, settings, redis):
    send(redis, "n", 20)
    drain(router, settings)
    send(redis, "U", 1, priority="high")
    drain(router, settings)
    assert [decision["id"] for decision in delivered(redis, "agents.quoting")][:2] == ["U0", "n0"]
