"""Long jobs, failures and a person's commands, through Redis and the agent kit."""

import json
import threading
import time

import pytest

from shunter import Cancelled, ShunterError, UnknownRequest
from shunter.serving import metrics
from tests.agents.running import running
from tests.serving.inline import dead_letters
from tests.serving.supervising import answer, settled, supervising, take
from tests.workers import eventually


@pytest.fixture
def client(settings):
    with supervising(settings) as client:
        yield client


def test_a_job_that_needs_most_of_its_seconds_runs_once_even_after_a_longer_wait_in_the_queue(client, redis):
    attempts = []

    def slow(job):
        attempts.append(job.step.attempt)
        time.sleep(2.5)
        job.spend(tokens=9000)

    spend = metrics.AGENT_SPEND.of(None, "agents.quoting", "tokens")._value
    before, request = spend.get(), client.submit("freight to Lima", budget={"seconds": 4})
    time.sleep(2)
    with running("agents.quoting", slow), running("agents.quoting", slow):
        run = client.wait_plan(request, 60)
    assert (run.status, attempts, run.spent.tokens) == ("done", [1], 9000)
    eventually(lambda: spend.get() - before == 9000)


def test_a_silent_agent_is_retried_although_its_queue_is_never_empty_and_its_late_work_is_used(client, redis):
    request = client.submit("freight to Lima", budget={"seconds": 3})
    client.wait(request)
    time.sleep(1.1)
    client.wait(client.submit("freight to Oslo"))
    first = take(redis, "agents.quoting")
    eventually(lambda: client.plan(request).steps[0].attempt == 2)
    answer(redis, first, usage='{"tokens": 70}')
    assert (client.plan(request).status, client.plan(request).spent.tokens) == ("done", 70)

    seen = []
    with running("agents.quoting", lambda job: seen.append(job.text)):
        eventually(lambda: not redis.exists("agents.quoting"))
    assert seen == ["freight to Oslo"]


def test_a_plan_that_fails_is_a_dead_letter_that_can_be_replayed_after_the_plan_has_expired(settings, redis, cli):
    quotes, large = [], "x" * 300_000

    def email(job):
        raise ConnectionError("the mail server is down")

    with supervising(settings, plan_ttl=1) as client:
        with (
            running("agents.quoting", lambda job: quotes.append(job.attach("quote", large))),
            running("agents.email", email, deliver="stream"),
        ):
            started, request = time.monotonic(), client.submit("quote freight to Oslo and then email it to Bob")
            [letter] = eventually(lambda: dead_letters(redis))
        assert time.monotonic() - started > 1
        assert (letter.cause, letter.entry.request_id) == ("plan_failed", request)
        assert "the mail server is down | quote freight" in cli("dead", "list").out

        eventually(lambda: not redis.exists(f"shunter:plan:{request}", f"shunter:artifacts:{request}"))
        with pytest.raises(UnknownRequest, match=r"ended as failed \(part-2: ConnectionError.*SHUNTER_PLAN_TTL"):
            client.wait_plan(request)

        assert cli("dead", "replay", request).out == "Replayed 1.\n"
        inputs = []
        with running("agents.email", lambda job: inputs.append((job.step.attempt, job.inputs)), deliver="stream"):
            eventually(lambda: inputs)
    assert (inputs[0][0], inputs[0][1][0].content, len(quotes), dead_letters(redis)) == (4, large, 1, [])


def test_a_large_artifact_is_stored_once_and_reaches_every_later_step(client, redis):
    large, seen = "ship " * 200_000, []
    with (
        running("agents.quoting", lambda job: job.attach("quote", large)),
        running("agents.email", lambda job: seen.append(job.inputs[0].content), deliver="stream"),
    ):
        request = client.submit("quote freight to Oslo, then email it to Bob, then work out the duty")
        eventually(lambda: redis.exists("agents.customs"))
    assert len(redis.get(f"shunter:plan:{request}") + redis.lindex("agents.customs", 0)) < 30_000
    with running("agents.customs", lambda job: seen.append(job.ancestors["part-1"][0].content)):
        run = client.wait_plan(request, 60)
    assert [*seen, run.steps[0].artifacts[0].content] == [large] * 3
    assert redis.ttl(f"shunter:artifacts:{request}") > 0


@pytest.mark.parametrize("check_in", [lambda job: job.progress(), lambda job: job.spend(tokens=0)])
def test_cancelling_stops_the_running_agent_and_skips_what_is_queued(client, redis, cli, check_in):
    cancelled, seen = threading.Event(), []

    def work(job):
        seen.append(job.text)
        job.spend(tokens=40)
        job.progress("asking \x1b[31mcarriers")
        cancelled.wait(60)
        try:
            job.spend(tokens=2)
        except Cancelled:
            with pytest.raises(Cancelled):
                check_in(job)
            seen.append("stopped")
            raise

    first, second = client.submit_many(["freight to Lima", "freight to Oslo"])
    with running("agents.quoting", work):
        eventually(lambda: (run := client.plan(first)) and run.steps[0].progress)
        listed = {plan["id"]: plan for plan in map(json.loads, cli("plans", "--json").out.splitlines())}
        assert (listed[first]["spent"]["tokens"], listed[second]["steps"][0]["queued"]) == (40, True)
        assert "s ago: asking \ufffd[31mcarriers" in cli("plans").out
        assert client.cancel(second).status == "cancelled"
        assert cli("cancel", first).code == 0
        cancelled.set()
        eventually(lambda: not redis.keys("agents.*"))
    settled(redis)
    run = client.wait_plan(first)
    assert (run.status, run.spent.tokens, seen) == ("cancelled", 42, ["freight to Lima", "stopped"])
    assert (redis.xlen("shunter:plans:ended"), dead_letters(redis), client.plans()) == (2, [], [])
    assert redis.ttl(f"shunter:plan:{first}") > 0


def test_a_plan_above_the_limit_waits_for_approval(client, redis, cli):
    request = client.submit("freight to Lima", budget={"seconds": 7200})
    client.wait(request)
    assert (client.plan(request).status, redis.exists("agents.quoting")) == ("awaiting_approval", 0)
    assert "1 awaiting approval" in cli("status").out
    assert "7,200 seconds" in cli("plans").out
    assert "more than this approval names" in cli("approve", request, "--budget", '{"seconds": 100}').err
    assert client.approve(request, client.plan(request).committed).status == "running"
    assert cli("approve", request).code == 0
    answer(redis, take(redis, "agents.quoting"))
    assert client.wait_plan(request).status == "done"


def test_commands_on_a_request_without_a_running_plan_say_why(client, cli):
    assert "has no plan" in cli("cancel", "never-sent").err
    with pytest.raises(UnknownRequest):
        client.cancel(client.submit("show our revenue"))
    with pytest.raises(ShunterError, match="not awaiting approval"):
        client.approve(client.submit("freight to Lima"))


def test_messages_that_an_agent_gave_up_on_show_in_status_and_can_be_replayed(client, redis, cli):
    redis.lpush("agents.finance", "not a decision")
    with running("agents.finance", lambda job: 1 / 0):
        client.submit("show our revenue")
        eventually(lambda: redis.llen("agents.finance:failed") == 2)
    assert "agents.finance:failed: 2" in cli("status").out
    assert json.loads(cli("status", "--json").out)["failed"] == {"agents.finance": 2}
    assert cli("dead", "replay", "--queue", "agents.finance").out == "Replayed 1.\n"
    assert take(redis, "agents.finance").text == "show our revenue"
    assert redis.lrange("agents.finance:failed", 0, -1) == [b"not a decision"]
    assert "did you mean 'agents.finance'" in cli("dead", "replay", "--queue", "agents.finanse").err


def test_a_worker_counts_a_cancelled_plan_once(client, redis):
    cancelled = metrics.PLANS.of(None, "cancelled")._value
    before, request = cancelled.get(), client.submit("freight to Lima")
    client.cancel(request)
    client.cancel(request)
    eventually(lambda: cancelled.get() > before and not redis.exists("shunter:plans:uncounted:1"))
    assert cancelled.get() == before + 1
