"""Coverage and error as estimated on labelled traffic, and advice on whether to label more."""

from dataclasses import dataclass

from shunter.evaluation.forecast import Forecast
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS

# Doubling the labels routed about this share of the in-scope requests that were still missed, from 30 to 200 labels on
# the simulated sets named in training/fit_traffic.py. A curve fitted to one user's few labels would mostly be noise.
_GAIN_PER_DOUBLING = 0.2
# Labelling is worth it while 100 more labels add this much coverage.
_LEAST_GAIN_PER_100 = 0.01
# Fewer unlabelled requests than this say less about the traffic than the picked ones do.
FEWEST_UNLABELLED = 50
# What advice starts with, and what it is rounded to.
_FIRST_LABELS, _STEP = 200, 50


@dataclass(frozen=True, slots=True)
class LabelAdvice:
    """How much coverage `more_labels` would typically add, whether that is worth it, and a sentence that says so."""

    more_labels: int
    coverage_gain: float
    worth_it: bool
    text: str


@dataclass(frozen=True, slots=True)
class TrafficEstimate:
    """How a router does on labelled rows that it has not seen. A figure is None if too few rows bear on it.

    Args:
        rows: The number of labelled rows.
        coverage: The share of in-scope rows that reach their scene.
        error: The share of routed rows that go wrong.
        error_interval: Its 95% interval.
        forecast: What to expect on the traffic that the rows were picked from, if they were.
        advice: What more labels would bring.
    """

    rows: int
    coverage: float | None
    error: float | None
    error_interval: tuple[float, float] | None
    forecast: Forecast | None
    advice: LabelAdvice


def advise(rows: int, coverage: float | None, forecast: Forecast | None = None) -> LabelAdvice:
    """Return the advice after this many labels. It changes only gradually with the coverage, or the forecast's."""
    coverage = forecast.coverage if forecast else coverage
    if rows < FEWEST_TRAFFIC_ROWS or coverage is None:
        more = max(_FIRST_LABELS - rows, _STEP)
        text = f"These rows are too few to estimate from. Label about {more:,} more, of all kinds of request."
        return LabelAdvice(more, 0.0, True, text)
    more = max(round(rows / _STEP), 1) * _STEP
    gain = _GAIN_PER_DOUBLING * (1 - coverage)
    worth_it = gain * 100 / more >= _LEAST_GAIN_PER_100
    points = f"about {round(gain * 100)} points" if gain >= 0.015 else "a point or less"
    ending = "." if worth_it else ", so you can stop here."
    return LabelAdvice(more, gain, worth_it, f"{more:,} more labels would typically add {points} of coverage{ending}")
