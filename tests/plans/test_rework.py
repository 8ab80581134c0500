import pytest

from shunter.messages import Limits
from shunter.plans.artifacts import make_artifact
from tests.plans.driver import PATCH, DrivenPlan
from tests.plans.samples import decision

GROUPS = ("group-1", "group-2", "group-3")


def under_review(shape="swarm", tokens=0, **options):
    plan = DrivenPlan(decision(topology="MULTIAGENT", shape=shape, groups=3), **options)
    for name in GROUPS:
        plan.answer(name, "done", PATCH, tokens=tokens)
    assert plan.last == ["review"]
    return plan


def test_a_review_sends_the_named_steps_back_with_its_reason_and_then_sees_their_new_work():
    plan, better = under_review(), make_artifact("patch", "+ a better line")
    assert plan.answer("review", "rework", detail="the import\nis missing", steps=("group-2",)) == ["group-2"]
    again = plan.sent["group-2"]
    assert (again.step.attempt, again.step.rework, again.step.rejected) == (2, "the import\nis missing", (PATCH,))
    assert again.text.endswith("the import\nis missing")
    assert plan.answer("group-2", "done", better) == ["review"]
    assert plan.sent["review"].step.artifacts == (PATCH, better, PATCH)
    plan.answer("review")
    assert (plan.run.status, plan.run.reworks, plan.run.spent.retries) == ("done", 1, 0)


def test_steps_of_a_pipeline_are_reworked_in_order():
    plan = under_review("pipeline")
    assert plan.answer("review", "rework", steps=("group-3", "group-1")) == ["group-1"]
    assert (plan.answer("group-1"), plan.answer("group-3")) == (["group-3"], ["review"])


@pytest.mark.parametrize("status", ["rework", "escalate"])
def test_a_change_that_is_never_accepted_ends_failed_with_the_reason(status):
    plan = under_review()
    for _ in range(2):
        assert plan.answer("review", status, detail="tests fail") == list(GROUPS)
        for name in GROUPS:
            plan.answer(name)
    plan.answer("review", status, detail="tests fail")
    assert plan.run.status == "failed"
    assert plan.run.cause == "review: rejected the work (tests fail), but max_reworks (2) is reached"


def test_rework_draws_on_what_the_whole_plan_has_left():
    plan = under_review(tokens=20_000, limits=Limits(tokens=100_000))
    plan.answer("review", "rework", steps=("group-1",), tokens=10_000)
    assert plan.sent["group-1"].step.contract.budget.tokens > plan.run.steps[0].planned_budget.tokens - 20_000
    assert 100_000 - 2 <= plan.run.committed.tokens <= 100_000


def test_rework_that_the_budget_does_not_cover_fails_the_plan():
    plan = under_review(tokens=26_000, limits=Limits(tokens=100_000))
    assert plan.answer("review", "rework", steps=("group-1",), tokens=15_000) == []
    assert (plan.run.status, "over_budget in tokens" in plan.run.cause) == ("failed", True)


@pytest.mark.parametrize("named", ["review", "group-9"])
def test_only_earlier_steps_can_be_sent_back(named):
    plan = under_review()
    plan.answer("review", "rework", steps=(named,))
    assert plan.run.cause.endswith("it can send back only these steps: group-1, group-2, group-3")


def test_a_late_result_from_before_the_rework_is_paid_for_but_not_used():
    plan = DrivenPlan(decision(topology="MULTIAGENT", groups=1))
    plan.wait(1)
    assert plan.wait(700) == ["group-1"]
    plan.answer("group-1", now=701)
    plan.answer("review", "rework", now=702)
    assert plan.answer("group-1", now=703, attempt=1, tokens=40) == []
    assert (plan.statuses["group-1"], plan.run.spent.tokens) == ("running", 40)
