import math
from dataclasses import replace

import pytest

from shunter import ShunterError
from shunter.messages import Limits
from shunter.plans.attempts import why_unwanted
from shunter.plans.control import approve, asked_budget, cancel, replay
from shunter.plans.misrouted import reroute_step
from tests.plans.driver import DrivenPlan
from tests.plans.samples import catalog, decision, step


def test_a_cancelled_plan_sends_nothing_more_but_still_counts_what_was_spent():
    plan = DrivenPlan(steps=[step("a"), step("b", after="a")])
    plan.run = cancel(plan.run)
    assert why_unwanted(plan.run, "r#a.1", started=True) == "its plan was cancelled"
    assert plan.answer("a", tokens=30) == []
    assert (plan.run.status, plan.run.spent.tokens, cancel(plan.run)) == ("cancelled", 30, plan.run)


def test_a_plan_that_has_ended_cannot_be_cancelled_or_approved():
    plan = DrivenPlan(decision("asks"))
    plan.answer("request")
    with pytest.raises(ShunterError, match="already ended as done"):
        cancel(plan.run)
    with pytest.raises(ShunterError, match="not awaiting approval"):
        approve(plan.run, 2)


@pytest.mark.parametrize("config", [{"approve_above": {"tokens": 20_000}}, {"plans": {"approve_above": {"calls": 10}}}])
def test_each_escalation_above_the_limit_waits_for_approval_but_the_reserve_does_not_count(config):
    plan = DrivenPlan(decision(topology="FASTPATH"), **config)
    for name, then in [("fastpath", ["subagent"]), ("subagent", ["group-1", "group-2"])]:
        assert plan.answer(name, "escalate") == []
        assert (plan.wait(10**6), plan.run.status, plan.run.due) == ([], "awaiting_approval", math.inf)
        plan.run = approve(plan.run, 1, Limits(**asked_budget(plan.run)))
        assert plan.wait(plan.run.due) == then


def test_an_approval_meant_for_what_a_plan_asked_before_it_escalated_is_refused():
    plan = DrivenPlan(decision(topology="SUBAGENT"), approve_above={"tokens": 20_000})
    seen = Limits(tokens=plan.run.committed.tokens)
    plan.run = approve(plan.run, 1, seen)
    plan.wait(1)
    plan.answer("subagent", "escalate")
    for stale in (seen, None, Limits()):
        with pytest.raises(ShunterError, match=f'now asks for {{"tokens": {plan.run.committed.tokens}}}'):
            approve(plan.run, 2, stale)


def test_a_plan_above_the_limit_sends_nothing_even_to_agents_that_do_not_report():
    plan = DrivenPlan(steps=[step("a", "mute"), step("b", "mute")], approve_above={"tokens": 60_000})
    assert (plan.last, plan.run.status) == ([], "awaiting_approval")
    plan.run = approve(plan.run, 5)
    assert (plan.wait(5), plan.run.status) == (["a", "b"], "done")


def test_a_replay_keeps_finished_steps_and_gives_the_rest_a_full_budget_under_new_delivery_ids():
    plan = DrivenPlan(steps=[step("a"), step("b", after="a"), step("c", after="b")], limits=Limits(retries=0))
    plan.answer("a", tokens=50_000)
    plan.answer("b", "failed", tokens=50_000)
    plan.run = replay(plan.run, 9)
    assert plan.wait(9) == ["b"]
    assert (plan.sent["b"].delivery_id, plan.sent["b"].step.contract.budget.tokens) == ("r#b.2", 50_000)
    assert plan.answer("b", now=10, tokens=50_000) == ["c"]
    plan.answer("c", now=11)
    assert (plan.run.status, plan.run.cause) == ("done", None)


def test_a_replay_does_not_bring_back_the_steps_of_an_earlier_topology():
    plan = DrivenPlan(decision(topology="MULTIAGENT"), plans={"explore": {"budget": {"retries": 0}}})
    plan.answer("group-1", "escalate")
    plan.answer("explore", "failed")
    plan.run = replay(plan.run, 9)
    assert plan.wait(9) == ["explore"]


def test_a_cancelled_plan_is_not_said_to_be_approved():
    plan = DrivenPlan(decision("asks"), approve_above={"tokens": 1})
    with pytest.raises(ShunterError, match="it is cancelled"):
        approve(cancel(approve(plan.run, 1)), 2)


def test_a_replay_that_passes_the_limit_waits_for_approval():
    plan = DrivenPlan(steps=[step("a")], limits=Limits(retries=0), approve_above={"tokens": 60_000})
    plan.answer("a", "failed", tokens=50_000)
    plan.run = replay(plan.run, 9)
    assert (plan.wait(9), plan.run.status) == ([], "awaiting_approval")
    plan.run = approve(plan.run, 10)
    assert plan.wait(10) == ["a"]


def test_a_plan_that_feedback_makes_small_no_longer_waits_for_approval():
    plan = DrivenPlan(decision(topology="MULTIAGENT"), approve_above={"tokens": 60_000})
    assert plan.run.status == "awaiting_approval"
    rerouted = replace(plan.run.decision, scene="mute", topology=None)
    plan.run = reroute_step(plan.run, "group-1", rerouted, catalog(), 1)
    assert (plan.wait(1), plan.run.status) == (["request"], "done")
