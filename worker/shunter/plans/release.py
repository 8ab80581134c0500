"""Handing a step to its agent: the three gates, and the message."""

import re
from dataclasses import dataclass, replace

from shunter.catalog.section import Destination
from shunter.messages import Assignment, Budget, Decision, Plan
from shunter.plans.artifacts import flaw
from shunter.plans.budget import excess
from shunter.plans.state import PlanRun, StepRun, StepStatus

_DELIVERY_ID = re.compile(r"(.+)#[\w-]+\.\d+", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Release:
    destination: Destination
    decision: Decision


def delivery_id(run: PlanRun, state: StepRun) -> str:
    return f"{run.id}#{state.step.id}.{state.attempt}"


def plan_id(delivery_id: str) -> str | None:
    """The plan that a delivery belongs to, or None for a decision that was delivered whole."""
    match = _DELIVERY_ID.fullmatch(delivery_id)
    return match[1] if match else None


def obstacle(run: PlanRun, state: StepRun) -> str | None:
    """Say which gate stops a step whose predecessors are done, or None if it may go."""
    if state.step.contract is None:
        return "it has no contract"
    handoffs = Budget(handoffs=0 if state.attempt else len(state.step.after))
    if over := excess([run.granted, handoffs, state.left], run.budget):
        return f"over_budget in {over}"
    for earlier in run.before(state):
        owes = earlier.status == "done" and earlier.destination.reports
        if problem := flaw(earlier.artifacts, state.step.needs if owes else ()):
            return f"broken handoff from {earlier.step.id}: {problem}"
    return None


def release(run: PlanRun, state: StepRun, now: float) -> tuple[StepRun, Release]:
    """Start the next attempt of a step that has passed the gates."""
    assert state.step.contract
    grant, reports = state.left, state.destination.reports
    if reports:
        # An attempt that took all the seconds could never be retried for its silence.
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
