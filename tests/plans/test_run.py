from dataclasses import replace

import pytest

from shunter.messages import Artifact, Budget, Limits, Result, to_json
from shunter.plans.artifacts import MAX_BYTES, make_artifact
from shunter.plans.run import begin, expire, halt, plan_id, report
from tests.plans.samples import catalog, decision, step, with_plan

PATCH = make_artifact("patch", "+ one line")


class DrivenPlan:
    """A plan, and every message that it has sent."""

    def __init__(self, chosen=None, steps=(), limits=None, **config):
        self.sent = {}
        self.take(begin(with_plan(chosen or decision(), limits, catalog(**config), steps), catalog(**config), 0))

    def take(self, transition):
        self.run = transition.run
        self.sent.update({release.decision.step.id: release.decision for release in transition.releases})
        self.last = [release.decision.step.id for release in transition.releases]
        return self.last

    def answer(self, name, status="done", *artifacts, now=1, detail=None, **usage):
        result = Result(self.sent[name].delivery_id, status, Budget(**usage), artifacts, detail)
        return self.take(report(self.run, result, now))

    @property
    def statuses(self):
        return {state.step.id: state.status for state in self.run.steps}


def test_agents_that_do_not_report_get_their_steps_in_order_and_the_plan_is_done():
    plan = DrivenPlan(steps=[step("a", "mute"), step("b", None, after="a")], plans={"request": {"needs": ["patch"]}})
    assert plan.last == ["a", "b"]
    assert [message.queue for message in plan.sent.values()] == ["agents.mute", "agents.general"]
    assert (plan.run.status, plan.run.due) == ("done", None)
    assert plan.answer("a", "failed") == []
    assert plan.run.status == "done"


def test_a_step_is_an_ordinary_decision_with_its_own_text_and_delivery_id():
    message = DrivenPlan(steps=[step("a"), step("b")]).sent["b"]
    assert (message.id, message.scene, message.text, message.original_text) == ("r", "asks", "do b", "rename it")
    assert (message.step.attempt, message.step.reports, plan_id(message.delivery_id)) == (1, True, "r")


@pytest.mark.parametrize("request_id", ["a#b.1", "two\nlines", "x:y/z"])
def test_the_plan_is_found_from_a_delivery_whatever_its_id(request_id):
    plan = DrivenPlan(replace(decision("asks"), id=request_id))
    assert plan_id(plan.sent["request"].delivery_id) == request_id
    assert plan_id("r-17") is None


def test_a_step_gets_only_the_artifacts_of_the_steps_it_depends_on():
    plan = DrivenPlan(steps=[step("a"), step("b"), step("c", after="a"), step("d", after="c")])
    plan.answer("b", "done", make_artifact("secret", "for nobody"))
    plan.answer("a", "done", PATCH)
    plan.answer("c")
    assert plan.sent["c"].step.artifacts == (PATCH,)
    assert plan.sent["d"].step.artifacts == ()


@pytest.mark.parametrize(
    ("artifact", "cause"),
    [
        (Artifact("patch", "altered", PATCH.sha256), "does not match its sha256"),
        (make_artifact("note", "no patch"), "no artifact of kind 'patch'"),
        (make_artifact("patch", "x" * MAX_BYTES), "send a path or URL"),
    ],
)
def test_a_broken_handoff_is_asked_for_again_and_never_passed_on(artifact, cause):
    plan = DrivenPlan(decision(topology="MULTIAGENT", groups=1), plans={"review": {"needs": ["patch"]}})
    assert plan.sent["group-1"].step.contract.done_when.endswith("Artifacts to attach: patch.")
    assert plan.answer("group-1", "done", artifact) == ["group-1"]
    assert plan.answer("group-1", "done", artifact) == []
    assert plan.statuses == {"group-1": "failed", "review": "cancelled"}
    assert cause in plan.run.cause
    assert len(to_json(plan.run)) < 10_000


def tamper(run, index, **changes):
    return run.updated(replace(run.steps[index], **changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: tamper(run, 2, step=replace(run.steps[2].step, contract=None)), "no contract"),
        (lambda run: replace(run, budget=replace(run.budget, tokens=10)), "over_budget in tokens"),
        (lambda run: tamper(run, 0, artifacts=(replace(PATCH, content="altered"),)), "broken handoff from a"),
    ],
)
def test_each_of_the_three_gates_stops_a_step(damage, cause):
    plan = DrivenPlan(steps=[step("a"), step("b"), step("c", after="ab")])
    plan.answer("a", "done", PATCH)
    plan.run = damage(plan.run)
    assert plan.answer("b") == []
    assert plan.run.status == "failed"
    assert cause in plan.run.cause


def test_a_retry_gets_what_the_failed_attempt_left():
    plan = DrivenPlan(decision("asks"), limits=Limits(tokens=1000, seconds=90, retries=2))
    assert plan.sent["request"].step.contract.budget.seconds == 30
    plan.answer("request", "failed", now=10, tokens=400)
    retry = plan.sent["request"].step
    assert retry.attempt == 2
    assert (retry.contract.budget.tokens, retry.contract.budget.seconds, retry.contract.budget.retries) == (600, 40, 1)


def test_a_silent_step_is_retried_within_its_seconds_and_then_fails():
    plan = DrivenPlan(decision("asks"), limits=Limits(seconds=60, retries=1))
    first = plan.sent["request"].delivery_id
    assert plan.take(expire(plan.run, 29.9)) == []
    assert plan.take(expire(plan.run, 30)) == ["request"]
    assert report(plan.run, Result(first, "done"), 31).run is plan.run
    assert plan.take(expire(plan.run, 60)) == []
    assert (plan.run.status, plan.run.cause, plan.run.spent.seconds) == ("failed", "request: no answer in time", 60)


def test_a_failure_cancels_its_dependants_and_lets_the_other_requests_finish():
    plan = DrivenPlan(
        steps=[step("a"), step("b", after="a"), step("c", after="b"), step("d")], limits=Limits(retries=0)
    )
    plan.answer("a", "failed", detail="no such\n\x1b[31mport")
    assert plan.statuses == {"a": "failed", "b": "cancelled", "c": "cancelled", "d": "running"}
    plan.answer("d")
    assert (plan.run.status, plan.run.cause) == ("failed", "a: no such \ufffd[31mport")


def test_overspending_halts_the_plan():
    plan = DrivenPlan(decision(topology="MULTIAGENT"))
    assert plan.answer("group-1", tokens=2**53) == []
    assert plan.statuses == {"group-1": "failed", "group-2": "abandoned", "review": "cancelled"}
    assert (plan.run.status, plan.run.due) == ("halted", None)
    assert plan.run.cause.startswith("group-1: overspent tokens")


def test_a_halted_plan_takes_no_more_results():
    plan = DrivenPlan(steps=[step("a"), step("b", after="a")])
    plan.run = halt(plan.run, "undeliverable")
    assert plan.answer("a") == []
    assert (plan.run.status, plan.run.cause) == ("halted", "undeliverable")


def test_by_default_every_escalation_is_affordable_even_after_spending_everything():
    plan = DrivenPlan(decision(topology="FASTPATH"), topologies={"MULTIAGENT": {"queue": "team", "reports": True}})
    for name, then in [("fastpath", ["subagent"]), ("subagent", ["group-1", "group-2"]), ("group-1", ["explore"])]:
        tokens = plan.sent[name].step.contract.budget.tokens
        assert plan.answer(name, "escalate", make_artifact("notes", name), tokens=tokens) == then
        assert plan.sent[then[0]].step.artifacts[0].content == name
    assert (plan.sent["group-1"].queue, plan.sent["group-1"].topology.name) == ("team", "MULTIAGENT")
    assert plan.sent["explore"].step.contract.budget.tokens == catalog().config.plans.explore.budget.tokens
    for name in ("explore", "read", "synthesise"):
        plan.answer(name)
    assert (plan.run.status, plan.run.escalations) == ("done", ("FASTPATH", "SUBAGENT", "MULTIAGENT"))


def test_an_escalation_is_planned_from_the_unspent_budget():
    plan = DrivenPlan(decision(topology="FASTPATH"), limits=Limits(tokens=10_000))
    plan.answer("fastpath", "escalate", tokens=3000)
    assert plan.sent["subagent"].step.contract.budget.tokens == 7000
    assert plan.answer("subagent", "escalate", tokens=1000) == []
    assert plan.run.status == "failed"
    assert "MULTIAGENT is over_budget in tokens" in plan.run.cause


def test_an_escalation_does_not_grant_again_what_another_agent_still_holds():
    plan = DrivenPlan(decision(topology="MULTIAGENT"), limits=Limits(tokens=100_000))
    held = plan.sent["group-2"].step.contract.budget.tokens
    plan.answer("group-1", "escalate", tokens=5000)
    research = sum(state.budget.tokens for state in plan.run.steps[-3:])
    assert 100_000 - 3 <= 5000 + held + research <= 100_000


@pytest.mark.parametrize("chosen", [decision("asks"), decision(topology="DEEPRESEARCH")])
def test_an_escalation_with_nothing_above_it_ends_the_plan_with_the_reason(chosen):
    plan = DrivenPlan(chosen)
    plan.answer(plan.last[0], "escalate", detail="needs a lawyer")
    assert plan.run.status == "failed"
    assert "no larger topology (needs a lawyer)" in plan.run.cause
