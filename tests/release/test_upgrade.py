"""A worker of a release is replaced by one of today's while it has work."""

import json
from collections import Counter

import pytest

from shunter import Client
from tests.release.workshop import THREE_STEPS, WIDE_FIX, answer, leave_a_plan_half_done, queued
from tests.scripted_llm import HANG, ScriptedLlm
from tests.workers import eventually

TEXTS = {
    "resend invoice {}": "agents.accounts",
    "I was overcharged by {} pounds": "agents.accounts",
    "which stars can I see on night {}": "agents.general",
}


def send(redis, numbers):
    """Queue each text for each number at once, and give the queue that each id should reach."""
    expected, batch = {}, redis.pipeline()
    for number in numbers:
        for kind, (text, queue) in enumerate(TEXTS.items()):
            batch.xadd("shunter:requests", {"id": f"{kind}-{number}", "text": text.format(number)})
            expected[f"{kind}-{number}"] = queue
    batch.execute()
    return expected


def delivered(redis):
    return Counter((one["delivery_id"], queue) for queue in set(TEXTS.values()) for one in queued(redis, queue))


@pytest.mark.parametrize("version", ["0.1"])
def test_a_new_worker_finishes_the_backlog_and_the_plan_of_a_stopped_one(release, published, store, start_worker):
    with release.worker(SHUNTER_BATCH_SIZE=1) as old:
        old.ready()
        leave_a_plan_half_done(store, "half-done")
        expected = send(store, range(300))
        eventually(lambda: store.llen("agents.general"))
        assert old.stop() == 0
    # While no worker runs, an agent answers, and a producer adds to the backlog and retries what was decided.
    answer(store, queued(store, "agents.rentals")[0]["delivery_id"], booking="tandem 4")
    expected |= send(store, [0, *range(300, 320)])

    start_worker()
    eventually(lambda: store.xlen("shunter:requests") == 0)
    with Client() as client:
        run = client.wait_plan("half-done", timeout=60)

    assert (run.status, [state.attempt for state in run.steps]) == ("done", [1, 1, 1])
    assert [state.artifacts[0].content for state in run.steps[:2]] == ["tube replaced", "tandem 4"]
    assert delivered(store) == Counter([*expected.items(), ("half-done#part-3.1", "agents.accounts")])
    assert (store.llen("agents.repairs"), store.xlen("agents.rentals"), store.xlen("shunter:dead")) == (0, 1, 0)


@pytest.mark.parametrize("version", ["0.2"])
def test_a_new_worker_takes_over_what_a_killed_one_held(release, published, store, start_worker):
    with ScriptedLlm(lambda call: HANG) as llm, release.worker(SHUNTER_LLM_CONCURRENCY=1, **llm.env) as old:
        old.ready()
        expected = send(store, range(5))
        eventually(lambda: llm.calls and store.llen("agents.accounts") == 10)
        # Its one thread waits for the LLM, so this request's task stays queued.
        store.xadd("shunter:requests", {"id": "code", "text": WIDE_FIX, "repo": "shop", "meta": "[1]"})
        eventually(lambda: store.xpending("shunter:requests", "workers")["pending"] == 6)
        old.kill()

    start_worker(SHUNTER_DEADLINE=2)
    eventually(lambda: store.xlen("shunter:requests") == 0)

    assert delivered(store) == Counter(expected.items())
    assert [(step["delivery_id"], step["meta"]) for step in queued(store, "agents.team")] == [
        ("code#group-1.1", [1]),
        ("code#group-2.1", [1]),
    ]
    assert store.xlen("shunter:dead") == 0


@pytest.mark.parametrize("version", ["0.2"])
def test_a_rolling_update_delivers_each_request_once_and_names_the_earlier_worker(
    cli, release, published, store, start_worker
):
    def warnings():
        return [warning for warning in json.loads(cli("status", "--json").out)["warnings"] if "release" in warning]

    def decided_by(worker):
        expected.update(send(store, range(len(expected), len(expected) + 20)))
        eventually(lambda: store.xlen("shunter:requests") == 0)
        return worker.metric("shunter_decisions_total")

    expected = {}
    with release.worker(SHUNTER_BATCH_SIZE=4) as old:
        old.ready()
        [name] = eventually(lambda: store.smembers("shunter:workers"))
        leave_a_plan_half_done(store, "half-done")
        new = start_worker(SHUNTER_BATCH_SIZE=4)
        before = old.metric("shunter_decisions_total")
        eventually(lambda: decided_by(new) and decided_by(old) > before)
        assert warnings() == [f"{name} runs an earlier release; replace it to finish the upgrade"]
        assert new.metric("shunter_worker_outdated") == new.metric("shunter_worker_outdated", worker=name) == 1
        eventually(lambda: "worker_outdated" in new.log and name in new.log)
        assert old.get("/healthz")[0] == 200
        expected |= send(store, range(10_000, 10_100))
        assert old.stop() == 0
    answer(store, queued(store, "agents.rentals")[0]["delivery_id"], booking="tandem 4")
    with Client() as client:
        assert client.wait_plan("half-done", timeout=60).status == "done"
    eventually(lambda: store.xlen("shunter:requests") == 0)

    assert delivered(store) == Counter([*expected.items(), ("half-done#part-3.1", "agents.accounts")])
    assert (warnings(), new.metric("shunter_worker_outdated"), store.xlen("shunter:dead")) == ([], 0, 0)


OLD_AGENTS = """
from shunter import Agent

def handle(job):
    job.spend(tokens=10)
    job.attach("notes", "".join(artifact.content for artifact in job.inputs) + "x" * 5000)
    agent.stop()

for queue, deliver in [("agents.repairs", "list"), ("agents.rentals", "stream")]:
    agent = Agent(queue, handle, deliver=deliver)
    agent.run()
"""


@pytest.mark.parametrize("version", ["0.2"])
def test_agents_built_on_the_released_kit_carry_out_a_plan_of_a_new_worker(release, published, store, start_worker):
    start_worker()
    with Client() as client:
        request = client.submit(THREE_STEPS)
        release.python("-c", OLD_AGENTS)
        run = client.wait_plan(request, timeout=60)
    assert (run.status, run.spent.tokens, [state.attempt for state in run.steps]) == ("done", 20, [1, 1, 1])
    assert run.steps[1].artifacts[0].content == "x" * 10_000


OLD_PRODUCER = f"""
from shunter import Client

client = Client()
client.wait(client.submit({THREE_STEPS!r}, id="parts"))
client.wait(client.submit({WIDE_FIX!r}, id="code", repo="shop"))
print(len(client.plan("parts").steps), client.plan("code").presets.review.model)
"""


@pytest.mark.parametrize("version", ["0.2"])
def test_a_client_of_the_release_reads_the_plans_of_a_new_worker(release, published, start_worker):
    start_worker()
    assert release.python("-c", OLD_PRODUCER) == "3 largest\n"
