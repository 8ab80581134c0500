from dataclasses import replace

import pytest

from shunter.messages import Artifact, Limits, to_json
from shunter.plans.artifacts import MAX_BYTES, make_artifact
from shunter.plans.attempts import plan_id
from shunter.plans.run import halt
from tests.plans.driver import PATCH, DrivenPlan
from tests.plans.samples import catalog, decision, step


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
    plan = DrivenPlan(
        decision(topology="MULTIAGENT", groups=1), plans={"review": {"needs": ["patch"]}, "retry_seconds": 0}
    )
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
    assert (plan.sent["request"].step.contract.budget.seconds, plan.sent["request"].step.timeout) == (90, 30)
    plan.answer("request", "failed", now=10, tokens=400, seconds=10)
    plan.wait(12)
    retry = plan.sent["request"].step
    assert (retry.attempt, retry.timeout) == (2, 40)
    assert (retry.contract.budget.tokens, retry.contract.budget.seconds, retry.contract.budget.retries) == (600, 80, 1)


def test_retries_back_off_and_the_pauses_cost_no_seconds():
    plan = DrivenPlan(decision("asks"))
    assert plan.answer("request", "failed", now=1) == []
    assert (plan.wait(2.9), plan.wait(3)) == ([], ["request"])
    assert plan.answer("request", "failed", now=3) == []
    assert (plan.wait(10.9), plan.wait(11)) == ([], ["request"])
    plan.answer("request", "failed", now=11)
    assert (plan.run.status, plan.run.spent.seconds) == ("failed", 0)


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
    for name in ("explore", "read", "synthesise", "implement", "review-2"):
        assert plan.run.status == "running"
        plan.answer(name)
    assert (plan.sent["synthesise"].queue, plan.sent["implement"].queue) == ("agents.code", "team")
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
    research = sum(state.budget.tokens for state in plan.run.steps[-5:])
    assert 100_000 - 5 <= 5000 + held + research <= 100_000


@pytest.mark.parametrize("chosen", [decision("asks"), decision(topology="DEEPRESEARCH")])
def test_an_escalation_with_nothing_above_it_ends_the_plan_with_the_reason(chosen):
    plan = DrivenPlan(chosen)
    plan.answer(plan.last[0], "escalate", detail="needs a lawyer")
    assert plan.run.status == "failed"
    assert "no larger topology (needs a lawyer)" in plan.run.cause


@pytest.mark.parametrize(("files", "steps"), [("ab", ["subagent"]), ("abcd", ["group-1"])])
def test_an_escalation_is_planned_from_the_files_that_the_agent_names(files, steps):
    plan = DrivenPlan(decision(topology="FASTPATH"))
    assert plan.answer("fastpath", "escalate", files=tuple(files)) == steps
    assert (plan.run.decision.topology.files, plan.run.decision.topology.settled) == (tuple(files), True)


def test_no_escalation_passes_max_topology():
    chosen = decision(topology="FASTPATH")
    plan = DrivenPlan(replace(chosen, topology=replace(chosen.topology, ceiling="SUBAGENT")))
    assert plan.run.budget.tokens == 120_000
    assert plan.answer("fastpath", "escalate", files=tuple("abcd")) == ["subagent"]
    plan.answer("subagent", "escalate")
    assert (plan.run.status, "max_topology" in plan.run.cause) == ("failed", True)


def test_a_step_can_read_the_artifacts_of_all_its_ancestors_and_a_large_one_is_only_referred_to():
    plan, large = DrivenPlan(decision(topology="MULTIAGENT", shape="pipeline", groups=3)), "x" * 500_000
    plan.answer("group-1", "done", make_artifact("patch", large))
    assert list(plan.transition.contents.values()) == [large]
    plan.answer("group-2", "done", PATCH)
    third = plan.sent["group-3"].step
    assert third.artifacts == (PATCH,)
    assert third.ancestors == {"group-1": (replace(make_artifact("patch", large), content=""),), "group-2": (PATCH,)}
    assert len(to_json(plan.run)) < 20_000


def test_an_agent_cannot_hand_over_a_reference_to_nothing():
    plan = DrivenPlan(decision("asks"), limits=Limits(retries=0))
    plan.answer("request", "done", replace(PATCH, content=""))
    assert "does not match its sha256" in plan.run.cause
