"""Measure the complexity vector of a set of files, and divide them into groups for a plan."""

from collections.abc import Sequence
from math import ceil
from typing import Literal

from shunter.messages import ComplexityVector
from shunter.topology.code_index import CodeIndex

# A plan gets a step for each group; past this many, handing over costs more than it saves.
MAX_GROUPS = 6

Graph = dict[int, list[int]]


def measure(index: CodeIndex, files: Sequence[int], symbols: Sequence[int]) -> ComplexityVector:
    """Return the complexity vector of `files`. A file that has none of `symbols` counts with all of its symbols."""
    if not files:
        return ComplexityVector()
    graph = _subgraph(index, files)
    depths = {file: index.paths[file].count("/") + 1 for file in files}
    starts = index.symbol_starts
    owners = {symbol: file for symbol in symbols if (file := int(index.symbol_file[symbol])) in graph}
    whole = graph.keys() - owners.values()
    crossing = [index.folders[file] != index.folders[target] for file in graph for target in graph[file]]
    return ComplexityVector(
        d_dep=max(_chains(graph).values()),
        n_f=len(files),
        n_s=len(owners) + sum(starts[file + 1] - starts[file] for file in whole),
        h_t=max(
            [depths[file] + (starts[file + 1] > starts[file]) for file in whole]
            + [depths[file] + _nesting(index, symbol) for symbol, file in owners.items()]
        ),
        rho_x=round(sum(crossing) / len(crossing), 3) if crossing else 0.0,
    )


def divide(index: CodeIndex, files: Sequence[int]) -> tuple[list[list[int]], Literal["pipeline", "swarm"]]:
    """Split files into at most `MAX_GROUPS` groups, dependencies first, keeping each import cycle together.

    Also return "pipeline" if a group imports from another, and otherwise "swarm".
    """
    graph = _subgraph(index, files)
    units = _components(graph)
    size = ceil(len(files) / MAX_GROUPS)
    groups: list[list[int]] = []
    for unit in units:
        if groups and len(groups[-1]) < size:
            groups[-1] += unit
        else:
            groups.append(unit)
    group_of = {file: number for number, group in enumerate(groups) for file in group}
    dependent = any(group_of[file] != group_of[target] for file in graph for target in graph[file])
    return groups, "pipeline" if dependent else "swarm"


def _subgraph(index: CodeIndex, files: Sequence[int]) -> Graph:
    chosen = set(files)
    return {file: [target for target in index.imports[file] if target in chosen] for file in files}


def _nesting(index: CodeIndex, symbol: int) -> int:
    depth = 0
    while symbol >= 0:
        symbol, depth = int(index.symbol_parent[symbol]), depth + 1
    return depth


def _chains(graph: Graph) -> dict[int, int]:
    """Return the length of the longest dependency chain from each file. A cycle counts as one pass through it."""
    lengths: dict[int, int] = {}
    for component in _components(graph):
        onward = max(
            (lengths[target] + 1 for file in component for target in graph[file] if target in lengths), default=0
        )
        lengths.update(dict.fromkeys(component, len(component) - 1 + onward))
    return lengths


def _components(graph: Graph) -> list[list[int]]:
    """Return the strongly connected components, each after those that it depends on (Tarjan's algorithm).

    The recursion is at most as deep as the subgraph is large, which retrieval limits.
    """
    components: list[list[int]] = []
    stack: list[int] = []
    lowest: dict[int, int] = {}

    def visit(file: int) -> None:
        lowest[file] = place = len(stack)
        stack.append(file)
        for target in graph[file]:
            if target not in lowest:
                visit(target)
            lowest[file] = min(lowest[file], lowest[target])
        if lowest[file] == place:
            components.append(stack[place:])
            lowest.update(dict.fromkeys(stack[place:], len(graph)))
            del stack[place:]

    for file in graph:
        if file not in lowest:
            visit(file)
    return components
