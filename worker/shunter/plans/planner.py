"""Makes the plan for a request, and checks that it fits the request's budget."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

from shunter.catalog.model import Catalog
from shunter.catalog.section import Destination
from shunter.messages import Budget, Contract, Limits, Plan, Request, Step, Topology
from shunter.plans.budget import divide, minus, total
from shunter.plans.drafts import LADDER, MAX_GROUPS, WHOLE_REQUEST, StepDraft, draft_topology, larger_topologies
from shunter.plans.verify import BudgetNode, violation


class Infeasible(Exception):
    """A plan does not fit its budget or has a cycle. The message says which."""


def plan_request(
    request: Request, scene: str | None, topology: Topology | None, steps: Sequence[Step], catalog: Catalog
) -> tuple[Plan | None, Topology | None]:
    """Return the plan of a request that has `steps`, a `topology` or an agent that reports, and otherwise None.

    Also return the topology that was planned, which is a smaller one if `topology` does not fit the request's budget.
    Raises Infeasible if no plan fits.
    """
    if steps:
        return _plan_steps(steps, request, catalog), None
    if topology:
        return _plan_topology(request, scene, topology, catalog)
    if catalog.destination(scene, meta=request.meta).reports:
        return _plan_steps([Step(WHOLE_REQUEST, scene, request.text)], request, catalog), None
    return None, None


def allocate_budget(drafts: Sequence[StepDraft], budget: Budget, limits: Limits | None) -> Plan:
    """Return a verified plan in which each step has a contract with a share of `budget`. Raises Infeasible.

    If the request's `limits` name the seconds, the steps share all of them, even where their presets ask for less.
    """
    wanted, least = [draft.preset.budget for draft in drafts], [draft.preset.least for draft in drafts]
    if limits and limits.seconds is not None:
        factor = max(math.ceil(budget.seconds / total(wanted).seconds), 1)
        wanted = [replace(one, seconds=one.seconds * factor) for one in wanted]
    grants = divide(minus(budget, _handoffs(drafts)), wanted, least)
    funded = list(zip(drafts, grants, strict=True))
    ids = tuple(draft.step.id for draft in drafts)
    # A step that escalated has ended and its cost is already deducted, so the dependency on it is left out.
    nodes = {
        d.step.id: BudgetNode(grant, grant, after=tuple(a for a in d.step.after if a in ids)) for d, grant in funded
    }
    if problem := violation({"plan": BudgetNode(budget, _handoffs(drafts), children=ids), **nodes}):
        raise Infeasible(problem)
    return Plan(budget, tuple(_with_contract(draft, grant, drafts) for draft, grant in funded))


def _plan_steps(steps: Sequence[Step], request: Request, catalog: Catalog) -> Plan:
    preset = catalog.config.plans.request
    drafts = [
        _with_retries(StepDraft(step, preset), catalog.destination(step.scene, meta=request.meta)) for step in steps
    ]
    return allocate_budget(drafts, _apply_limits(_cost(drafts), request.budget), request.budget)


def _with_retries(draft: StepDraft, destination: Destination) -> StepDraft:
    """Return the draft with its destination's `retries`, if that sets any, in place of its preset's."""
    if destination.retries is None:
        return draft
    budget = replace(draft.preset.budget, retries=destination.retries)
    return replace(draft, preset=draft.preset.model_copy(update={"budget": budget}))


def _plan_topology(request: Request, scene: str | None, topology: Topology, catalog: Catalog) -> tuple[Plan, Topology]:
    destination = catalog.destination(scene, topology.name, request.meta)
    drafts = draft_topology(request.text, scene, topology, catalog.config.plans)
    drafts = [_with_retries(draft, destination) for draft in drafts]
    wanted = total([_cost(drafts), _escalation_reserve(request, scene, topology, catalog)])
    try:
        return allocate_budget(drafts, _apply_limits(wanted, request.budget), request.budget), topology
    except Infeasible as error:
        if topology.name == LADDER[0]:
            raise
        why = f"{topology.why}; stepped down from {topology.name} ({error})"
        cheaper = replace(topology, name=LADDER[LADDER.index(topology.name) - 1], why=why)
        return _plan_topology(request, scene, cheaper, catalog)


def _escalation_reserve(request: Request, scene: str | None, topology: Topology, catalog: Catalog) -> Budget:
    """Return what every escalation from this topology would cost. Only an agent that reports can ask for one."""
    if not catalog.destination(scene, topology.name, request.meta).reports:
        return Budget()
    costs = []
    for name in larger_topologies(topology):
        # An agent may name enough files to fill every group, and to skip SUBAGENT.
        larger = replace(topology, name=name, groups=((),) * MAX_GROUPS)
        costs.append(_cost(draft_topology("", scene, larger, catalog.config.plans, after=("escalated",))))
        if name != "SUBAGENT" and not catalog.destination(scene, name, request.meta).reports:
            break
    return total(costs)


def _apply_limits(budget: Budget, limits: Limits | None) -> Budget:
    """Return `budget` with each dimension that `limits` names set to that limit."""
    if limits is None:
        return budget
    return replace(budget, **{name: limit for name, limit in asdict(limits).items() if limit is not None})


def _handoffs(drafts: Sequence[StepDraft]) -> Budget:
    """Return the cost of the plan itself, which is one handoff for each dependency between steps."""
    return Budget(handoffs=sum(len(draft.step.after) for draft in drafts))


def _cost(drafts: Sequence[StepDraft]) -> Budget:
    return total([_handoffs(drafts), *(draft.preset.budget for draft in drafts)])


def _with_contract(draft: StepDraft, grant: Budget, drafts: Sequence[StepDraft]) -> Step:
    preset = draft.preset
    needed = sorted({kind for later in drafts if draft.step.id in later.step.after for kind in later.preset.needs})
    done_when = f"{preset.done_when} Artifacts to attach: {', '.join(needed)}." if needed else preset.done_when
    contract = Contract(preset.instructions, done_when, grant, preset.tools, preset.model)
    return replace(draft.step, contract=contract, needs=preset.needs)
