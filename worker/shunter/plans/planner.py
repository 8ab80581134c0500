"""From a decision to a verified plan within the request's limits."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from shunter.catalog.model import Catalog
from shunter.messages import Budget, Contract, Limits, Plan, Request, Step, Topology
from shunter.plans.budget import divide, minus, total
from shunter.plans.drafts import LADDER, StepDraft, draft_topology
from shunter.plans.verify import BudgetNode, violation


class Infeasible(Exception):
    """A plan failed verification. The message names the dimension."""


def plan_request(
    request: Request, scene: str | None, topology: Topology | None, steps: Sequence[Step], catalog: Catalog
) -> tuple[Plan | None, Topology | None]:
    """Return the plan of a request that has `steps`, a `topology` or an agent that reports, and otherwise None.

    Also return the topology that was planned, which is a smaller one if `topology` does not fit the request's budget.
    Raises Infeasible if no plan fits.
    """
    if steps:
        return _plan_steps(steps, request.budget, catalog), None
    if topology:
        return _plan_topology(request, scene, topology, catalog)
    if catalog.destination(scene).reports:
        return _plan_steps([Step("request", scene, request.text)], request.budget, catalog), None
    return None, None


def fund(drafts: Sequence[StepDraft], budget: Budget) -> Plan:
    """Give each step a contract out of `budget`, and verify the result. Raises Infeasible."""
    wanted, least = [draft.preset.budget for draft in drafts], [draft.preset.least for draft in drafts]
    grants = divide(minus(budget, _handoffs(drafts)), wanted, least)
    funded = list(zip(drafts, grants, strict=True))
    ids = tuple(draft.step.id for draft in drafts)
    # The step that escalated is over and paid for, so it has no node here.
    nodes = {
        d.step.id: BudgetNode(grant, grant, after=tuple(a for a in d.step.after if a in ids)) for d, grant in funded
    }
    if problem := violation({"plan": BudgetNode(budget, _handoffs(drafts), children=ids), **nodes}):
        raise Infeasible(problem)
    return Plan(budget, tuple(_contracted(draft, grant, drafts) for draft, grant in funded))


def _plan_steps(steps: Sequence[Step], limits: Limits | None, catalog: Catalog) -> Plan:
    drafts = [StepDraft(step, catalog.config.plans.request) for step in steps]
    return fund(drafts, _limited(_cost(drafts), limits))


def _plan_topology(request: Request, scene: str | None, topology: Topology, catalog: Catalog) -> tuple[Plan, Topology]:
    drafts = draft_topology(request.text, scene, topology, catalog.config.plans)
    wanted = total([_cost(drafts), _reserve(scene, topology, catalog)])
    try:
        return fund(drafts, _limited(wanted, request.budget)), topology
    except Infeasible as error:
        if topology.name == LADDER[0]:
            raise
        why = f"{topology.why}; stepped down from {topology.name} ({error})"
        cheaper = replace(topology, name=LADDER[LADDER.index(topology.name) - 1], why=why)
        return _plan_topology(request, scene, cheaper, catalog)


def _reserve(scene: str | None, topology: Topology, catalog: Catalog) -> Budget:
    """Return what every escalation from this topology would cost. Only an agent that reports can ask for one."""
    if topology.name == LADDER[-1] or not catalog.destination(scene, topology.name).reports:
        return Budget()
    larger = replace(topology, name=LADDER[LADDER.index(topology.name) + 1])
    drafts = draft_topology("", scene, larger, catalog.config.plans, after=("escalated",))
    return total([_cost(drafts), _reserve(scene, larger, catalog)])


def _limited(budget: Budget, limits: Limits | None) -> Budget:
    if limits is None:
        return budget
    return replace(budget, **{name: limit for name, limit in asdict(limits).items() if limit is not None})


def _handoffs(drafts: Sequence[StepDraft]) -> Budget:
    """A plan's own cost: one handoff for each dependency."""
    return Budget(handoffs=sum(len(draft.step.after) for draft in drafts))


def _cost(drafts: Sequence[StepDraft]) -> Budget:
    return total([_handoffs(drafts), *(draft.preset.budget for draft in drafts)])


def _contracted(draft: StepDraft, grant: Budget, drafts: Sequence[StepDraft]) -> Step:
    preset = draft.preset
    owed = sorted({kind for later in drafts if draft.step.id in later.step.after for kind in later.preset.needs})
    done_when = f"{preset.done_when} Artifacts to attach: {', '.join(owed)}." if owed else preset.done_when
    contract = Contract(preset.instructions, done_when, grant, preset.tools, preset.model)
    return replace(draft.step, contract=contract, needs=preset.needs)
