"""A step's clock, progress reports and late results."""

import pytest

from shunter.messages import Limits
from shunter.plans.attempts import why_unwanted
from shunter.plans.control import replay
from tests.plans.driver import PATCH, DrivenPlan
from tests.plans.samples import decision, step


def one_step(**limits):
    return DrivenPlan(decision("asks"), limits=Limits(**{"seconds": 60, "retries": 2, **limits}))


def timed_out_once(**limits):
    plan = one_step(**limits)
    plan.answer("request", "progress", now=1)
    assert plan.wait(21) == ["request"]
    return plan


@pytest.mark.parametrize("topology", [None, "FASTPATH"])
def test_the_seconds_of_a_request_go_to_its_steps_even_above_their_presets(topology):
    plan = DrivenPlan(decision("code" if topology else "asks", topology), limits=Limits(seconds=7200))
    assert [message.step.contract.budget.seconds for message in plan.sent.values()] == [7200]


def test_an_escalation_gets_the_seconds_that_are_left():
    plan = DrivenPlan(decision(topology="FASTPATH"), limits=Limits(seconds=7200))
    plan.answer("fastpath", "escalate", now=200, seconds=200)
    assert plan.sent["subagent"].step.contract.budget.seconds == 7000


def test_time_in_the_queue_is_not_charged_and_sends_no_second_message():
    plan = one_step()
    for now in range(1, 500, 7):
        assert plan.wait(now, in_queue=["request"]) == []
    plan.answer("request", "progress", now=500)
    assert plan.wait(519.9) == []
    plan.answer("request", now=510)
    assert (plan.run.status, plan.run.spent.seconds) == ("done", 10)


@pytest.mark.parametrize(("rules", "limit"), [({}, 6000), ({"queue_seconds": 45}, 45)])
def test_waiting_in_the_queue_has_its_own_limit(rules, limit):
    plan = DrivenPlan(decision("asks"), plans=rules)
    while not plan.run.ended:
        now = plan.run.due
        assert plan.wait(now, in_queue=["request"]) == []
    assert (now, plan.run.cause) == (limit, f"request: no agent took it from agents.asks within {limit} s")


def test_the_clock_of_an_agent_that_never_reports_progress_starts_when_its_message_has_left_the_queue():
    plan = one_step(retries=1)
    assert (plan.wait(100), plan.wait(129.9), plan.wait(130)) == ([], [], ["request"])
    assert (plan.wait(131), plan.wait(161)) == ([], [])
    assert (plan.run.status, plan.run.cause, plan.run.spent.seconds) == ("failed", "request: no answer in time", 60)


def test_a_message_that_a_consumer_only_prefetched_starts_its_clock_again_at_the_first_report():
    plan = one_step()
    plan.wait(1)
    plan.answer("request", "progress", now=15, seconds=1)
    assert (plan.run.spent.seconds, plan.run.due) == (1, 35)


def test_progress_keeps_a_step_alive_until_its_seconds_are_spent():
    plan = one_step()
    for now in (1, 15, 30, 45, 60):
        assert plan.wait(now, in_queue=["request"]) == []
        plan.answer("request", "progress", now=now, detail=f"at {now}", tokens=now)
    assert (plan.run.steps[0].progress, plan.run.spent.tokens, plan.run.due) == ("at 60", 60, 61)
    assert (plan.wait(61), plan.run.status) == ([], "failed")


def test_progress_is_a_total_so_a_repeated_or_overtaken_report_counts_once():
    plan = one_step()
    for tokens in (300, 300, 100):
        plan.answer("request", "progress", tokens=tokens)
    plan.answer("request", tokens=500)
    plan.answer("request", "progress", tokens=900)
    assert plan.run.spent.tokens == 500


def test_progress_above_the_contract_halts_the_plan():
    plan = one_step(tokens=1000)
    plan.answer("request", "progress", tokens=1001)
    assert plan.run.status == "halted"


def test_late_work_is_used_and_the_spend_of_both_attempts_counts():
    plan = timed_out_once()
    plan.answer("request", "progress", now=22, tokens=10)
    plan.answer("request", "done", PATCH, now=23, attempt=1, tokens=9000)
    assert (plan.run.status, plan.run.steps[0].artifacts, plan.transition.ends) == ("done", (PATCH,), True)
    plan.answer("request", now=30, tokens=9000)
    assert (plan.run.spent.tokens, plan.run.steps[0].artifacts, plan.transition.ends) == (18_000, (PATCH,), False)


def test_a_late_failure_costs_its_tokens_but_no_further_retry():
    plan = timed_out_once()
    assert plan.answer("request", "failed", now=22, attempt=1, tokens=70) == []
    assert (plan.statuses, plan.run.spent.tokens, plan.run.spent.retries) == ({"request": "running"}, 70, 1)


def test_two_attempts_that_together_pass_the_budget_halt_the_plan():
    plan = timed_out_once(tokens=1000)
    plan.answer("request", "progress", now=22, tokens=600)
    plan.answer("request", "progress", now=22, attempt=1, tokens=600)
    assert (plan.run.status, plan.run.spent.tokens) == ("halted", 1200)


def test_a_result_just_past_its_seconds_does_not_block_the_next_step():
    plan = DrivenPlan(steps=[step("a"), step("b", after="a")], limits=Limits(seconds=20))
    assert plan.answer("a", now=11, seconds=10.2) == ["b"]


def test_an_attempt_that_timed_out_is_not_started_but_may_go_on_until_its_retry_is_taken():
    plan = timed_out_once()
    assert why_unwanted(plan.run, "r#request.1", started=False)
    assert why_unwanted(plan.run, "r#request.1", started=True) is None
    plan.answer("request", "progress", now=22)
    assert why_unwanted(plan.run, "r#request.1", started=True)
    assert why_unwanted(plan.run, "r#request.2", started=False) is None


def test_late_work_on_a_step_that_has_failed_lets_a_running_plan_go_on():
    plan = DrivenPlan(steps=[step("a"), step("b", after="a"), step("c")], limits=Limits(retries=0))
    plan.answer("a", "progress")
    plan.wait(700, in_queue=["c"])
    assert plan.statuses == {"a": "failed", "b": "cancelled", "c": "running"}
    assert (plan.answer("a", "done", PATCH, now=701), plan.run.cause) == (["b"], None)


def test_late_work_on_a_plan_that_has_failed_is_kept_and_a_replay_does_not_repeat_it():
    plan = one_step(retries=0)
    plan.answer("request", "progress")
    plan.wait(61)
    plan.answer("request", "done", PATCH, now=70)
    assert (plan.run.status, plan.run.steps[0].artifacts) == ("failed", (PATCH,))
    assert replay(plan.run, 80).status == "done"
