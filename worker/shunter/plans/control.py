"""What a person can do to a plan: cancel it, approve it, or replay it after it failed.

None of these sends a step. They make the steps due, and the next worker that looks at the plan sends them.
"""

from dataclasses import replace

from shunter.errors import ShunterError
from shunter.plans.attempts import reopen
from shunter.plans.budget import largest
from shunter.plans.replanning import current_steps
from shunter.plans.state import PlanRun, PlanStatus


def cancel(run: PlanRun) -> PlanRun:
    """Return the plan ended as `cancelled`. Raises ShunterError if it has ended in another way."""
    if run.ended and run.status != "cancelled":
        raise ShunterError(f"the plan of {run.id!r} has already ended as {run.status}")
    return replace(run.stopped(), status="cancelled", cause="cancelled on request")


def approve(run: PlanRun, now: float) -> PlanRun:
    """Return the plan approved and running. Raises ShunterError if it neither awaits approval nor has it."""
    if run.status != "awaiting_approval":
        if run.approved:
            return run
        raise ShunterError(f"the plan of {run.id!r} is not awaiting approval; it is {run.status}")
    steps = tuple(replace(s, due=max(s.due, now)) if s.status == "waiting" else s for s in run.steps)
    return replace(run, status="running", approved=True, steps=steps)


def replay(run: PlanRun, now: float) -> PlanRun:
    """Return a failed or halted plan running again. Its finished steps stay, and the others get a full budget."""
    for state in current_steps(run):
        if state.status != "done":
            run = run.updated(reopen(state, state.planned_budget, now))
    # Results that came after the plan failed may have left nothing to do.
    status: PlanStatus = "running" if any(state.unfinished for state in run.steps) else "done"
    return replace(run, status=status, cause=None, reworks=0, budget=largest(run.budget, run.committed))
