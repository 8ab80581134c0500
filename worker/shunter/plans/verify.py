"""The proof, in O(V+E), that a plan can end and cannot be granted more than its budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from shunter.messages import Budget
from shunter.plans.budget import excess


@dataclass(frozen=True, slots=True)
class BudgetNode:
    """A holder of budget. It pays its own `cost` and funds its `children`, and it starts `after` other nodes."""

    budget: Budget
    cost: Budget
    children: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


def violation(nodes: Mapping[str, BudgetNode]) -> str | None:
    """Say what is wrong with a graph of budgets, or None if nothing is."""
    waits_for = {name: node.children + node.after for name, node in nodes.items()}
    for name, node in nodes.items():
        if unknown := [other for other in waits_for[name] if other not in nodes]:
            return f"{name} waits for {unknown[0]}, which does not exist"
        if over := excess([node.cost, *(nodes[child].budget for child in node.children)], node.budget):
            return over
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return f"cycle: {' -> '.join(error.args[1])}"
    return None
