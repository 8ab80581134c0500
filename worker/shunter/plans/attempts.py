"""The accounts and the clock of a step's attempts, and whether an attempt is still wanted."""

import re
from dataclasses import replace

from shunter.catalog.presets import PlanRules
from shunter.messages import Budget
from shunter.plans.budget import largest, minus, total
from shunter.plans.state import Attempt, PlanRun, StepRun

_DELIVERY_ID = re.compile(r"(.+)#[\w-]+\.\d+", re.DOTALL)
_REROUTED_SUFFIX = re.compile(r"#reroute-\d+\Z")
# The seconds between looks at the queue of a step that no agent has reported on. The pause doubles from the first to
# the second, because each look rewrites the plan.
_QUEUE_CHECK_SECONDS = (1, 300)
# By default a step may wait for a backlog of this many steps like it, and at least while an agent restarts.
_QUEUE_FACTOR, _LEAST_QUEUE_SECONDS = 10, 20
# Each retry waits this many times longer than the one before, up to the limit.
_BACKOFF_FACTOR, _MAX_BACKOFF_SECONDS = 4, 600


def delivery_id(run: PlanRun, state: StepRun, number: int | None = None) -> str:
    """Return `PLAN#STEP.ATTEMPT` for one of the step's attempts, by default the latest."""
    return f"{run.id}#{state.step.id}.{number or state.attempt}"


def plan_id(delivery_id: str) -> str | None:
    """Return the id of the plan that a delivery belongs to, or None if the delivery is not a step of a plan."""
    match = _DELIVERY_ID.fullmatch(delivery_id)
    return match[1] if match else None


def rerouted_id(delivery_id: str, number: int) -> str:
    """Return the delivery id of a whole request when it is rerouted for the `number`th time."""
    return f"{_REROUTED_SUFFIX.sub('', delivery_id)}#reroute-{number}"


def request_id(delivery_id: str) -> str:
    """Return the id of the request that a delivery belongs to."""
    delivery_id = _REROUTED_SUFFIX.sub("", delivery_id)
    return plan_id(delivery_id) or delivery_id


def find_attempt(run: PlanRun, delivery: str) -> tuple[StepRun, Attempt] | None:
    """Return the step and the attempt with this delivery id, or None."""
    pairs = ((state, attempt) for state in run.steps for attempt in state.attempts)
    return next((pair for pair in pairs if delivery_id(run, pair[0], pair[1].number) == delivery), None)


def is_current(state: StepRun, attempt: Attempt) -> bool:
    """Return whether this is the attempt that the step is waiting for."""
    return state.status == "running" and attempt.number == state.attempt


def is_usable(state: StepRun, attempt: Attempt) -> bool:
    """Return whether the attempt's result would still be used. That of one that timed out is, until the step ends."""
    return state.unfinished and attempt.status == "open"


def why_unwanted(run: PlanRun, delivery: str, started: bool) -> str | None:
    """Return why an agent should drop a delivery, or None if it should work on it.

    An attempt that has timed out is not worth starting. If it has `started`, it may go on until another agent takes
    the retry.
    """
    if run.status == "cancelled":
        return "its plan was cancelled"
    if (found := find_attempt(run, delivery)) is None:
        return "it is not an attempt of the stored plan"
    state, attempt = found
    if not state.destination.reports and attempt.number == state.attempt:
        return None
    if not is_usable(state, attempt):
        return f"its plan has ended as {run.status}" if run.ended else "its step is over or has been sent again"
    later = [other for other in state.attempts if other.number > attempt.number and other.status == "open"]
    if any(other.taken or not started for other in later):
        return "it timed out, and its step has been sent again"
    return None


def start_attempt(state: StepRun, now: float) -> StepRun:
    """Return the step with a new attempt in its queue. If its agent does not report, the step is done at once."""
    budget = state.left
    # The timeout is a share of the seconds, so that time is left for the retries if the agent goes silent.
    attempt = Attempt(state.attempt + 1, budget, timeout=round(budget.seconds / (budget.retries + 1), 3))
    return replace(
        state,
        status="running" if state.destination.reports else "done",
        attempt=attempt.number,
        attempts=(*state.attempts, attempt),
        released=now,
        due=now + _QUEUE_CHECK_SECONDS[0],
    )


def record_report(state: StepRun, attempt: Attempt, usage: Budget, at: float, final: bool) -> StepRun:
    """Count what an agent reported at the time `at`, and extend the time limit if its attempt is the current one.

    `usage` is the attempt's total so far, so a report that comes twice or out of order counts once.
    """
    if is_current(state, attempt):
        taken = attempt.taken
        # The agent's own clock is better than the supervisor's guess from the queue.
        if taken is None or (attempt.reported is None and usage.seconds):
            taken = max(at - usage.seconds, state.released)
        attempt = replace(attempt, taken=taken, reported=max(at, attempt.reported or at))
        state = replace(state, due=_time_limit(attempt))
        usage = largest(usage, _time_used(attempt, min(at, state.due)))
    return _charge(state, replace(attempt, status="answered") if final else attempt, usage)


def record_taken(state: StepRun, now: float) -> StepRun:
    """Start the clock of a step that has left its queue although no agent has reported on it."""
    attempt = replace(state.attempts[-1], taken=now)
    return replace(_charge(state, attempt, Budget()), due=_time_limit(attempt))


def record_timeout(state: StepRun) -> StepRun:
    """Charge the current attempt the seconds up to its time limit."""
    return _charge(state, state.attempts[-1], _time_used(state.attempts[-1], state.due))


def keep_waiting(state: StepRun, rules: PlanRules, now: float) -> StepRun | None:
    """Return a step that is still in its queue with the time of the next look, or None if it has waited too long."""
    limit = state.released + queue_seconds(state, rules)
    shortest, longest = _QUEUE_CHECK_SECONDS
    pause = min(max(now - state.released, shortest), longest)
    return replace(state, due=min(now + pause, limit)) if now < limit else None


def queue_seconds(state: StepRun, rules: PlanRules) -> float:
    """Return how long the step may wait in its queue."""
    return rules.queue_seconds or max(_QUEUE_FACTOR * state.planned_budget.seconds, _LEAST_QUEUE_SECONDS)


def backoff_seconds(state: StepRun, rules: PlanRules) -> float:
    """Return how long a step whose attempt failed waits before its retry."""
    factor: int = _BACKOFF_FACTOR ** min(state.spent.retries, 20)
    return min(rules.retry_seconds * factor, max(_MAX_BACKOFF_SECONDS, rules.retry_seconds))


def reopen(state: StepRun, grant: Budget, now: float) -> StepRun:
    """Return the step as waiting to be done afresh, with `grant` to spend. Earlier attempts' results are not used."""
    attempts = tuple(replace(a, status="superseded") if a.status == "open" else a for a in state.attempts)
    return replace(state, status="waiting", due=now, attempts=attempts, raised_budget=total([state.spent, grant]))


def _time_limit(attempt: Attempt) -> float:
    assert attempt.taken is not None
    return min((attempt.reported or attempt.taken) + attempt.timeout, attempt.taken + attempt.budget.seconds)


def _time_used(attempt: Attempt, until: float) -> Budget:
    assert attempt.taken is not None
    return Budget(seconds=max(round(until - attempt.taken, 3), 0))


def _charge(state: StepRun, attempt: Attempt, usage: Budget) -> StepRun:
    """Store `attempt` in the step with at least `usage`, and add the increase to what the step has spent."""
    charged = replace(attempt, usage=largest(attempt.usage, usage))
    attempts = tuple(charged if old.number == attempt.number else old for old in state.attempts)
    return replace(state, attempts=attempts, spent=total([state.spent, minus(charged.usage, attempt.usage)]))
