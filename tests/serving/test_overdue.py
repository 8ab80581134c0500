"""What a worker does with requests that have been pending for longer than the deadline."""

import time

import pytest

from shunter.reading import message
from shunter.serving.dispatcher import Dispatcher
from shunter.transport.crash_counter import CrashCounter
from shunter.transport.fleet import Fleet, Heartbeat
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import StreamReader
from shunter.transport.turn_queues import TurnQueues
from tests.serving.inline import QUOTE, STREAM, delivered

KEYS = Keys("shunter")
LONG_MAIL = f"From: ana@example.com\nMIME-Version: 1.0\nContent-Type: text/plain\n\n{QUOTE}\n" + "and so on " * 4000


def reclaim(redis, settings, router):
    dispatcher = Dispatcher(redis, settings, "heir", lambda name: router)
    for entry in StreamReader(redis, STREAM, "heir").claim(0, 100)[0]:
        dispatcher.handle([entry], overdue=True)
    dispatcher.tick()


def held_by_another(redis, *requests):
    for fields in requests:
        redis.xadd(STREAM, fields)
    return StreamReader(redis, STREAM, "first").read(len(requests), wait=False)


@pytest.mark.parametrize("fields", [{}, {"conversation": "c"}])
def test_a_long_request_falls_back_whole_without_being_parsed_again(redis, settings, router, monkeypatch, fields):
    # Each case has its own text, since a mail that was just parsed is remembered.
    mail = f"{LONG_MAIL}{len(fields)}"
    parsed, parse = [], message.parse_mail
    monkeypatch.setattr(message, "parse_mail", lambda text: parsed.append(text) or parse(text))
    held_by_another(redis, {"text": mail, **fields}, {"text": QUOTE, **fields})
    reclaim(redis, settings, router)
    [fallback] = delivered(redis, router.catalog.destination(None).queue)
    assert (fallback["text"], fallback["reason"]) == (mail, "deadline")
    assert parsed == []
    assert (len(delivered(redis, "agents.quoting")), redis.xlen(STREAM)) == (1, 0)
    router.route(mail)
    assert parsed


@pytest.mark.parametrize(("alive", "routed"), [(True, 0), (False, 1)])
def test_a_short_request_is_tried_again_unless_a_living_worker_is_stuck_on_it(redis, settings, router, alive, routed):
    [entry] = held_by_another(redis, {"text": QUOTE})
    if alive:
        Fleet(redis, KEYS).report(Heartbeat(name="second", metrics_port=1, shadow=False, trouble=None))
    with CrashCounter(redis, KEYS, "second").attempt(STREAM, entry.id):
        reclaim(redis, settings, router)
    assert (len(delivered(redis, "agents.quoting")), redis.xlen(STREAM)) == (routed, 0)


def test_turns_that_wait_for_a_slow_one_are_not_overdue(redis, settings):
    turns = held_by_another(redis, *({"text": f"turn {n}", "conversation": "c"} for n in range(1200)))
    queues = TurnQueues(redis, settings, "first")
    queues.offer(turns)
    redis.xclaim(STREAM, "workers", "first", 0, [turn.id for turn in turns], idle=3_600_000, justid=True)
    heir, claimed, more = StreamReader(redis, STREAM, "heir"), [], True
    while more:
        entries, more = heir.claim(600, 32)
        claimed += entries
    assert claimed == turns[:1]
    assert queues.take_ready() == []


def test_turns_go_on_when_the_one_before_them_was_deleted_by_hand(redis, settings, router):
    turns = held_by_another(redis, *({"text": QUOTE, "conversation": "c", "id": n} for n in range(3)))
    TurnQueues(redis, settings, "first").offer(turns)
    redis.xdel(STREAM, turns[0].id)
    time.sleep(0.002)
    reclaim(redis, settings, router)
    assert [one["id"] for one in delivered(redis, "agents.quoting")] == ["1", "2"]


def test_waiting_turns_that_made_a_layer_raise_are_all_overdue_at_once(redis, settings, router, monkeypatch):
    turns = held_by_another(redis, *({"text": QUOTE, "conversation": "c"} for _ in range(4)))
    dispatcher = Dispatcher(redis, settings, "first", lambda name: router)
    dispatcher.handle(turns[1:], overdue=False)
    redis.xdel(STREAM, turns[0].id)
    TurnQueues(redis, settings, "first").withdraw(turns[0])
    monkeypatch.setattr(router.turns, "decide", lambda *_: 1 / 0)
    dispatcher.tick()
    assert StreamReader(redis, STREAM, "heir").claim(0, 10)[0] == turns[1:]
