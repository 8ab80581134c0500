"""What a person can do to a plan: cancel it, approve it, or replay it after it failed.

None of these sends a step. They make the steps due, and the next worker that looks at the plan sends them.
"""

import json
import math
from dataclasses import asdict, replace

from shunter.errors import ShunterError
from shunter.messages import Limits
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
    held = not run.approved and passed_limits(run, run.rules.approve_above)
    return replace(run, status="awaiting_approval" if held else "running")


def passed_limits(run: PlanRun, limits: Limits | None) -> dict[str, float]:
    """Return those of the limits that what the plan has committed is above, by dimension."""
    committed = asdict(run.committed)
    given = asdict(limits or Limits())
    return {name: limit for name, limit in given.items() if limit is not None and committed[name] > limit}


def asked_budget(run: PlanRun) -> dict[str, int]:
    """Return what an approval has to name: the plan's tokens, and each other dimension that is above its limit."""
    names = ("tokens", *passed_limits(run, run.rules.approve_above))
    return {name: math.ceil(getattr(run.committed, name)) for name in names}


def approve(run: PlanRun, now: float, budget: Limits | None = None) -> PlanRun:
    """Return the plan approved and running, provided that it has committed no more than `budget`.

    Only a plan's first approval may leave `budget` out, since a later one could be meant for what it asked before.
    Raises ShunterError if it asks for more, needs no approval or was cancelled.
    """
    if run.status != "awaiting_approval":
        if run.approved and run.status != "cancelled":
            return run
        raise ShunterError(f"the plan of {run.id!r} is not awaiting approval; it is {run.status}")
    asked = json.dumps(asked_budget(run))
    if passed_limits(run, budget):
        raise ShunterError(f"the plan of {run.id!r} now asks for {asked}, which is more than this approval names")
    if run.approvals and budget in (None, Limits()):
        raise ShunterError(
            f"the plan of {run.id!r} was approved before, and now asks for {asked}; give that as the approval's budget"
        )
    steps = tuple(replace(s, due=max(s.due, now)) if s.status == "waiting" else s for s in run.steps)
    return replace(run, status="running", approved=True, approvals=run.approvals + 1, steps=steps)


def replay(run: PlanRun, now: float) -> PlanRun:
    """Return a failed or halted plan running again. Its finished steps stay, and the others get a full budget."""
    for state in current_steps(run):
        if state.status != "done":
            run = run.updated(reopen(state, state.planned_budget, now))
    run = replace(run, cause=None, reworks=0, budget=largest(run.budget, run.committed))
    # Results that came after the plan failed may have left nothing to do.
    return hold_for_approval(run) if any(state.unfinished for state in run.steps) else replace(run, status="done")
