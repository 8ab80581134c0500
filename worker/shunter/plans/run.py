"""The supervisor's rules, as a pure state machine. Storage, clocks and queues are the caller's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from shunter.catalog.model import Catalog
from shunter.messages import Budget, Decision, Result
from shunter.plans.artifacts import flaw
from shunter.plans.budget import excess, minus, total
from shunter.plans.drafts import LADDER, draft_topology
from shunter.plans.planner import Infeasible, fund
from shunter.plans.release import Release, delivery_id, obstacle, plan_id, release
from shunter.plans.state import PlanRun, StepRun
from shunter.text import printable

__all__ = ["PlanRun", "Release", "Transition", "begin", "expire", "halt", "plan_id", "report"]

# Enough for an error message; it keeps a pasted traceback out of the state.
MAX_CAUSE = 500

# Queues that take no message now, each with the reason. A step for one of them fails.
Closed = Mapping[str, str] | None


@dataclass(frozen=True, slots=True)
class Transition:
    run: PlanRun
    releases: tuple[Release, ...] = ()


def begin(decision: Decision, catalog: Catalog, now: float) -> Transition:
    """Start the plan of a decision that has one."""
    assert decision.plan
    name = decision.topology.name if decision.topology else None
    steps = tuple(StepRun(step, catalog.destination(step.scene, name)) for step in decision.plan.steps)
    run = PlanRun(decision=replace(decision, plan=None), budget=decision.plan.budget, steps=steps)
    if name and steps[0].destination.reports:
        ladder = {above: catalog.destination(decision.scene, above) for above in LADDER[LADDER.index(name) + 1 :]}
        run = replace(run, ladder=ladder, presets=catalog.config.plans)
    return _advance(run, now)


def report(run: PlanRun, result: Result, now: float, closed: Closed = None) -> Transition:
    """Take an agent's answer. One that is not for a running attempt, being a duplicate or late, changes nothing."""
    for state in run.steps:
        if state.status == "running" and delivery_id(run, state) == result.delivery_id:
            return _advance(_answered(run, state, result, now), now, closed)
    return Transition(run)


def expire(run: PlanRun, now: float, closed: Closed = None) -> Transition:
    """Fail every attempt that has been silent for its share of the step's seconds."""
    silent = [state for state in run.steps if state.status == "running" and state.due <= now]
    for state in silent:
        run = _retry(run, _charged(state, Budget(), now), "no answer in time")
    return _advance(run, now, closed) if silent else Transition(run)


def halt(run: PlanRun, cause: str) -> PlanRun:
    return replace(run.stopped(), status="halted", cause=cause)


def _answered(run: PlanRun, state: StepRun, result: Result, now: float) -> PlanRun:
    over = excess([result.usage], state.left)
    state = _charged(state, result.usage, now)
    if over:
        failed = _fail(replace(run, cause=None), state, f"overspent {over}")
        return halt(failed, str(failed.cause))
    detail = printable(result.detail or "", MAX_CAUSE)
    if result.status == "failed":
        return _retry(run, state, detail or "the agent reported a failure")
    # Checked here as well as at the gate, because only now can the sender be asked again.
    owed = [kind for later in run.steps if state.step.id in later.step.after for kind in later.step.needs]
    if problem := flaw(result.artifacts, owed if result.status == "done" else ()):
        return _retry(run, state, printable(problem, MAX_CAUSE))
    if result.status == "escalate":
        return _escalate(run, replace(state, status="escalated", artifacts=result.artifacts, cause=detail or None))
    return run.updated(replace(state, status="done", artifacts=result.artifacts, cause=None))


def _charged(state: StepRun, usage: Budget, now: float) -> StepRun:
    """Add an attempt's usage. It takes at least the seconds that the supervisor waited for it."""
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
    """Give up the open steps and plan one topology up, from what is neither spent nor in other agents' hands."""
    topology = run.decision.topology
    if not (topology and run.presets) or topology.name == LADDER[-1]:
        return _fail(run, state, f"escalated, but there is no larger topology ({state.cause or 'no reason given'})")
    name = LADDER[LADDER.index(topology.name) + 1]
    larger = replace(topology, name=name, why=f"{topology.why}; escalated from {topology.name}")
    stopped = run.updated(state).stopped()
    drafts = draft_topology(run.decision.text, run.decision.scene, larger, run.presets, after=(state.step.id,))
    try:
        plan = fund(drafts, minus(run.budget, stopped.granted))
    except Infeasible as error:
        return _fail(run, state, f"escalated, but {name} is over_budget in {error}")
    return replace(
        stopped,
        decision=replace(run.decision, topology=larger, queue=run.ladder[name].queue),
        steps=stopped.steps + tuple(StepRun(step, run.ladder[name]) for step in plan.steps),
        escalations=(*run.escalations, topology.name),
        cause=None,
    )


def _advance(run: PlanRun, now: float, closed: Closed = None) -> Transition:
    """Release every step that is ready, and end the plan once nothing is running."""
    if run.status != "running":
        return Transition(run)
    releases = []
    while state := next((state for state in run.steps if _is_ready(run, state)), None):
        if blocked := obstacle(run, state) or (closed or {}).get(state.destination.queue):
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
