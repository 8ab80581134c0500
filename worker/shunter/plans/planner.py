"""From a decision to a verified plan within the request's limits."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from shunter.catalog.model import Catalog
from shunter.messages import Budget, Contract, Decision, Limits, Plan, Step, Topology
from shunter.plans.budget import divide, minus, total
from shunter.plans.drafts import LADDER, Draft, draft_topology
from shunter.plans.verify import Node, violation


class Infeasible(Exception):
    """A plan failed verification. The message names the dimension."""


def with_plan(decision: Decision, limits: Limits | None, catalog: Catalog, steps: Sequence[Step] = ()) -> Decision:
    """Attach the plan of a decision that needs one: composite `steps`, a topology, or an agent that reports."""
    try:
        if steps:
            composite = replace(decision, layer="composite", scene=None, queue=None, reason=None, detail=None)
            return _with_steps(replace(composite, topology=None), steps, limits, catalog)
        if decision.topology:
            return _with_topology(decision, decision.topology, limits, catalog)
        if catalog.destination(decision.scene).reports:
            return _with_steps(decision, [Step("request", decision.scene, decision.text)], limits, catalog)
    except Infeasible as error:
        unrouted = replace(decision, layer="fallback", scene=None, confidence=None)
        return replace(unrouted, queue=catalog.config.fallback.queue, reason="over_budget", detail=str(error))
    return decision


def fund(drafts: Sequence[Draft], budget: Budget) -> Plan:
    """Give each step a contract out of `budget`, and verify the result. Raises Infeasible."""
    wanted, least = [draft.preset.budget for draft in drafts], [draft.preset.least for draft in drafts]
    grants = divide(minus(budget, _handoffs(drafts)), wanted, least)
    funded = list(zip(drafts, grants, strict=True))
    ids = tuple(draft.step.id for draft in drafts)
    # The step that escalated is over and paid for, so it has no node here.
    nodes = {d.step.id: Node(grant, grant, after=tuple(a for a in d.step.after if a in ids)) for d, grant in funded}
    if problem := violation({"plan": Node(budget, _handoffs(drafts), children=ids), **nodes}):
        raise Infeasible(problem)
    return Plan(budget, tuple(_contracted(draft, grant, drafts) for draft, grant in funded))


def _with_steps(decision: Decision, steps: Sequence[Step], limits: Limits | None, catalog: Catalog) -> Decision:
    drafts = [Draft(step, catalog.config.plans.request) for step in steps]
    return replace(decision, plan=fund(drafts, _limited(_cost(drafts), limits)))


def _with_topology(decision: Decision, topology: Topology, limits: Limits | None, catalog: Catalog) -> Decision:
    drafts = draft_topology(decision, topology, catalog.config.plans)
    try:
        plan = fund(drafts, _limited(total([_cost(drafts), _reserve(decision, topology, catalog)]), limits))
    except Infeasible as error:
        if topology.name == LADDER[0]:
            raise
        why = f"{topology.why}; stepped down from {topology.name} ({error})"
        cheaper = replace(topology, name=LADDER[LADDER.index(topology.name) - 1], why=why)
        return _with_topology(decision, cheaper, limits, catalog)
    queue = catalog.destination(decision.scene, topology.name).queue
    return replace(decision, topology=topology, queue=queue, plan=plan)


def _reserve(decision: Decision, topology: Topology, catalog: Catalog) -> Budget:
    """What every escalation from here would cost. Only an agent that reports can ask for one."""
    if topology.name == LADDER[-1] or not catalog.destination(decision.scene, topology.name).reports:
        return Budget()
    larger = replace(topology, name=LADDER[LADDER.index(topology.name) + 1])
    drafts = draft_topology(decision, larger, catalog.config.plans, after=("escalated",))
    return total([_cost(drafts), _reserve(decision, larger, catalog)])


def _limited(budget: Budget, limits: Limits | None) -> Budget:
    if limits is None:
        return budget
    return replace(budget, **{name: limit for name, limit in asdict(limits).items() if limit is not None})


def _handoffs(drafts: Sequence[Draft]) -> Budget:
    """A plan's own cost: one handoff for each dependency."""
    return Budget(handoffs=sum(len(draft.step.after) for draft in drafts))


def _cost(drafts: Sequence[Draft]) -> Budget:
    return total([_handoffs(drafts), *(draft.preset.budget for draft in drafts)])


def _contracted(draft: Draft, grant: Budget, drafts: Sequence[Draft]) -> Step:
    preset = draft.preset
    owed = sorted({kind for later in drafts if draft.step.id in later.step.after for kind in later.preset.needs})
    done_when = f"{preset.done_when} Artifacts to attach: {', '.join(owed)}." if owed else preset.done_when
    contract = Contract(preset.instructions, done_when, grant, preset.tools, preset.model)
    return replace(draft.step, contract=contract, needs=preset.needs)
