"""The rules by which every request ends as exactly one decision or one dead letter."""

import json
import time

import pytest

from shunter.errors import DeadLettered
from shunter.messages import Decision, Request, from_json
from shunter.router import Router
from shunter.serving.dispatcher import Dispatcher
from shunter.transport.crash_counter import CrashCounter
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import StreamReader
from tests.serving.inline import FLIGHT, QUOTE, STREAM, consuming, dead_letters, delivered, drain
from tests.workers import eventually


def taken_by(name, redis):
    return StreamReader(redis, STREAM, name).read(100, wait=False)


def test_requests_from_before_the_group_existed_are_delivered_and_leave_nothing_behind(router, settings, redis):
    entry = redis.xadd(STREAM, {"text": QUOTE, "meta": '{"user": 123456789012345678901234567890}'})
    drain(router, settings)
    [decision] = delivered(redis, "agents.quoting")
    assert (decision["id"], decision["meta"]) == (entry.decode(), {"user": 123456789012345678901234567890})
    assert redis.xpending(STREAM, "workers")["pending"] == 0
    assert 0 < redis.ttl(f"shunter:outcome:{decision['id']}") <= 300 < redis.ttl(f"shunter:id:{decision['id']}") <= 3600


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"text": ""}, "text is missing or blank"),
        ({"text": " \n\u200b"}, "text is missing or blank"),
        ({"txt": QUOTE, "cause": "mine"}, "text is missing or blank"),
        ({"text": b"caf\xe9"}, "text is not UTF-8"),
        ({"text": QUOTE, "id": b"\xff"}, "id is not UTF-8"),
        ({"text": "x" * 300_000}, "the limit is 262,144"),
        ({"text": QUOTE, "meta": "{broken"}, "meta is not JSON"),
        ({"text": QUOTE, "meta": '"\\ud800"'}, "meta is not JSON"),
        ({"text": QUOTE, "meta": '{"price": [-1e999]}'}, "number too large"),
        ({"text": QUOTE, "meta": "[" * 100 + "]" * 100}, "nested deeper"),
        ({"text": QUOTE, "budget": '{"tokens": -1}'}, "budget.tokens"),
        ({"text": QUOTE, "budget": '{"token": 5}'}, "budget.token"),
        ({"text": QUOTE, "repo": "shop"}, "unknown repo 'shop'; known"),
    ],
)
def test_an_invalid_request_is_a_dead_letter_and_its_batch_mates_carry_on(router, settings, redis, fields, error):
    for entry in ({"text": FLIGHT}, fields, {"text": FLIGHT}):
        redis.xadd(STREAM, entry)
    Dispatcher(redis, settings, "me", lambda name: router).handle(taken_by("me", redis), overdue=False)
    [letter] = dead_letters(redis)
    assert letter.cause == "invalid"
    assert error in letter.error
    assert len(letter.entry.fields) == len(fields.keys() - {"cause"})
    assert (redis.llen("agents.flight_status"), redis.xlen(STREAM)) == (2, 0)


def test_any_number_of_dead_letters_costs_the_same_few_round_trips(router, settings, redis):
    def scripts_run():
        return redis.info("commandstats").get("cmdstat_evalsha", {}).get("calls", 0)

    redis.set("agents.quoting", "not a list")
    for text in ["", QUOTE] * 40 + [FLIGHT]:
        redis.xadd(STREAM, {"text": text})
    entries, before = taken_by("me", redis), scripts_run()
    Dispatcher(redis, settings, "me", lambda name: router).handle(entries, overdue=False)
    assert scripts_run() - before < 10
    assert (len(dead_letters(redis)), redis.llen("agents.flight_status")) == (80, 1)


def test_a_repeated_id_is_dropped_and_other_content_under_it_is_a_conflict(router, settings, redis):
    for text, meta in [(QUOTE, '{"a": 1, "b": 2}'), (QUOTE, '{"b":2,"a":1}'), (FLIGHT, "{}")]:
        redis.xadd(STREAM, {"id": "r-1", "text": text, "meta": meta})
    drain(router, settings)
    assert (redis.llen("agents.quoting"), redis.llen("agents.flight_status")) == (1, 0)
    assert [(letter.cause, letter.entry.fields[b"text"]) for letter in dead_letters(redis)] == [
        ("id_conflict", FLIGHT.encode())
    ]


def test_a_queue_of_the_wrong_type_makes_a_dead_letter_that_does_not_claim_the_id(router, settings, redis):
    redis.set("agents.quoting", "not a list")
    redis.xadd(STREAM, {"id": "r-1", "text": QUOTE})
    redis.xadd(STREAM, {"text": FLIGHT})
    drain(router, settings)
    [letter] = dead_letters(redis)
    assert (letter.cause, letter.error) == ("undeliverable", "agents.quoting is a string, not a list")
    assert redis.llen("agents.flight_status") == 1
    redis.delete("agents.quoting")
    redis.xadd(STREAM, {"id": "r-1", "text": QUOTE})
    drain(router, settings)
    assert redis.llen("agents.quoting") == 1


def test_past_the_cap_on_a_queue_its_requests_become_dead_letters(router, settings, redis):
    for text in (QUOTE, QUOTE, QUOTE, FLIGHT):
        redis.xadd(STREAM, {"text": text})
    drain(router, settings, max_queue_depth=2)
    assert (redis.llen("agents.quoting"), redis.llen("agents.flight_status")) == (2, 1)
    assert [letter.cause for letter in dead_letters(redis)] == ["queue_full"]


def test_an_entry_past_its_deadline_is_claimed_and_its_first_owner_then_publishes_nothing(router, settings, redis):
    redis.xadd(STREAM, {"text": QUOTE})
    frozen = taken_by("frozen", redis)
    drain(router, settings, deadline=0.1)
    redis.delete(f"shunter:id:{frozen[0].id}")
    Dispatcher(redis, settings, "frozen", lambda name: router).handle(frozen, overdue=False)
    assert redis.llen("agents.quoting") == 1
    assert redis.keys("shunter:strikes:*") == []


def test_an_entry_within_its_deadline_is_left_to_its_owner(redis):
    redis.xadd(STREAM, {"text": QUOTE})
    taken_by("busy", redis)
    assert StreamReader(redis, STREAM, "other").claim(30, 10) == ([], False)


@pytest.mark.parametrize(("crashes", "decided"), [(1, 2), (2, 1)])
def test_two_crashes_make_a_dead_letter_of_that_entry_alone(router, settings, redis, crashes, decided):
    suspect = redis.xadd(STREAM, {"text": QUOTE}).decode()
    redis.xadd(STREAM, {"text": QUOTE})
    taken_by("first", redis)
    never_ended = [CrashCounter(redis, Keys("shunter"), f"dead-{n}").attempt(STREAM, suspect) for n in range(crashes)]
    for attempt in never_ended:
        attempt.__enter__()
    drain(router, settings, deadline=0.1)
    assert redis.llen("agents.quoting") == decided
    assert [(letter.cause, letter.entry.id) for letter in dead_letters(redis)] == [("poison", suspect)] * (2 - decided)


def test_a_request_that_raises_is_poison_and_its_batch_mates_carry_on(bundle, settings, redis):
    class Buggy(Router):
        def triage(self, requests):
            assert all(request.text != "boom" for request in requests)
            return super().triage(requests)

    for text in (QUOTE, "boom", QUOTE):
        redis.xadd(STREAM, {"text": text})
    drain(Buggy(bundle), settings)
    assert redis.llen("agents.quoting") == 2
    assert [letter.cause for letter in dead_letters(redis)] == ["poison"]


def test_long_requests_are_published_a_few_at_a_time_and_then_read_so(bundle, settings, redis):
    batches = []

    class Slow(Router):
        def triage(self, requests):
            batches.append((len(requests), redis.xpending(STREAM, "workers")["pending"]))
            time.sleep(0.2 * (len(batches) <= 4))
            return super().triage(requests)

    for _ in range(20):
        redis.xadd(STREAM, {"text": QUOTE, "meta": json.dumps("x" * 16_000)})
    drain(Slow(bundle), settings, deadline=3, batch_size=8)
    assert [size for size, _ in batches[:4]] == [2] * 4
    assert batches[4][1] < 8
    assert redis.llen("agents.quoting") == 20


def test_a_slow_batch_is_published_in_slices_unless_there_is_a_backlog(bundle, settings, redis):
    sizes = []

    class Slow(Router):
        def triage(self, requests):
            sizes.append(len(requests))
            time.sleep(0.4 * (len(sizes) <= 2))
            return super().triage(requests)

    for _ in range(140):
        redis.xadd(STREAM, {"text": QUOTE})
    drain(Slow(bundle), settings, batch_size=50)
    assert sizes == [50, 50, 14, 14, 12]


def test_short_requests_are_published_before_their_long_batch_mates_unless_those_are_urgent(bundle, settings, redis):
    slices = []

    class Watched(Router):
        def triage(self, requests):
            slices.append([request.id for request in requests])
            return super().triage(requests)

    long = f"{QUOTE} " * 6
    redis.xadd(STREAM, {"id": "urgent", "text": long, "priority": "high"})
    for number in range(10):
        redis.xadd(STREAM, {"id": number, "text": long})
    redis.xadd(STREAM, {"id": "short", "text": FLIGHT})
    drain(Watched(bundle), settings)
    assert slices == [["urgent", "short"], list("01234567"), ["8", "9"]]


@pytest.mark.parametrize("text", [QUOTE, "sing me a song", f"{QUOTE} Also, {FLIGHT}"])
def test_a_kept_decision_is_smaller_than_the_one_delivered_and_reads_the_same(router, settings, redis, text):
    redis.xadd(STREAM, {"id": "r", "text": text, "meta": '{"v":null}'})
    # The shadow stream gets the whole decision, even of a request that is split.
    drain(router, settings, shadow=True)
    [(_, fields)] = redis.xrange("shunter:shadow")
    kept = redis.get("shunter:outcome:r")
    assert from_json(Decision, kept) == from_json(Decision, fields[b"decision"])
    assert json.loads(kept)["v"] == 1
    assert len(kept) < 0.85 * len(fields[b"decision"])


def test_slow_work_that_cannot_be_queued_is_done_at_the_deadline(bundle, settings, redis):
    class Unsure(Router):
        def triage(self, requests):
            return ["analysis"] * len(requests)

    redis.set("shunter:tasks:analysis", "not a list")
    redis.xadd(STREAM, {"text": QUOTE})
    drain(Unsure(bundle), settings, deadline=0.1)
    assert redis.llen("agents.quoting") == 1


def test_slow_work_for_an_entry_that_is_gone_or_overdue_does_nothing(router, settings, redis):
    entry = redis.xadd(STREAM, {"text": QUOTE}).decode()
    dispatcher = Dispatcher(redis, settings, "me", lambda name: router)
    dispatcher.finish(entry, deadline=0)
    dispatcher.finish("1-1", deadline=1e12)
    assert redis.llen("agents.quoting") == 0
    dispatcher.finish(entry, deadline=1e12)
    assert redis.llen("agents.quoting") == 1


def test_a_consumer_is_pruned_only_when_it_holds_nothing(redis):
    redis.xadd(STREAM, {"text": QUOTE})
    taken_by("holding", redis)
    redis.xgroup_createconsumer(STREAM, "workers", "empty")
    StreamReader(redis, STREAM, "me").prune(-1)
    assert [consumer["name"] for consumer in redis.xinfo_consumers(STREAM, "workers")] == [b"holding"]


def test_the_group_is_made_again_when_it_is_gone(router, settings, redis):
    with consuming(router, settings) as loop:
        eventually(lambda: loop.trouble is None)
        redis.flushall()
        redis.xadd(STREAM, {"text": QUOTE})
        assert eventually(lambda: redis.llen("agents.quoting")) == 1


def test_a_shadow_worker_delivers_only_to_its_log(router, settings, redis):
    redis.xadd(STREAM, {"text": QUOTE})
    drain(router, settings, shadow=True)
    [(_, fields)] = redis.xrange("shunter:shadow")
    assert json.loads(fields[b"decision"])["queue"] == "agents.quoting"
    assert redis.keys("agents.*") == []


def test_the_route_task_publishes_once_for_each_id(router, settings, redis):
    dispatcher = Dispatcher(redis, settings, "me", lambda name: router)
    first = dispatcher.route(Request("r-1", QUOTE), "task-1")
    assert dispatcher.route(Request("r-1", QUOTE), "task-2") == first
    with pytest.raises(DeadLettered, match="id_conflict"):
        dispatcher.route(Request("r-1", FLIGHT), "task-3")
    assert redis.llen("agents.quoting") == 1
    assert dead_letters(redis)[0].entry.fields[b"text"] == FLIGHT.encode()
