"""Changes to a running plan that an agent asks for: a larger topology, or earlier steps done again."""

from collections.abc import Sequence
from dataclasses import replace

from shunter.catalog.presets import Presets
from shunter.messages import Budget, Topology
from shunter.plans.attempts import reopen
from shunter.plans.budget import divide, minus, overrun
from shunter.plans.drafts import (
    CHANGE_AFTER_RESEARCH,
    LADDER,
    WHOLE_REQUEST,
    draft_topology,
    larger_topologies,
    preset_of,
    topology_of,
)
from shunter.plans.planner import Infeasible, allocate_budget
from shunter.plans.state import PlanRun, StepRun


def escalate(run: PlanRun, state: StepRun, files: Sequence[str]) -> PlanRun:
    """Give up the unfinished steps and plan a larger topology, from the budget that is not yet granted.

    `state` is the step that escalated, and `files` are those that its agent found to need the change, if it named any.
    Raises Infeasible with the cause.
    """
    topology = run.decision.topology
    if not (topology and run.presets and larger_topologies(topology)):
        limit = " within max_topology" if topology and topology.name != LADDER[-1] and topology.ceiling else ""
        raise Infeasible(f"escalated, but there is no larger topology{limit} ({state.cause or 'no reason given'})")
    larger = _larger(topology, files, run.subagent_files)
    stopped = run.updated(state).stopped()
    drafts = draft_topology(run.decision.text, run.decision.scene, larger, run.presets, after=(state.step.id,))
    try:
        plan = allocate_budget(drafts, minus(run.budget, stopped.granted), run.decision.budget)
    except Infeasible as error:
        raise Infeasible(f"escalated, but {larger.name} is over_budget in {error}") from None
    destination = run.ladder[larger.name]
    # Research agents may be unable to edit, so the change goes back to the agents that were making it.
    steps = tuple(
        StepRun(step, state.destination if step.id in CHANGE_AFTER_RESEARCH else destination) for step in plan.steps
    )
    return replace(
        stopped,
        decision=replace(run.decision, topology=larger, queue=destination.queue),
        steps=stopped.steps + steps,
        escalations=(*run.escalations, topology.name),
        cause=None,
        approved=False,
    )


def send_back(run: PlanRun, review: StepRun, step_ids: Sequence[str], reason: str, now: float) -> PlanRun:
    """Reopen the named ancestors of `review`, and `review` itself, with a share of the plan's free budget.

    With no `step_ids`, the steps that `review` directly depends on are reopened. Raises Infeasible with the cause.
    """
    allowed = {s.step.id: s for s in current_steps(run) if s.destination.reports and s in run.ancestors(review)}
    named = step_ids or [name for name in review.step.after if name in allowed]
    if not named or not allowed.keys() >= set(named):
        raise Infeasible(f"it can send back only these steps: {', '.join(allowed) or 'none'}")
    if run.reworks >= run.rules.max_reworks:
        raise Infeasible(f"max_reworks ({run.rules.max_reworks}) is reached")
    # A step that another review has sent back already is not reopened twice.
    rejected = [replace(s, rework=reason) for name, s in allowed.items() if name in named and s.status == "done"]
    states = [*rejected, review]
    free = minus(run.budget, run.updated(replace(review, status="done")).committed)
    grants = divide(free, [state.planned_budget for state in states], [_least(run, state) for state in states])
    if over := overrun(grants, free):
        raise Infeasible(f"the rework is over_budget in {over}")
    for state, grant in zip(states, grants, strict=True):
        run = run.updated(reopen(state, grant, now))
    return replace(run, reworks=run.reworks + 1)


def current_steps(run: PlanRun) -> list[StepRun]:
    """Return the plan's steps without those of the topologies that it has escalated from or was rerouted from."""
    if run.steps[-1].step.id == WHOLE_REQUEST:
        return [run.steps[-1]]
    return [state for state in run.steps if topology_of(state.step.id) not in run.escalations]


def _larger(topology: Topology, files: Sequence[str], subagent_files: int) -> Topology:
    names, files = larger_topologies(topology), tuple(dict.fromkeys(files))
    if names[0] == "SUBAGENT" and len(files) > subagent_files:
        names = names[1:] or names
    larger = replace(topology, name=names[0], why=f"{topology.why}; escalated from {topology.name}")
    if not files:
        return larger
    return replace(larger, files=files, groups=tuple((file,) for file in files), shape="pipeline", settled=True)


def _least(run: PlanRun, state: StepRun) -> Budget:
    """Return the least that the step can be done with. A plan without a topology keeps no presets of its own."""
    return preset_of(state.step.id, run.presets or Presets()).least
