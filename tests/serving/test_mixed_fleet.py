"""Workers of several releases. tests/release has the rolling update with a real earlier one."""

import json

from shunter.serving.status import read_status
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.fleet import GENERATION, Fleet, Heartbeat
from shunter.transport.keys import Keys
from tests.serving.inline import QUOTE, STREAM
from tests.workers import Worker, eventually

KEYS = Keys("shunter")
BEAT = {"metrics_port": 1, "shadow": False, "trouble": None}


def test_status_says_to_stop_a_worker_of_the_first_release(redis):
    redis.set("shunter:worker:first", json.dumps({"name": "first", "bundle": "0123456789ab", "v": 1, **BEAT}))
    redis.sadd("shunter:workers", "first")
    Fleet(redis, KEYS).report(Heartbeat(name="today", **BEAT))
    warnings = [warning for warning in read_status(redis, KEYS).warnings if warning.startswith(("first", "today"))]
    assert warnings == ["first is too old for this fleet and can misroute requests; stop it"]


def test_a_worker_that_is_too_old_for_the_fleet_stops_and_does_not_start_again(bundle, redis, start_worker):
    def report_until_it_exits(worker):
        eventually(lambda: Fleet(redis, KEYS).report(later) or worker.process.poll() is not None)

    BundleRegistry(redis, KEYS).publish(bundle)
    later = Heartbeat(name="later", generation=GENERATION + 1, oldest_peer=GENERATION + 1, **BEAT)
    worker = start_worker()
    report_until_it_exits(worker)
    assert "worker_too_old" in worker.log
    assert [beat.name for beat in Fleet(redis, KEYS).workers()] == ["later"]

    redis.xadd(STREAM, {"text": QUOTE})
    with Worker() as again:
        report_until_it_exits(again)
        assert again.process.returncode != 0
        assert "too old to work beside later" in again.log
    assert redis.xlen(STREAM) == 1
