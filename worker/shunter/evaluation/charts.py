"""The data of the report's two plots. report.html scales and draws them."""

from dataclasses import dataclass

import numpy as np

from shunter.evaluation.bounds import interval
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import sweep

# A rate among fewer rows than this is too noisy to plot.
_LEAST_ROWS = 10
# Where a bin of the reliability plot may end. Most rows are near the top, so the last steps are finer.
_EDGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96)


@dataclass(frozen=True, slots=True)
class Point:
    """`y` is a rate among `rows` rows, with its 95% interval from `low` to `high`."""

    x: float
    y: float
    low: float
    high: float
    rows: int


def coverage_curve(evaluation: EvaluationSet) -> list[Point]:
    """Return coverage and error at each cut-off. The LLM is left out, as it would have to be asked about every row."""
    in_scope = sum(row.scene is not None for row in evaluation.rows)
    tally = sweep(evaluation, evaluation.gate.without_llm()).tally()
    right = tally.routed - tally.wrong
    # The loosest cut-offs split more rows and so lose coverage. Nobody would choose them, and the curve would loop.
    useful = right == np.maximum.accumulate(right)
    counts = dict.fromkeys(zip(tally.routed[useful].tolist(), tally.wrong[useful].tolist(), strict=True))
    return [
        _point((routed - wrong) / in_scope, wrong, routed)
        for routed, wrong in counts
        if in_scope and routed >= _LEAST_ROWS
    ]


def reliability(evaluation: EvaluationSet) -> list[Point]:
    """Return the share of right best candidates in bins of stated confidence. A small bin joins the next."""
    stated = [
        (confidence, guess == row.scene)
        for state, guess, row in zip(evaluation.states, evaluation.best_guesses(), evaluation.rows, strict=True)
        if guess and (confidence := evaluation.gate.confidence(state.fuzzy)) is not None
    ]
    if len(stated) < _LEAST_ROWS:
        return []
    ranked = np.array(sorted(stated, key=lambda pair: pair[0]))
    ends = [0]
    for end in np.searchsorted(ranked[:, 0], _EDGES).tolist():
        if min(end - ends[-1], len(ranked) - end) >= _LEAST_ROWS:
            ends.append(end)
    bins = np.split(ranked, ends[1:])
    return [_point(float(rows[:, 0].mean()), int(rows[:, 1].sum()), len(rows)) for rows in bins]


def _point(x: float, count: int, rows: int) -> Point:
    return Point(x, count / rows, *interval(count, rows), rows)
