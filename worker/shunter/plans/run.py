"""How a plan advances, as pure functions from one state to the next. The caller stores it and delivers messages."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from shunter.catalog.model import Catalog
from shunter.messages import Budget, Decision, Result
from shunter.plans.artifacts import artifact_problem, as_references, large_contents
from shunter.plans.attempts import (
    backoff_seconds,
    find_attempt,
    is_current,
    is_usable,
    keep_waiting,
    queue_seconds,
    record_report,
    record_taken,
    record_timeout,
)
from shunter.plans.budget import overrun, total
from shunter.plans.control import hold_for_approval
from shunter.plans.drafts import REVIEWS, larger_topologies
from shunter.plans.planner import Infeasible
from shunter.plans.release import Release, blocked_reason, release
from shunter.plans.replanning import current_steps, escalate, send_back
from shunter.plans.state import PlanRun, StepRun
from shunter.text import printable

# Enough for an error message or a progress note; it keeps a pasted traceback out of the state.
MAX_CAUSE = 500
# Enough for a page of review comments. Longer ones can be attached as an artifact.
MAX_REWORK_REASON = 4000

# The queues that refused a message, each with the reason. A step for one of them fails.
RefusingQueues = Mapping[str, str] | None


@dataclass(frozen=True, slots=True)
class Transition:
    """A plan's new state, and what to do when that state is stored.

    `releases` are the messages to deliver, `contents` the large artifacts to store, and `previous` the state before.
    """

    run: PlanRun
    releases: tuple[Release, ...] = ()
    contents: dict[str, str] = field(default_factory=dict)
    previous: PlanRun | None = None

    @property
    def ends(self) -> bool:
        """Whether the plan ends now. Late usage also changes a plan that ended earlier."""
        return self.run.ended and (self.previous is None or self.previous.status != self.run.status)


def begin(decision: Decision, catalog: Catalog, now: float) -> Transition:
    """Return the first state of the decision's plan, with the steps that can start at once."""
    assert decision.plan
    topology, config = decision.topology, catalog.config
    name = topology.name if topology else None
    steps = tuple(StepRun(step, catalog.destination(step.scene, name, decision.meta)) for step in decision.plan.steps)
    run = PlanRun(
        decision=replace(decision, plan=None), budget=decision.plan.budget, steps=steps, rules=config.plans.rules
    )
    if topology and steps[0].destination.reports:
        ladder = {
            above: catalog.destination(decision.scene, above, decision.meta) for above in larger_topologies(topology)
        }
        run = replace(run, ladder=ladder, presets=config.plans, subagent_files=config.selector.subagent_files)
    return advance(hold_for_approval(run), now)


def report(
    run: PlanRun, result: Result, now: float, refusing: RefusingQueues = None, at: float | None = None
) -> Transition:
    """Apply a result or a progress report that an agent sent at the time `at`, by default `now`.

    Its usage always counts, once. The rest is ignored if its step has been finished, given up or reopened since.
    """
    found = find_attempt(run, result.delivery_id)
    if found is None or found[1].status == "answered" or not found[0].destination.reports:
        return Transition(run, previous=run)
    state, attempt = found
    counted = record_report(state, attempt, result.usage, at or now, final=result.status != "progress")
    changed = run.updated(counted)
    # The supervisor's own clock enforces the seconds.
    if not run.ended and (over := overrun([replace(result.usage, seconds=0)], attempt.budget)):
        changed = _halt(changed, counted, over)
    elif is_usable(state, attempt):
        changed = _apply_result(changed, counted, result, is_current(state, attempt), now)
    elif (state.status, attempt.status, result.status) == ("failed", "open", "done") and run.status != "halted":
        changed = _use_late_work(changed, counted, result, now)
    # An attempt that timed out and its retry can each keep to its contract, and still overspend together.
    unfinished = any(other.unfinished for other in changed.steps)
    if unfinished and (over := overrun([replace(changed.spent, seconds=0)], run.budget)):
        changed = halt(changed, f"{state.step.id}: overspent {over}")
    kept = {artifact.sha256 for other in changed.steps for artifact in other.artifacts}
    contents = {digest: content for digest, content in large_contents(result.artifacts).items() if digest in kept}
    return replace(advance(changed, now, refusing), contents=contents, previous=run)


def expire(
    run: PlanRun, now: float, refusing: RefusingQueues = None, at: float | None = None, in_queue: Collection[str] = ()
) -> Transition:
    """Act on the steps that were due by the time `at`, by default `now`.

    `in_queue` holds the ids of the steps whose messages are still in their queues. An agent that sends no progress
    reports never says that it took a step, so the clock of any other step starts now.
    """
    changed = run
    for state in run.steps:
        if state.status != "running" or state.due > (at or now):
            continue
        if not state.queued:
            changed = _retry(changed, record_timeout(state), "no answer in time", now)
        elif state.step.id not in in_queue:
            changed = changed.updated(record_taken(state, now))
        elif waiting := keep_waiting(state, run.rules, now):
            changed = changed.updated(waiting)
        else:
            limit = queue_seconds(state, run.rules)
            changed = fail(changed, state, f"no agent took it from {state.destination.queue} within {limit:g} s")
    return replace(advance(changed, now, refusing), previous=run)


def halt(run: PlanRun, cause: str) -> PlanRun:
    """Return the plan ended as `halted`, with all unfinished steps given up."""
    return replace(run.stopped(), status="halted", cause=cause)


def fail(run: PlanRun, state: StepRun, cause: str) -> PlanRun:
    """Return the plan with one step failed. The first failure becomes the plan's cause."""
    failed = run.updated(replace(state, status="failed", cause=cause))
    return replace(failed, cause=run.cause or f"{state.step.id}: {cause}")


def advance(run: PlanRun, now: float, refusing: RefusingQueues = None) -> Transition:
    """Release every step that is ready, and end the plan once nothing is left to wait for."""
    if run.ended:
        return Transition(run)
    for state in run.steps:
        if state.status == "waiting" and 0 < state.due <= now:
            run = run.updated(replace(state, due=0))
    releases = []
    while run.status == "running" and (ready := next((state for state in run.steps if _is_ready(run, state)), None)):
        if blocked := blocked_reason(run, ready) or (refusing or {}).get(ready.destination.queue):
            run = fail(run, ready, blocked)
        else:
            started, message = release(run, ready, now)
            run = run.updated(started)
            releases.append(message)
    run = _cancel_dependants(run)
    if run.due is None or not any(state.unfinished for state in run.steps):
        run = replace(run.stopped(), status="failed" if run.cause else "done")
    return Transition(run, tuple(releases))


def _apply_result(run: PlanRun, state: StepRun, result: Result, current: bool, now: float) -> PlanRun:
    """Apply a result whose usage is counted. If it is not `current`, its attempt timed out and was retried already."""
    detail = printable(result.detail or "", MAX_CAUSE)
    if result.status == "progress":
        return run.updated(replace(state, progress=detail, progress_at=now)) if detail else run
    # Artifacts are checked again before a later step is sent, but only now can their sender be retried.
    needed = [kind for later in run.steps if state.step.id in later.step.after for kind in later.step.needs]
    problem = artifact_problem(result.artifacts, needed if result.status == "done" else ())
    if result.status == "failed" or problem:
        cause = detail or "the agent reported a failure" if result.status == "failed" else str(problem)
        retry_at = now + backoff_seconds(state, run.rules)
        return _retry(run, state, printable(cause, MAX_CAUSE), retry_at) if current else run
    state = replace(state, artifacts=as_references(result.artifacts), cause=detail or None)
    if result.status == "done":
        return run.updated(replace(state, status="done", cause=None, files=result.files, lines=result.lines))
    try:
        return hold_for_approval(_replan(run, state, result, now))
    except Infeasible as error:
        return fail(run, state, str(error))


def _use_late_work(run: PlanRun, state: StepRun, result: Result, now: float) -> PlanRun:
    """Apply a `done` result to a step that failed for want of it.

    A plan that is still running goes on with the step's dependants. One that has ended stays so, since its ending has
    been announced, but a replay will not repeat the step.
    """
    run = _apply_result(run, state, result, False, now)
    if run.ended:
        return run
    for other in current_steps(run):
        if other.status == "cancelled":
            run = run.updated(replace(other, status="waiting"))
    causes = (f"{other.step.id}: {other.cause}" for other in current_steps(run) if other.status == "failed")
    return replace(run, cause=next(causes, None))


def _replan(run: PlanRun, state: StepRun, result: Result, now: float) -> PlanRun:
    """Escalate or send steps back. A review that escalates has rejected the change, so it too sends steps back."""
    if result.status == "escalate" and state.step.id not in REVIEWS:
        return escalate(run, replace(state, status="escalated"), result.files)
    reason = (result.detail or "no reason given")[:MAX_REWORK_REASON]
    try:
        return send_back(run, state, result.steps, reason, now)
    except Infeasible as error:
        raise Infeasible(f"rejected the work ({printable(reason, MAX_CAUSE)}), but {error}") from None


def _retry(run: PlanRun, state: StepRun, cause: str, retry_at: float) -> PlanRun:
    # A step that was rerouted or escalated has a budget that was not made for its destination.
    allowed = state.destination.retries
    is_allowed = allowed is None or state.spent.retries < allowed
    if not (is_allowed and state.left.retries and state.left.seconds):
        return fail(run, state, cause)
    spent = total([state.spent, Budget(retries=1)])
    return run.updated(replace(state, status="waiting", due=retry_at, spent=spent, cause=cause))


def _halt(run: PlanRun, state: StepRun, overspent: str) -> PlanRun:
    cause = f"overspent {overspent}"
    return halt(fail(run, state, cause) if state.unfinished else run, f"{state.step.id}: {cause}")


def _is_ready(run: PlanRun, state: StepRun) -> bool:
    if state.status != "waiting" or state.due:
        return False
    return all(earlier.status in ("done", "escalated") for earlier in run.ancestors(state))


def _cancel_dependants(run: PlanRun) -> PlanRun:
    for state in run.steps:
        if state.status == "waiting" and any(other.status in ("failed", "cancelled") for other in run.ancestors(state)):
            run = run.updated(replace(state, status="cancelled"))
    return run
