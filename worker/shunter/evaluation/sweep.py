"""Routes labelled rows at every cut-off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.units import row_worth
from shunter.layers.gate import Gate
from shunter.progress import progress
from shunter.training.cutoff import LOWEST_CUTOFF

# The cut-offs that are tried, strictest first: even steps of log-odds, from 0.9991 down to 0.05.
CUTOFFS: NDArray[np.float64] = expit(np.arange(70, -31, -1) / 10).round(6)
# Every row is routed at every tenth cut-off. In between, only rows that fare differently at the two ends are.
_STRIDE = 10


@dataclass(frozen=True, slots=True)
class Tally:
    """Of `rows` rows, how many are routed and how many wrongly at each of the CUTOFFS.

    The turns of a conversation are not independent, so each counts as a fraction of a row.
    """

    rows: int
    routed: NDArray[Any]
    wrong: NDArray[Any]

    def within(self, max_error: float) -> list[int]:
        """Return the indices in CUTOFFS at which the observed error is within `max_error`."""
        return list(map(int, np.flatnonzero(self.wrong <= max_error * self.routed)))


@dataclass(frozen=True, slots=True)
class Sweep:
    """`results[step, row]` is 1 if the row is routed rightly at CUTOFFS[step], -1 if wrongly, 0 if it falls back.

    `units` numbers each row's independent unit, if any row is a turn of a conversation.
    """

    results: NDArray[np.int8]
    units: NDArray[np.intp] | None = None

    def tally(self, indices: Sequence[int] | None = None) -> Tally:
        """Count the routed and the wrong rows at each cut-off, by default among all rows."""
        results = self.results if indices is None else self.results[:, indices]
        routed, wrong = np.count_nonzero(results, axis=1), np.count_nonzero(results < 0, axis=1)
        if self.units is None:
            return Tally(results.shape[1], routed, wrong)
        units = self.units if indices is None else self.units[np.array(indices, np.intp)]
        worth = np.array([row_worth(np.bincount(units[step != 0])) for step in results])
        return Tally(results.shape[1], routed * worth, wrong * worth)


def step_of(cutoff: float) -> int:
    """Return the index of the closest of the CUTOFFS."""
    return int(np.abs(CUTOFFS - cutoff).argmin())


def at_step(gate: Gate, step: int) -> Gate:
    """Return the gate at one of the CUTOFFS. If it asks the LLM, its picks must reach that cut-off too."""
    cutoff = float(CUTOFFS[step])
    if gate.llm_cutoff >= 1:
        return replace(gate, cutoff=cutoff)
    return replace(gate, cutoff=cutoff, fusion=replace(gate.fusion, cutoff=max(cutoff, LOWEST_CUTOFF)))


def sweep(evaluation: EvaluationSet, gate: Gate) -> Sweep:
    """Return each row's result under `gate` at each of the CUTOFFS."""
    results = np.zeros((len(CUTOFFS), len(evaluation.rows)), np.int8)

    def route(step: int, indices: Sequence[int]) -> None:
        outcomes = evaluation.decide(at_step(gate, step), indices)
        results[step, indices] = [outcome.right - outcome.wrong for outcome in outcomes]

    def bisect(first: int, last: int, indices: NDArray[np.intp]) -> None:
        results[first + 1 : last, indices] = results[first, indices]
        changing = indices[results[first, indices] != results[last, indices]]
        if last - first > 1 and len(changing):
            middle = (first + last) // 2
            route(middle, changing.tolist())
            bisect(first, middle, changing)
            bisect(middle, last, changing)

    steps = range(0, len(CUTOFFS), _STRIDE)
    for step in progress(steps, "Trying cut-offs"):
        route(step, range(len(evaluation.rows)))
    for first, last in pairwise(steps):
        bisect(first, last, np.arange(len(evaluation.rows)))
    return Sweep(results, np.unique(evaluation.units, return_inverse=True)[1] if evaluation.conversations else None)
