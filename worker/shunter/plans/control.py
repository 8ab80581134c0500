"""What a person can do to a plan: cancel it, approve it, or replay it after it failed.

None of these sends a step. They make the steps due, and the next worker that looks at the plan sends them.
"""

from dataclasses import asdict, replace

from shunter.errors import ShunterError
from shunter.plans.attempts import reopen
from shunter.plans.budget import largest
from shunter.plans.replanning import current_steps
from shunter.plans.state import PlanRun


def cancel(run: PlanRun) -> PlanRun:
    """Return the plan ended as `cancelled`. Raises ShunterError if it has ended in another way."""
    if run.ended and run.status != "cancelled":
        raise ShunterError(f"the plan of {run.id!r} has already ended as {run.status}")
    return replace(run.stopped(), status="cancelled", cause="cancelled on request")


def hold_for_approval(run: PlanRun) -> PlanRun:
    """Return the plan as `awaiting_approval` if what it has committed is above `approve_above`, and else `running`."""
    if run.approved or run.rules.approve_above is None:
        return replace(run, status="running")
    committed = asdict(run.committed)
    above = (limit is not None and committed[name] > limit for name, limit in asdict(run.rules.approve_above).items())
    return replace(run, status="awaiting_approval" if any(above) else "running")


def approve(run: PlanRun, now: float) -> PlanRun:
    """Return the plan approved and running. Raises ShunterError if it needs no approval or was cancelled."""
    if run.status != "awaiting_approval":
        if run.approved and run.status != "cancelled":
            return run
        raise ShunterError(f"the plan of {run.id!r} is not awaiting approval; it is {run.status}")
    steps = tuple(replace(s, due=max(s.due, now)) if s.status == "waiting" else s for s in run.steps)
    return replace(run, status="running", approved=True, steps=steps)


def replay(run: PlanRun, now: float) -> PlanRun:
    """Return a failed or halted plan running again. Its finished steps stay, and the others get a full budget."""
    for state in current_steps(run):
        if state.status != "done":
            run = run.updated(reopen(state, state.planned_budget, now))
    run = replace(run, cause=None, reworks=0, budget=largest(run.budget, run.committed))
    # Results that came after the plan failed may have left nothing to do.
    return hold_for_approval(run) if any(state.unfinished for state in run.steps) else replace(run, status="done")
