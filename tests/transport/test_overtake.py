"""Urgent messages in an agent's list, which the agent empties with plain RPOP."""

import json
import random
from itertools import count

import pytest

from shunter.catalog.section import Destination
from shunter.messages import Decision, Request
from shunter.transport.settlement import Settler

QUEUE = "agents.billing"


@pytest.fixture
def push(redis, settings):
    settler = Settler(redis, settings)

    def push(*names, conversation=None):
        """A name that starts with U is urgent."""
        settlements = []
        for name in names:
            fields = {"id": name, "delivery_id": name, "text": "", "scene": None, "queue": QUEUE, "catalog": ""}
            priority = "high" if name.startswith("U") else None
            decision = Decision(**fields, layer="fuzzy", priority=priority, conversation=conversation)
            settlements.append(settler.decided(None, Request(name, ""), decision, Destination(queue=QUEUE)))
        # In batches, as a worker does. On a busy machine one script for all could outlast the socket's timeout.
        for start in range(0, len(settlements), 64):
            assert {receipt.status for receipt in settler.settle(settlements[start : start + 64])} == {"ok"}

    return push


def take(redis, most=10_000):
    return [json.loads(message)["id"] for message in redis.rpop(QUEUE, most) or []]


def test_urgent_messages_pass_in_their_own_order_and_let_every_fifth_ordinary_one_go(push, redis):
    push("a", "b", "c")
    assert redis.keys("shunter:positions:*") == []
    push("U1", "U2", "U3", "d", "U4", "U5", "U6")
    assert take(redis) == ["U1", "U2", "U3", "U4", "a", "U5", "U6", "b", "c", "d"]


def test_the_same_holds_deep_in_a_long_list(push, redis):
    push(*(f"n{number}" for number in range(200)))
    push(*(f"U{number}" for number in range(400)))
    taken = take(redis)
    assert taken[4:500:5] == [f"n{number}" for number in range(100)]
    assert [name for name in taken[:500] if name.startswith("U")] == [f"U{number}" for number in range(400)]


def test_an_urgent_message_goes_to_the_back_when_inserting_it_would_hold_up_redis(push, redis):
    redis.lpush(QUEUE, *(json.dumps({"id": f"n{number}"}) for number in range(16_000)))
    push(*(f"U{number}" for number in range(803)))
    taken = take(redis, 20_000)
    assert (taken[1000], taken[-2:], len(taken)) == ("U800", ["U801", "U802"], 16_803)


def test_a_steady_flow_of_urgent_messages_starves_nobody(push, redis):
    push("a", "b", "c")
    taken = []
    for number in range(20):
        push(f"U{number}")
        taken += take(redis, 1)
    assert {"a", "b", "c"} <= set(taken)


def test_an_urgent_turn_passes_unless_an_earlier_turn_is_still_waiting(push, redis):
    push("hello", conversation="c")
    push("a", "b")
    push("U-other", conversation="other")
    push("U-blocked", conversation="c")
    assert take(redis) == ["U-other", "hello", "a", "b", "U-blocked"]
    push("d", "e")
    push("U-free", conversation="c")
    assert take(redis) == ["U-free", "d", "e"]


@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_pushes_and_pops_loses_a_message_or_reorders_a_conversation(push, redis, seed):
    chance, numbers, sent, taken = random.Random(seed), count(), {}, []
    for _ in range(400):
        name, conversation = chance.choice("Un") + str(next(numbers)), chance.choice([None, *"abcdefghijkl"])
        push(name, conversation=conversation)
        sent[name] = conversation
        if chance.random() < 0.2:
            taken += take(redis, chance.randint(1, 8))
    taken += take(redis)
    assert sorted(taken) == sorted(sent)
    assert taken != list(sent)
    for conversation in "abcdefghijkl":
        assert [name for name in taken if sent[name] == conversation] == [n for n in sent if sent[n] == conversation]
