from dataclasses import replace

import pytest

from shunter.catalog.model import Scene
from shunter.messages import Limits
from tests.plans import samples
from tests.plans.driver import DrivenPlan


def attempts(plan, name):
    """Fail a step for as long as it is sent again, and return how often it was sent."""
    now = 1
    while True:
        plan.answer(name, "failed", now=now)
        if plan.statuses[name] == "failed":
            return plan.sent[name].step.attempt
        now = next(state.due for state in plan.run.steps if state.step.id == name)
        assert plan.wait(now) == [name]


@pytest.mark.parametrize(("retries", "limits"), [(0, None), (0, Limits(retries=5)), (1, None), (3, None)])
def test_a_scene_says_how_often_its_requests_are_tried_again(monkeypatch, retries, limits):
    monkeypatch.setattr(samples, "SCENES", (Scene(name="refund", reports=True, retries=retries),))
    assert attempts(DrivenPlan(samples.decision("refund"), limits=limits), "request") == retries + 1


def test_each_part_of_a_message_has_its_own_scenes_retries(monkeypatch):
    monkeypatch.setattr(samples, "SCENES", (*samples.SCENES, Scene(name="refund", reports=True, retries=0)))
    plan = DrivenPlan(steps=[samples.step("a", "refund"), samples.step("b")])
    assert (attempts(plan, "a"), attempts(plan, "b")) == (1, 3)


def test_a_step_that_was_planned_for_another_scene_keeps_to_the_retries_of_its_new_one():
    plan = DrivenPlan(samples.decision("asks"))
    [state] = plan.run.steps
    plan.run = plan.run.updated(replace(state, destination=Scene(name="refund", reports=True, retries=0)))
    assert attempts(plan, "request") == 1
