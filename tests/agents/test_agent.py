import subprocess
import sys
import time
from dataclasses import replace

import pytest

from shunter import Agent, ShunterError
from shunter.agents.leased_queue import LeasedQueue
from shunter.agents.queue_consumer import MAX_CRASHES
from shunter.messages import to_json
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.agents.running import running
from tests.plans.samples import decision
from tests.workers import eventually

both_forms = pytest.mark.parametrize("deliver", ["list", "stream"])


def push(redis, deliver, *messages):
    for message in map(to_json, messages):
        redis.lpush("q", message) if deliver == "list" else redis.xadd("q", {"decision": message})


def plain(text):
    return decision("mute", text=text)


@both_forms
def test_messages_are_handled_in_order_and_only_an_awaited_one_is_answered(redis, awaited, first_result, deliver):
    seen = []
    push(redis, deliver, plain("one"), plain("two"))
    with running("q", lambda job: seen.append(job.text), deliver=deliver):
        push(redis, deliver, awaited)
        assert first_result().delivery_id == awaited.delivery_id
    assert seen == ["one", "two", awaited.text]
    assert [fields[b"status"] for _, fields in redis.xrange("shunter:results")].count(b"done") == 1
    assert redis.keys("q:*") == []


@both_forms
def test_the_message_of_a_killed_agent_goes_to_another(redis, awaited, first_result, deliver):
    push(redis, deliver, awaited)
    dies = (
        f"import os, shunter; shunter.Agent('q', lambda job: os.kill(os.getpid(), 9), deliver={deliver!r}, lease=0.2)"
    )
    assert subprocess.run([sys.executable, "-c", f"{dies}.run()"], timeout=120).returncode == -9
    with running("q", lambda job: job.attach("answer", "rescued"), deliver=deliver):
        assert first_result().artifacts[0].content == "rescued"


def test_a_slow_agent_keeps_its_message(redis, awaited, first_result):
    seen = []

    def slow(job):
        seen.append(job.text)
        time.sleep(3.2)

    push(redis, "list", awaited)
    with running("q", slow, lease=1.5), running("q", slow, lease=1.5):
        first_result()
    assert seen == [awaited.text]


def test_a_message_that_keeps_killing_agents_is_set_aside(redis):
    push(redis, "list", plain("poison"))
    for _ in range(MAX_CRASHES):
        eventually(LeasedQueue(redis, Keys("shunter"), "q", "list", lease=1e-6).take)
    seen = []
    with running("q", seen.append):
        assert eventually(lambda: redis.lrange("q:failed", 0, -1)) == [to_json(plain("poison"))]
    assert seen == []


def test_what_fails_with_no_supervisor_to_retry_it_is_kept(redis, awaited, first_result):
    unawaited = replace(awaited, step=replace(awaited.step, reports=False))
    redis.lpush("q", b"not a decision")
    push(redis, "list", unawaited, awaited)
    with running("q", lambda job: 1 / 0):
        assert first_result().status == "failed"
    assert redis.lrange("q:failed", 0, -1) == [to_json(unawaited), b"not a decision"]


def test_an_agent_outlives_redis_and_does_not_repeat_its_work(redis, awaited, caplog):
    stored_plan = redis.get("shunter:plan:r")
    with PrivateRedis("appendonly yes", "appendfsync always") as server:
        settings, seen = Settings(redis_url=server.url), []
        with connect(settings) as redis, running("q", lambda job: seen.append(server.kill()), settings=settings):
            redis.set("shunter:plan:r", stored_plan)
            push(redis, "list", awaited)
            eventually(lambda: "waiting for Redis" in caplog.text)
            server.start()
            eventually(lambda: redis.xlen("shunter:results"))
    assert len(seen) == 1


def test_the_wrong_form_of_queue_is_refused_with_the_fix(redis):
    push(redis, "stream", plain("one"))
    with pytest.raises(ShunterError, match="deliver"):
        Agent("q", print).run()
    assert redis.xlen("q") == 1


def test_the_kit_loads_no_model_and_no_celery():
    code = "import sys; from shunter import Agent, Job, celery_agent; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "chromadb", "onnxruntime", "celery", "sentence_transformers"} & set(loaded)
