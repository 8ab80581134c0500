"""What becomes of each row at each cut-off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shunter.evaluation.bounds import CUTOFFS, Tally
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.layers.gate import Gate
from shunter.progress import progress

# Every row is routed at every tenth cut-off. In between, only rows that fare differently at the two ends are.
_STRIDE = 10


@dataclass(frozen=True, slots=True)
class Sweep:
    """`fates[step, place]` is 1 where a row is routed rightly at CUTOFFS[step], -1 where wrongly, 0 where not."""

    fates: NDArray[np.int8]

    def tally(self, places: Sequence[int] | None = None) -> Tally:
        fates = self.fates if places is None else self.fates[:, places]
        return Tally(fates.shape[1], np.count_nonzero(fates, axis=1), np.count_nonzero(fates < 0, axis=1))


def sweep(exam: EvaluationSet, gate: Gate) -> Sweep:
    fates = np.zeros((len(CUTOFFS), len(exam.rows)), np.int8)

    def route(step: int, places: Sequence[int]) -> None:
        outcomes = exam.decide(replace(gate, cutoff=float(CUTOFFS[step])), places)
        fates[step, places] = [outcome.right - outcome.wrong for outcome in outcomes]

    def bisect(first: int, last: int, places: NDArray[np.intp]) -> None:
        fates[first + 1 : last, places] = fates[first, places]
        changing = places[fates[first, places] != fates[last, places]]
        if last - first > 1 and len(changing):
            middle = (first + last) // 2
            route(middle, changing.tolist())
            bisect(first, middle, changing)
            bisect(middle, last, changing)

    steps = range(0, len(CUTOFFS), _STRIDE)
    for step in progress(steps, "Trying cut-offs"):
        route(step, range(len(exam.rows)))
    for first, last in pairwise(steps):
        bisect(first, last, np.arange(len(exam.rows)))
    return Sweep(fates)
