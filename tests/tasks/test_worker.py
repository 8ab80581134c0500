"""Real worker processes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from celery import Celery

from shunter import Client
from shunter.bundle.parts import Bundle
from shunter.encoders.onnx_encoder import GRAPH
from shunter.messages import Decision, from_json
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.serving.inline import FLIGHT, QUOTE, STREAM, delivered
from tests.tasks import faulty_worker
from tests.workers import WORKER, Worker, eventually

CELERY = (sys.executable, "-m", "celery")
FAULTY = (sys.executable, faulty_worker.__file__, "worker")


@pytest.fixture
def registry(redis, bundle):
    registry = BundleRegistry(redis, Keys("shunter"))
    registry.publish(bundle)
    return registry


@pytest.fixture
def folder(logistics, tmp_path):
    return shutil.copytree(logistics.folder, tmp_path / "catalog")


def extend(folder, scene, lines):
    with (folder / "scenes" / f"{scene}.yaml").open("a") as file:
        file.write(lines)


def test_plain_celery_and_redis_cli_speak_to_a_worker_that_has_no_torch(start_worker, folder, settings, redis):
    extend(folder, "quoting", "deliver: celery\ntask: agent.handle\n")
    extend(folder, "finance", "deliver: celery\ntask: agent.handle\nkwargs: {question: text, user: meta}\n")
    extend(folder, "flight_status", "deliver: stream\n")
    worker = start_worker(folder, command=(*CELERY, "-A", "shunter_tasks", "worker"))
    subprocess.run(["redis-cli", "-u", settings.redis_url, "XADD", STREAM, "*", "text", QUOTE], check=True)
    Client().submit("send me this quarter's profit and loss statement", meta=7)
    agent = (*CELERY, "-A", "tests.tasks.celery_agent", "worker", "-P", "solo", "--without-mingle")
    with Worker(command=(*agent, "-Q", "agents.quoting,agents.finance")):
        eventually(lambda: redis.llen("handled") == 2)
    mapped, whole = sorted(map(json.loads, redis.lrange("handled", 0, -1)), key=lambda call: len(call[0]))
    assert (whole[0][0]["text"], whole[1]) == (QUOTE, {})
    assert mapped == [[], {"question": "send me this quarter's profit and loss statement", "user": 7}]

    producer = Celery(broker=settings.redis_url, backend=settings.redis_url, set_as_current=False)
    decision = producer.send_task("shunter.route", [FLIGHT], {"id": "r-1"}, queue="shunter:tasks:route").get(60)
    assert (decision["id"], decision["scene"]) == ("r-1", "flight_status")
    message = redis.xrange("agents.flight_status")[0][1][b"decision"]
    assert from_json(Decision, message) == from_json(Decision, json.dumps(decision))

    if sys.platform == "linux":
        libraries = {Path(part.path).parent.name for part in psutil.Process(worker.process.pid).memory_maps()}
        assert not libraries & {"torch", "chromadb_rust_bindings", "sklearn"}
    assert FLIGHT not in worker.log


def test_two_workers_share_a_load_through_a_swap_and_their_metrics_agree(
    start_worker, registry, folder, cli, redis, tmp_path
):
    workers = [start_worker(SHUNTER_HOME=tmp_path / "empty", SHUNTER_BATCH_SIZE=4), start_worker(SHUNTER_BATCH_SIZE=4)]
    client, old, sent = Client(), registry.current(), []

    def served_under_load(version):
        sent.extend(client.submit_many([QUOTE] * 10))
        return all(worker.metric("shunter_bundle_info", version=version) for worker in workers)

    eventually(lambda: served_under_load(old))
    scene = folder / "scenes" / "quoting.yaml"
    scene.write_text(scene.read_text().replace("agents.quoting", "agents.prices"))
    sent += client.submit_many([QUOTE] * 500)
    assert "2 of 2 workers serve it" in cli("publish", "--catalog", folder).err
    new = registry.current()
    assert served_under_load(new)
    assert client.wait(client.submit(QUOTE, id="after")).catalog == new
    assert cli("rollback").out == f"Rolled back to bundle {old}.\n"
    eventually(lambda: served_under_load(old))
    eventually(lambda: redis.xlen(STREAM) == 0)

    before, after = delivered(redis, "agents.quoting"), delivered(redis, "agents.prices")
    assert sorted(decision["id"] for decision in before + after) == sorted([*sent, "after"])
    assert ({d["catalog"] for d in before}, {d["catalog"] for d in after}) == ({old}, {new})
    for name in ("shunter_decisions_total", "shunter_end_to_end_seconds_count", "shunter_queue_wait_seconds_count"):
        eventually(lambda name=name: sum(worker.metric(name) for worker in workers) == len(sent) + 1)
    assert [beat["trouble"] for beat in json.loads(cli("status", "--json").out)["workers"]] == [None, None]


def test_a_broken_bundle_is_refused_and_a_lost_one_restored(start_worker, registry, bundle, redis, cli):
    worker, client = start_worker(), Client()
    registry.publish(Bundle.of({**bundle.parts, GRAPH: b"junk"}))
    eventually(lambda: "refused bundle" in cli("status").err)
    assert client.wait(client.submit(QUOTE)).catalog == bundle.version
    assert worker.metric("shunter_bundle_loads_total", outcome="refused") >= 1
    with Worker() as latecomer:
        assert latecomer.ready().metric("shunter_bundle_info", version=bundle.version)
        latecomer.stop()
    broken = registry.current()
    registry.publish(bundle)
    refused = cli("rollback")
    assert (refused.code, broken in refused.out, "refused it" in refused.err) == (2, True, True)
    redis.flushall()
    assert eventually(registry.current) == bundle.version
    assert client.wait(client.submit(QUOTE)).scene == "quoting"
    shadow = subprocess.run([*WORKER, "--shadow"], capture_output=True, text=True, timeout=120, check=False)
    assert shadow.returncode == 2
    assert "shadow and live workers" in shadow.stderr


def test_sigterm_finishes_the_batch_in_hand(start_worker, registry, redis):
    worker = start_worker(command=FAULTY)
    Client().submit_many([QUOTE, faulty_worker.TERMINATE, QUOTE])
    assert worker.process.wait(60) == 0
    assert (redis.llen("agents.quoting"), redis.xlen(STREAM)) == (2, 0)


def test_a_worker_that_no_longer_consumes_fails_its_checks_and_killing_it_loses_nothing(start_worker, registry, redis):
    stuck = start_worker(command=FAULTY, SHUNTER_DEADLINE=0.5)
    assert stuck.get("/healthz") == (200, "ok\n")
    ids = Client().submit_many([QUOTE, faulty_worker.HANG, QUOTE])
    eventually(lambda: stuck.get("/healthz") == (503, f"no longer consuming {STREAM}\n"))
    assert stuck.get("/readyz")[0] == 503
    stuck.kill()
    start_worker(SHUNTER_DEADLINE=0.5)
    eventually(lambda: redis.xlen(STREAM) == 0)
    assert [decision["id"] for decision in delivered(redis, "agents.quoting")] == ids[::2]
