"""Releases a step, that is, sends it to its agent: the checks that come first, and the message."""

import re
from dataclasses import dataclass, replace

from shunter.catalog.section import Destination
from shunter.messages import Assignment, Budget, Decision, Plan
from shunter.plans.artifacts import artifact_problem
from shunter.plans.budget import overrun
from shunter.plans.state import PlanRun, StepRun, StepStatus

_DELIVERY_ID = re.compile(r"(.+)#[\w-]+\.\d+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Release:
    """The message for one attempt at a step, and where to deliver it."""

    destination: Destination
    decision: Decision


def delivery_id(run: PlanRun, state: StepRun) -> str:
    """Return the delivery id of the step's current attempt: `PLAN#STEP.ATTEMPT`."""
    return f"{run.id}#{state.step.id}.{state.attempt}"


def plan_id(delivery_id: str) -> str | None:
    """Return the id of the plan that a delivery belongs to, or None if the delivery is not a step of a plan."""
    match = _DELIVERY_ID.fullmatch(delivery_id)
    return match[1] if match else None


def blocked_reason(run: PlanRun, state: StepRun) -> str | None:
    """Return why a step whose predecessors are done cannot be sent, or None if it can.

    It needs a contract, enough budget left in the plan, and valid artifacts from its predecessors.
    """
    if state.step.contract is None:
        return "it has no contract"
    handoffs = Budget(handoffs=0 if state.attempt else len(state.step.after))
    if over := overrun([run.granted, handoffs, state.left], run.budget):
        return f"over_budget in {over}"
    for earlier in run.before(state):
        reported = earlier.status == "done" and earlier.destination.reports
        if problem := artifact_problem(earlier.artifacts, state.step.needs if reported else ()):
            return f"broken handoff from {earlier.step.id}: {problem}"
    return None


def release(run: PlanRun, state: StepRun, now: float) -> tuple[StepRun, Release]:
    """Start the next attempt at a step. Return the step's new state and the message for its agent."""
    assert state.step.contract
    grant, reports = state.left, state.destination.reports
    if reports:
        # Each attempt gets a share of the seconds, so that time is left for a retry if it never answers.
        grant = replace(grant, seconds=round(grant.seconds / (grant.retries + 1), 3))
    status: StepStatus = "running" if reports else "done"
    started = replace(state, status=status, attempt=state.attempt + 1, released=now, due=now + grant.seconds)
    artifacts = tuple(artifact for earlier in run.before(state) for artifact in earlier.artifacts)
    contract = replace(state.step.contract, budget=grant)
    assignment = Assignment(state.step.id, started.attempt, contract, artifacts, state.step.files, reports)
    return started, Release(state.destination, _message(run, started, assignment))


def _message(run: PlanRun, state: StepRun, assignment: Assignment) -> Decision:
    step = state.step
    decision = run.decision
    if step.layer and step.analysis:
        # The message for one part of a composite says how that part was decided.
        decision = replace(decision, layer=step.layer, confidence=step.confidence, reason=step.reason)
        decision = replace(decision, candidates=step.candidates, analysis=step.analysis)
    return replace(
        decision,
        delivery_id=delivery_id(run, state),
        text=step.text,
        scene=step.scene,
        queue=state.destination.queue,
        plan=Plan(run.budget, tuple(other.step for other in run.steps)),
        original_text=run.decision.text,
        step=assignment,
    )
