"""Plans through a real worker, real Redis and the agent kit."""

from contextlib import ExitStack

import pytest

from shunter import Client, Escalate
from shunter.messages import Decision, Result, from_json
from shunter.transport.wire import result_fields
from tests.agents.running import running

SCENES = {
    "quoting": "keywords: [freight]\nreports: true",
    "email": "keywords: [email]\nreports: true\ndeliver: stream",
    "finance": "keywords: [revenue]",
    "code": "keywords: [typo]\nkind: code\nreports: true",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scenes").mkdir()
    (tmp_path / "catalog.yaml").write_text("format: 1\nrepos: {shop: shop}\nplans: {retry_seconds: 0.1}\n")
    for name, rest in SCENES.items():
        (tmp_path / "scenes" / f"{name}.yaml").write_text(f"name: {name}\n{rest}\n")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "cart.py").write_text('def add_item(cart, item):\n    """Add an itme."""\n')
    return tmp_path


def pop(redis, queue):
    for _ in range(60):
        if found := redis.brpop(queue, 1):
            return from_json(Decision, found[1])
    return pytest.fail(f"nothing came on {queue}")


def quote(job):
    job.spend(tokens=100)
    if job.step.attempt == 1:
        raise TimeoutError("the carrier did not answer")
    job.attach("quote", "USD 2,100")


def email(job):
    job.attach("sent", job.inputs[0].content)


def code(job):
    if job.step.id == "fastpath":
        raise Escalate("the word is misspelt in three more places")


def test_plans_run_to_the_end_through_a_retry_an_escalation_and_a_silence(folder, start_worker, redis):
    start_worker(folder)
    with Client() as client, ExitStack() as agents:
        request = client.submit("freight to Lima", budget={"seconds": 1, "retries": 1})
        assert [pop(redis, "agents.quoting").step.attempt for _ in range(2)] == [1, 2]
        silent = client.wait_plan(request, 60)
        assert (silent.status, silent.cause) == ("failed", "request: no answer in time")

        agents.enter_context(running("agents.quoting", quote))
        agents.enter_context(running("agents.email", email, deliver="stream"))
        agents.enter_context(running("agents.code", code))
        text = "show our revenue and quote freight to Oslo, then email it to Bob. Also water the office plants."
        composite = client.wait_plan(client.submit(text), 60)
        escalated = client.wait_plan(client.submit("fix the typo in the docstring of add_item", repo="shop"), 60)

    assert (composite.status, composite.spent.tokens, composite.spent.retries) == ("done", 200, 1)
    assert composite.steps[2].artifacts[0].content == "USD 2,100"
    assert pop(redis, "agents.finance").text == "show our revenue"
    assert pop(redis, "agents.general").layer == "fallback"
    assert not redis.exists("agents.finance", "agents.general")
    assert (escalated.status, escalated.escalations) == ("done", ("FASTPATH",))


def test_killing_the_worker_mid_plan_changes_nothing(folder, start_worker, redis):
    worker = start_worker(folder)
    with Client() as client:
        request = client.submit("quote freight to Oslo and then show our revenue")
        first = pop(redis, "agents.quoting")
        worker.kill()
        for _ in range(2):
            redis.xadd("shunter:results", result_fields(Result(first.delivery_id, "done")))
        start_worker(folder)
        run = client.wait_plan(request, 60)
    assert (run.status, [state.attempt for state in run.steps]) == ("done", [1, 1])
    assert (redis.llen("agents.quoting"), redis.llen("agents.finance")) == (0, 1)
    assert redis.xlen("shunter:plans:ended") == 1
