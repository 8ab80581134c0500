"""Redis fails, and consumption resumes with nothing lost. No deadline passes: the worker rereads its own entries."""

import pytest
from redis import ReadOnlyError

from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis, free_port
from shunter.transport.connection import connect
from tests.serving.inline import QUOTE, STREAM, consuming, delivered
from tests.workers import eventually


@pytest.fixture
def server():
    with PrivateRedis("appendonly yes", "appendfsync always") as server:
        yield server


@pytest.fixture
def settings(settings, server):
    return settings.model_copy(update={"redis_url": server.url, "deadline": 3600, "batch_size": 2})


def interrupted(bundle, *faults):
    """Return a router that triggers one of the faults in the middle of each batch."""
    faults = list(faults)

    class Interrupted(Router):
        def triage(self, requests):
            if faults:
                faults.pop(0)()
            return super().triage(requests)

    return Interrupted(bundle)


def send_six(redis):
    return [redis.xadd(STREAM, {"text": QUOTE}).decode() for _ in range(6)]


def assert_each_delivered_once(settings, ids):
    with connect(settings, retries=50) as redis:
        eventually(lambda: redis.xlen(STREAM) == 0)
        assert sorted(decision["id"] for decision in delivered(redis, "agents.quoting")) == sorted(ids)


def test_redis_dropped_twice_in_a_row(bundle, settings, server, redis):
    def restart():
        server.kill()
        server.start()

    ids = send_six(redis)
    with consuming(interrupted(bundle, restart, restart), settings):
        assert_each_delivered_once(settings, ids)


def test_redis_demoted_to_a_replica_and_back(bundle, settings, redis):
    ids = send_six(redis)
    with consuming(interrupted(bundle, lambda: redis.replicaof("127.0.0.1", free_port())), settings) as loop:
        eventually(lambda: loop.trouble == "Redis: ReadOnlyError")
        redis.replicaof("no", "one")
        assert_each_delivered_once(settings, ids)


def test_a_connection_to_a_demoted_master_is_dropped_so_that_its_address_is_resolved_again(redis):
    before = redis.client_id()
    redis.replicaof("127.0.0.1", free_port())
    with pytest.raises(ReadOnlyError):
        redis.set("key", "value")
    assert redis.client_id() != before


def test_when_redis_is_full_the_batch_is_held_and_nothing_more_is_read(bundle, settings, redis):
    ids = send_six(redis)
    with consuming(interrupted(bundle, lambda: redis.config_set("maxmemory", 1)), settings) as loop:
        for _ in range(3):
            eventually(
                lambda since=loop.progressed: loop.trouble == "Redis: OutOfMemoryError" and loop.progressed > since
            )
        assert (redis.xpending(STREAM, "workers")["pending"], redis.llen("agents.quoting")) == (2, 0)
        redis.config_set("maxmemory", 0)
        assert_each_delivered_once(settings, ids)
