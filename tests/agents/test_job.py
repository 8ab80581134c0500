import pytest

from shunter import Escalate, Job, NotMine, OverBudget, Rework
from shunter.agents.run_handler import run_job
from shunter.plans.artifacts import artifact_problem
from tests.plans.samples import decision


def test_returning_is_done_with_the_usage_and_artifacts(awaited):
    def handler(job):
        job.spend(calls=1, tokens=300)
        job.spend(calls=1, tokens=200)
        job.attach("quote", f"{job.left.tokens} left")

    result = run_job(handler, Job(awaited))
    assert (result.delivery_id, result.status) == (awaited.delivery_id, "done")
    assert (result.usage.calls, result.usage.tokens) == (2, 500)
    assert result.artifacts[0].content == "500 left"
    assert artifact_problem(result.artifacts, ["quote"]) is None


@pytest.mark.parametrize(
    ("error", "status", "detail"),
    [
        (Escalate("six files"), "escalate", "six files"),
        (Rework("a test fails", "group-1"), "rework", "a test fails"),
        (NotMine("billing"), "not_mine", None),
        (KeyError("port"), "failed", "KeyError: 'port'"),
    ],
)
def test_an_exception_becomes_the_status_even_from_an_async_handler(awaited, error, status, detail):
    async def handler(job):
        job.spend(tokens=10)
        raise error

    result = run_job(handler, Job(awaited))
    assert (result.status, result.detail, result.usage.tokens) == (status, detail, 10)


def test_spending_past_the_contract_stops_the_handler_and_is_still_reported(awaited):
    job = Job(awaited)
    assert job.affords(tokens=1000)
    assert not job.affords(tokens=1001)
    with pytest.raises(OverBudget, match="tokens: 1001 against a budget of 1000"):
        job.spend(tokens=1001)
    assert job.usage.tokens == 1001


def test_spending_cannot_be_taken_back(awaited):
    with pytest.raises(ValueError, match="negative"):
        Job(awaited).spend(tokens=-1)


def test_a_decision_outside_a_plan_has_no_limits():
    job = Job(decision("mute"))
    job.spend(tokens=10**9)
    assert (job.step, job.left, job.inputs) == (None, None, ())


def test_artifacts_that_are_too_large_to_send_fail_the_attempt_with_the_fix(awaited):
    result = run_job(lambda job: job.attach("dump", "x" * 9_000_000), Job(awaited))
    assert (result.status, result.artifacts, "send a path or URL" in result.detail) == ("failed", (), True)
