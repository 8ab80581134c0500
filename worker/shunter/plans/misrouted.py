"""Sends a step of a plan to another scene, after feedback said that it went to the wrong one."""

from collections.abc import Iterator
from dataclasses import replace

from shunter.catalog.model import Catalog
from shunter.errors import InvalidMessage
from shunter.messages import Decision, Result, Step
from shunter.plans.attempts import find_attempt, is_usable, record_report, reopen
from shunter.plans.budget import minus
from shunter.plans.control import hold_for_approval, replay
from shunter.plans.drafts import WHOLE_REQUEST, StepDraft
from shunter.plans.planner import Infeasible, allocate_budget
from shunter.plans.replanning import current_steps
from shunter.plans.run import fail
from shunter.plans.state import PlanRun, StepRun


def misrouted_step(run: PlanRun, feedback: Result) -> StepRun | None:
    """Return the step that feedback is about, or None if the feedback has been overtaken by events.

    `not_mine` is about one delivery. `feedback` is about the latest delivery of the request, or of the step that it
    names. Raises InvalidMessage if it names only a request that has several parts.
    """
    steps, found = current_steps(run), find_attempt(run, feedback.delivery_id)
    if feedback.status == "feedback":
        if run.decision.layer != "composite":
            return next((state for state in reversed(steps) if state.attempt), steps[0])
        if found is None:
            raise InvalidMessage(f"{run.id!r} has several parts; give the delivery_id of the one that was misrouted")
        return found[0]
    if found is None or found[0] not in steps:
        return None
    state, attempt = found
    if state.destination.reports:
        return state if is_usable(state, attempt) else None
    return state if attempt.number == state.attempt and attempt.status == "open" else None


def as_decision(run: PlanRun, state: StepRun) -> Decision:
    """Return the decision that sent the step to its scene. For one part of a composite, its text is that part."""
    if run.decision.layer != "composite":
        return run.decision
    step = state.step
    part = replace(run.decision, text=step.text, scene=step.scene, queue=state.destination.queue, subject=None)
    return replace(part, layer=step.layer or "exact", detail=state.routed_by, rerouted_from=state.rerouted_from)


def reroutes_between(previous: PlanRun, run: PlanRun) -> Iterator[tuple[Decision, str | None]]:
    """Yield each decision that rerouted the request since `previous`, with the step's id if it is only of one part."""
    if run.decision.rerouted_from != previous.decision.rerouted_from:
        yield run.decision, None
    for before, state in zip(previous.steps, run.steps, strict=False):
        if state.rerouted_from != before.rerouted_from:
            step = state.step
            part = replace(as_decision(run, state), read=None, plan=None)
            yield replace(part, confidence=step.confidence, reason=step.reason, candidates=step.candidates), step.id


def count_refusal(run: PlanRun, feedback: Result, now: float) -> PlanRun:
    """Return the plan with the attempt that an agent refused closed, and its usage counted."""
    found = find_attempt(run, feedback.delivery_id)
    if feedback.status != "not_mine" or found is None or found[1].status == "answered":
        return run
    return run.updated(record_report(*found, feedback.usage, now, final=True))


def reroute_step(run: PlanRun, step_id: str, rerouted: Decision, catalog: Catalog, now: float) -> PlanRun:
    """Return the plan with a step waiting for the scene of `rerouted`. A plan that has ended runs again.

    If the plan has a topology, all of its steps were for the wrong scene, so one step for the request replaces them.
    """
    if run.ended:
        run = replace(replay(run, now), status="running")
    state = next(state for state in run.steps if state.step.id == step_id)
    destination = catalog.destination(rerouted.scene, meta=rerouted.meta)
    if run.decision.layer == "composite":
        how = {name: getattr(rerouted, name) for name in ("layer", "confidence", "reason", "candidates", "analysis")}
        state = replace(state, step=replace(state.step, **how))
        state = replace(state, rerouted_from=rerouted.rerouted_from, routed_by=rerouted.detail)
    elif run.decision.topology:
        stopped = run.updated(replace(state, status="cancelled")).stopped()
        draft = StepDraft(Step(WHOLE_REQUEST, rerouted.scene, rerouted.text), catalog.config.plans.request)
        try:
            [step] = allocate_budget([draft], minus(run.budget, stopped.granted), run.decision.budget).steps
        except Infeasible as error:
            return fail(run, state, f"went to the wrong scene, and rerouting it is over_budget in {error}")
        steps = (*stopped.steps, StepRun(step, destination))
        return hold_for_approval(replace(stopped, decision=rerouted, steps=steps, cause=None))
    else:
        run = replace(run, decision=rerouted)
    state = replace(state, step=replace(state.step, scene=rerouted.scene), destination=destination, artifacts=())
    return hold_for_approval(run.updated(reopen(state, state.left, now)))
