"""The data of the report's two plots. report.html scales and draws them."""

from dataclasses import dataclass

import numpy as np

from shunter.evaluation.bounds import interval
from shunter.evaluation.exam import Exam
from shunter.evaluation.sweep import sweep

# A rate of fewer rows is noise.
_LEAST_ROWS = 10
_BINS = 10


@dataclass(frozen=True, slots=True)
class Point:
    """`y` is a rate among `rows` rows, with its 95% interval from `low` to `high`."""

    x: float
    y: float
    low: float
    high: float
    rows: int


def coverage_curve(exam: Exam) -> list[Point]:
    """Coverage and error rate at each cut-off, without the LLM, which would have to be asked about every row."""
    in_scope = sum(row.scene is not None for row in exam.rows)
    tally = sweep(exam, exam.without_llm(exam.gate)).tally()
    counts = dict.fromkeys(zip(tally.routed.tolist(), tally.wrong.tolist(), strict=True))
    return [
        _point((routed - wrong) / in_scope, wrong, routed)
        for routed, wrong in counts
        if in_scope and routed >= _LEAST_ROWS
    ]


def reliability(exam: Exam) -> list[Point]:
    """Stated confidence and how often the best candidate was right, over bins that hold equally many rows."""
    stated = [
        (confidence, guess == row.scene)
        for reading, guess, row in zip(exam.readings, exam.best_guesses(), exam.rows, strict=True)
        if guess and (confidence := exam.gate.confidence(reading)) is not None
    ]
    if len(stated) < _LEAST_ROWS:
        return []
    ranked = np.array(sorted(stated, key=lambda pair: pair[0]))
    bins = np.array_split(ranked, min(_BINS, len(stated) // _LEAST_ROWS))
    return [_point(float(rows[:, 0].mean()), int(rows[:, 1].sum()), len(rows)) for rows in bins]


def _point(x: float, count: int, rows: int) -> Point:
    return Point(x, count / rows, *interval(count, rows), rows)
