"""Checks in O(V+E) that a plan has no cycle and that its steps' budgets fit its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from shunter.messages import Budget
from shunter.plans.budget import overrun


@dataclass(frozen=True, slots=True)
class BudgetNode:
    """A plan or a step. Its `budget` must cover its `cost` and the budgets of its `children`."""

    budget: Budget
    cost: Budget
    children: tuple[str, ...] = ()
    after: tuple[str, ...] = ()  # The nodes that must end before this one starts.


def violation(nodes: Mapping[str, BudgetNode]) -> str | None:
    """Return the first problem in the graph (an unknown node, an exceeded budget or a cycle), or None."""
    waits_for = {name: node.children + node.after for name, node in nodes.items()}
    for name, node in nodes.items():
        if unknown := [other for other in waits_for[name] if other not in nodes]:
            return f"{name} waits for {unknown[0]}, which does not exist"
        if over := overrun([node.cost, *(nodes[child].budget for child in node.children)], node.budget):
            return over
    try:
        TopologicalSorter(waits_for).prepare()
    except CycleError as error:
        return f"cycle: {' -> '.join(error.args[1])}"
    return None
