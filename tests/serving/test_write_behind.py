"""A worker that is behind writes one batch while it decides the next."""

import threading

from shunter.router import Router
from shunter.serving.consumer_loop import ConsumerLoop
from shunter.serving.dispatcher import Dispatcher
from shunter.serving.publisher import Publisher
from tests.serving.inline import QUOTE, STREAM, consuming, dead_letters, delivered
from tests.workers import eventually

BATCH = 20


def queue(redis, loop, count, urgent=()):
    """Queue requests all at once, when the loop has started."""
    eventually(lambda: loop.trouble is None)
    with redis.pipeline() as together:
        for number in range(count):
            together.xadd(STREAM, {"id": number, "text": QUOTE} | ({"priority": "high"} if number in urgent else {}))
        together.execute()
    return [str(number) for number in range(count)]


def delivered_ids(redis):
    return [decision["id"] for decision in delivered(redis, "agents.quoting")]


def test_a_batch_is_delivered_while_the_next_is_decided_and_the_order_is_kept(bundle, settings, redis, monkeypatch):
    events = []
    publish = Publisher.publish

    class Watched(Router):
        def triage(self, requests):
            events.append(f"deciding {requests[0].id}")
            return super().triage(requests)

    def slow_publish(self, batch, catalog):
        first = int(batch[0].request.id)
        if len(batch) == BATCH:
            eventually(lambda: f"deciding {first + BATCH}" in events)
        return publish(self, batch, catalog)

    monkeypatch.setattr(Publisher, "publish", slow_publish)
    with consuming(Watched(bundle), settings, batch_size=BATCH) as loop:
        ids = queue(redis, loop, BATCH + 2)
        eventually(lambda: redis.xlen(STREAM) == 0)
    assert delivered_ids(redis) == ids


def test_a_worker_that_stops_delivers_the_batch_that_it_has_decided(bundle, settings, redis):
    stop = threading.Event()

    class Stopping(Router):
        def triage(self, requests):
            stop.set()
            return super().triage(requests)

    router = Stopping(bundle)
    settings = settings.model_copy(update={"batch_size": BATCH})
    loop = ConsumerLoop(STREAM, Dispatcher(redis, settings, "me", lambda name: router), "me", settings, stop)
    loop.start()
    ids = queue(redis, loop, 2 * BATCH)
    loop.join()
    assert delivered_ids(redis) == ids[:BATCH]


def test_a_full_redis_is_reported_until_it_takes_the_backlog(bundle, settings, redis):
    troubles = []

    class Watched(Router):
        def triage(self, requests):
            if not troubles:
                redis.config_set("maxmemory", 1)
            troubles.append(threading.current_thread().trouble)
            return super().triage(requests)

    router = Watched(bundle)
    try:
        with consuming(router, settings, batch_size=BATCH) as loop:
            ids = queue(redis, loop, 3 * BATCH)
            eventually(lambda: len(troubles) >= 5)
            assert set(troubles[2:]) == {"Redis: OutOfMemoryError"}
            redis.config_set("maxmemory", 0)
            eventually(lambda: redis.xlen(STREAM) == 0)
    finally:
        redis.config_set("maxmemory", 0)
    assert delivered_ids(redis) == ids


def test_a_bug_in_publishing_one_request_costs_its_batch_mates_nothing(router, settings, redis, monkeypatch):
    publish = Publisher.publish

    def buggy(self, batch, catalog):
        assert all(item.request.id != "25" for item in batch)
        return publish(self, batch, catalog)

    monkeypatch.setattr(Publisher, "publish", buggy)
    with consuming(router, settings, batch_size=BATCH) as loop:
        ids = queue(redis, loop, 2 * BATCH + 1)
        eventually(lambda: redis.xlen(STREAM) == 0)
    assert delivered_ids(redis) == [one for one in ids if one != "25"]
    assert [letter.cause for letter in dead_letters(redis)] == ["poison"]


def test_urgent_requests_that_pass_a_backlog_are_decided_once(bundle, settings, redis):
    decided = []

    class Watched(Router):
        def triage(self, requests):
            decided.extend(request.id for request in requests)
            return super().triage(requests)

    with consuming(Watched(bundle), settings, batch_size=BATCH) as loop:
        ids = queue(redis, loop, 6 * BATCH, urgent=range(0, 6 * BATCH, 5))
        eventually(lambda: redis.xlen(STREAM) == 0)
    assert sorted(decided) == sorted(ids)
