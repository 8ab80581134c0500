"""How a plan advances, as pure functions from one state to the next. The caller stores it and delivers messages."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from shunter.catalog.model import Catalog
from shunter.messages import Budget, Decision, Result
from shunter.plans.artifacts import artifact_problem
from shunter.plans.budget import minus, overrun, total
from shunter.plans.drafts import LADDER, draft_topology
from shunter.plans.planner import Infeasible, allocate_budget
from shunter.plans.release import Release, blocked_reason, delivery_id, plan_id, release
from shunter.plans.state import PlanRun, StepRun
from shunter.text import printable

__all__ = ["PlanRun", "Release", "Transition", "begin", "expire", "halt", "plan_id", "report"]

# Enough for an error message; it keeps a pasted traceback out of the state.
MAX_CAUSE = 500

# The queues that refused a message, each with the reason. A step for one of them fails.
RefusingQueues = Mapping[str, str] | None


@dataclass(frozen=True, slots=True)
class Transition:
    """A plan's new state, and the messages to deliver when that state is stored."""

    run: PlanRun
    releases: tuple[Release, ...] = ()


def begin(decision: Decision, catalog: Catalog, now: float) -> Transition:
    """Return the first state of the decision's plan, with the steps that can start at once."""
    assert decision.plan
    name = decision.topology.name if decision.topology else None
    steps = tuple(StepRun(step, catalog.destination(step.scene, name)) for step in decision.plan.steps)
    run = PlanRun(decision=replace(decision, plan=None), budget=decision.plan.budget, steps=steps)
    if name and steps[0].destination.reports:
        ladder = {above: catalog.destination(decision.scene, above) for above in LADDER[LADDER.index(name) + 1 :]}
        run = replace(run, ladder=ladder, presets=catalog.config.plans)
    return _advance(run, now)


def report(run: PlanRun, result: Result, now: float, closed: RefusingQueues = None) -> Transition:
    """Apply an agent's result. A result that is not for a running attempt (a duplicate or a late one) is ignored."""
    for state in run.steps:
        if state.status == "running" and delivery_id(run, state) == result.delivery_id:
            return _advance(_apply_result(run, state, result, now), now, closed)
    return Transition(run)


def expire(run: PlanRun, now: float, closed: RefusingQueues = None) -> Transition:
    """Retry or fail each step whose attempt has passed its time limit without a result."""
    overdue = [state for state in run.steps if state.status == "running" and state.due <= now]
    for state in overdue:
        run = _retry(run, _add_usage(state, Budget(), now), "no answer in time")
    return _advance(run, now, closed) if overdue else Transition(run)


def halt(run: PlanRun, cause: str) -> PlanRun:
    """Return the plan ended as `halted`, with all unfinished steps given up."""
    return replace(run.stopped(), status="halted", cause=cause)


def _apply_result(run: PlanRun, state: StepRun, result: Result, now: float) -> PlanRun:
    over = overrun([result.usage], state.left)
    state = _add_usage(state, result.usage, now)
    if over:
        failed = _fail(replace(run, cause=None), state, f"overspent {over}")
        return halt(failed, str(failed.cause))
    detail = printable(result.detail or "", MAX_CAUSE)
    if result.status == "failed":
        return _retry(run, state, detail or "the agent reported a failure")
    # Artifacts are checked again before a later step is sent, but only now can their sender be retried.
    needed = [kind for later in run.steps if state.step.id in later.step.after for kind in later.step.needs]
    if problem := artifact_problem(result.artifacts, needed if result.status == "done" else ()):
        return _retry(run, state, printable(problem, MAX_CAUSE))
    if result.status == "escalate":
        return _escalate(run, replace(state, status="escalated", artifacts=result.artifacts, cause=detail or None))
    return run.updated(replace(state, status="done", artifacts=result.artifacts, cause=None))


def _add_usage(state: StepRun, usage: Budget, now: float) -> StepRun:
    """Add an attempt's usage to the step. Its seconds are at least the time that the supervisor waited for it."""
    waited = round(min(now, state.due) - state.released, 3)
    return replace(state, spent=total([state.spent, replace(usage, seconds=max(usage.seconds, waited))]))


def _retry(run: PlanRun, state: StepRun, cause: str) -> PlanRun:
    if not (state.left.retries and state.left.seconds):
        return _fail(run, state, cause)
    return run.updated(replace(state, status="waiting", spent=total([state.spent, Budget(retries=1)]), cause=cause))


def _fail(run: PlanRun, state: StepRun, cause: str) -> PlanRun:
    failed = run.updated(replace(state, status="failed", cause=cause))
    return replace(failed, cause=run.cause or f"{state.step.id}: {cause}")


def _escalate(run: PlanRun, state: StepRun) -> PlanRun:
    """Give up the unfinished steps and plan the next larger topology, from the budget that is not yet granted."""
    topology = run.decision.topology
    if not (topology and run.presets) or topology.name == LADDER[-1]:
        return _fail(run, state, f"escalated, but there is no larger topology ({state.cause or 'no reason given'})")
    name = LADDER[LADDER.index(topology.name) + 1]
    larger = replace(topology, name=name, why=f"{topology.why}; escalated from {topology.name}")
    stopped = run.updated(state).stopped()
    drafts = draft_topology(run.decision.text, run.decision.scene, larger, run.presets, after=(state.step.id,))
    try:
        plan = allocate_budget(drafts, minus(run.budget, stopped.granted))
    except Infeasible as error:
        return _fail(run, state, f"escalated, but {name} is over_budget in {error}")
    return replace(
        stopped,
        decision=replace(run.decision, topology=larger, queue=run.ladder[name].queue),
        steps=stopped.steps + tuple(StepRun(step, run.ladder[name]) for step in plan.steps),
        escalations=(*run.escalations, topology.name),
        cause=None,
    )


def _advance(run: PlanRun, now: float, closed: RefusingQueues = None) -> Transition:
    """Release every step that is ready, and end the plan once nothing is running."""
    if run.status != "running":
        return Transition(run)
    releases = []
    while state := next((state for state in run.steps if _is_ready(run, state)), None):
        if blocked := blocked_reason(run, state) or (closed or {}).get(state.destination.queue):
            run = _fail(run, state, blocked)
        else:
            started, message = release(run, state, now)
            run = run.updated(started)
            releases.append(message)
    run = _cancel_dependants(run)
    if run.due is None:
        run = replace(run.stopped(), status="failed" if run.cause else "done")
    return Transition(run, tuple(releases))


def _is_ready(run: PlanRun, state: StepRun) -> bool:
    return state.status == "waiting" and all(earlier.status in ("done", "escalated") for earlier in run.before(state))


def _cancel_dependants(run: PlanRun) -> PlanRun:
    # A plan lists a step after those it depends on, so one pass reaches them all.
    for state in run.steps:
        if state.status == "waiting" and any(other.status in ("failed", "cancelled") for other in run.before(state)):
            run = run.updated(replace(state, status="cancelled"))
    return run
