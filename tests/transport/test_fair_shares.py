"""One catalogue's burst holds back that catalogue alone. Requests come by plain XADD, and waits count batches."""

import json
import random
from collections import Counter
from itertools import cycle

import pytest

from shunter import BacklogFull, Client, Request
from shunter.errors import LlmFailure
from shunter.transport.fair_reader import FairReader
from shunter.transport.keys import Keys
from shunter.transport.llm_breaker import CircuitBreaker
from shunter.transport.slow_tasks import queue_tasks
from shunter.transport.stream_reader import Entry
from tests.serving.inline import STREAM

BATCH = 256
ADD = "for _, name in ipairs(ARGV) do redis.call('XADD', KEYS[1], '*', 'text', 'hello', 'catalog', name) end"


def send(redis, catalogs):
    for start in range(0, len(catalogs), 10_000):
        redis.eval(ADD, 1, STREAM, *catalogs[start : start + 10_000])


def finish(redis, entries):
    if ids := [entry.id for entry in entries]:
        redis.pipeline().xack(STREAM, "workers", *ids).xdel(STREAM, *ids).execute()


def test_a_small_catalogue_waits_at_most_three_batches_behind_100_000_requests(redis):
    send(redis, ["large"] * 100_000)
    chance, reader = random.Random(0), FairReader(redis, STREAM, "worker")
    sent_at, waits, passed = {}, [], 0
    for batch in range(40):
        for _ in range(chance.randrange(20) if batch < 37 else 0):
            sent_at[redis.xadd(STREAM, {"text": "hello", "catalog": "small"}).decode()] = batch
        entries = reader.read(BATCH, wait=False)
        waits += [batch - sent_at.pop(entry.id) + 1 for entry in entries if entry.id in sent_at]
        passed += len(entries)
        finish(redis, entries)
    assert (sent_at, passed) == ({}, 40 * BATCH)
    assert max(waits) <= 3


@pytest.mark.parametrize("mixed", [False, True])
def test_two_workers_share_out_large_backlogs_in_order_and_seldom_read_a_request_twice(redis, mixed):
    catalogs = [""] * 4000 + ["b"] * 4000 + ["c"] * 100
    if mixed:
        random.Random(0).shuffle(catalogs)
    send(redis, catalogs)
    readers = cycle(FairReader(redis, STREAM, name) for name in ("one", "two"))
    batches = [[]]
    while redis.xlen(STREAM):
        batches.append(next(readers).read(BATCH, wait=False))
        finish(redis, batches[-2])
    early = Counter(entry.catalog for batch in batches[:11] for entry in batch)
    assert early["c"] >= 100
    assert min(early[None], early["b"]) > 800
    read = [entry for batch in batches for entry in batch]
    assert len({entry.id for entry in read}) == len(catalogs) >= len(read) * 0.95
    for name in (None, "b", "c"):
        first_read = list(dict.fromkeys(entry.id for entry in read if entry.catalog == name))
        assert mixed or first_read == sorted(first_read, key=lambda id: [*map(int, id.split("-"))])


@pytest.mark.parametrize("held", [0, 6])
def test_the_limit_of_the_backlog_holds_for_each_catalogue(redis, held):
    send(redis, ["large"] * 10)
    if held:
        FairReader(redis, STREAM, "worker").read(held, wait=False)
    with Client(max_backlog=10) as client:
        with pytest.raises(BacklogFull, match="10 requests are waiting"):
            client.submit("hello", catalog="large")
        client.submit_many([Request("", "hello", catalog="small")] * 10)
        client.submit("hello")
        with pytest.raises(BacklogFull):
            client.submit_many([Request("", "hello"), Request("", "hello", catalog="small")])
    assert redis.xlen(STREAM) == 21


def test_one_catalogue_cannot_take_all_of_the_cap_on_llm_calls(redis, settings):
    def admitted(name):
        breaker = CircuitBreaker(redis, settings.model_copy(update={"llm_calls_per_minute": 50, "catalog_name": name}))
        for count in range(100):
            try:
                breaker.admit()
            except LlmFailure:
                return count
        return None

    redis.sadd(Keys("shunter").catalog_names, "large", "small")
    assert [admitted("large"), admitted("small"), admitted("large")] == [40, 10, 0]


def test_a_question_for_the_llm_passes_another_catalogues_burst(redis):
    def queue(catalog, count):
        entries = [Entry(STREAM, f"{catalog}-{n}", {b"catalog": catalog.encode()}) for n in range(count)]
        queue_tasks(redis, Keys("shunter"), "analysis", entries, 0)

    def take():
        return json.loads(json.loads(redis.rpop("shunter:tasks:analysis"))["body"])[0][0]

    queue("large", 50)
    queue("small", 1)
    assert [take() for _ in range(51)] == ["small-0", *(f"large-{n}" for n in range(50))]
    queue("large", 1)
    queue("small", 1)
    assert [take(), take()] == ["large-0", "small-0"]
