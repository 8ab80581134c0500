"""Releases a step, that is, sends it to its agent: the checks that come first, and the message."""

from dataclasses import dataclass, replace

from shunter.catalog.section import Destination
from shunter.messages import Assignment, Budget, Decision, Plan
from shunter.plans.artifacts import artifact_problem
from shunter.plans.attempts import delivery_id, start_attempt
from shunter.plans.budget import overrun
from shunter.plans.state import PlanRun, StepRun


@dataclass(frozen=True, slots=True)
class Release:
    """The message for one attempt at a step, and where to deliver it. Its large artifacts are still references."""

    destination: Destination
    decision: Decision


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
        if problem := artifact_problem(earlier.artifacts, state.step.needs if reported else (), references=True):
            return f"broken handoff from {earlier.step.id}: {problem}"
    return None


def release(run: PlanRun, state: StepRun, now: float) -> tuple[StepRun, Release]:
    """Start the next attempt at a step. Return the step's new state and the message for its agent."""
    started = start_attempt(state, now)
    return started, Release(state.destination, _message(run, started))


def _message(run: PlanRun, state: StepRun) -> Decision:
    step = state.step
    decision = run.decision
    if step.layer and step.analysis:
        # The message for one part of a composite says how that part was decided.
        decision = replace(decision, layer=step.layer, confidence=step.confidence, reason=step.reason)
        decision = replace(decision, candidates=step.candidates, analysis=step.analysis)
    return replace(
        decision,
        delivery_id=delivery_id(run, state),
        # An agent that reads only `text` must learn why it has the step again.
        text=f"{step.text}\nThis step was sent back: {state.rework}" if state.rework else step.text,
        scene=step.scene,
        queue=state.destination.queue,
        plan=Plan(run.budget, tuple(other.step for other in run.steps)),
        original_text=run.decision.text,
        rerouted_from=state.rerouted_from or decision.rerouted_from,
        step=_assignment(run, state),
    )


def _assignment(run: PlanRun, state: StepRun) -> Assignment:
    assert state.step.contract
    attempt = state.attempts[-1]
    return Assignment(
        id=state.step.id,
        attempt=attempt.number,
        contract=replace(state.step.contract, budget=attempt.budget),
        artifacts=tuple(artifact for earlier in run.before(state) for artifact in earlier.artifacts),
        files=state.step.files,
        reports=state.destination.reports,
        sent=state.released,
        timeout=attempt.timeout,
        ancestors={earlier.step.id: earlier.artifacts for earlier in run.ancestors(state)},
        rework=state.rework,
        rejected=state.artifacts if state.rework else (),
    )
