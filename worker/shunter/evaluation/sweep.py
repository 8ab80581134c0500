"""Routes labelled rows at every cut-off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shunter.evaluation.bounds import CUTOFFS, Tally
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.units import row_worth
from shunter.layers.gate import Gate
from shunter.progress import progress

# Every row is routed at every tenth cut-off. In between, only rows that fare differently at the two ends are.
_STRIDE = 10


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


def sweep(evaluation: EvaluationSet, gate: Gate) -> Sweep:
    """Return each row's result under `gate` at each of the CUTOFFS."""
    results = np.zeros((len(CUTOFFS), len(evaluation.rows)), np.int8)

    def route(step: int, indices: Sequence[int]) -> None:
        outcomes = evaluation.decide(replace(gate, cutoff=float(CUTOFFS[step])), indices)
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
