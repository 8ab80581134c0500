"""Coverage and error as estimated from labels, and advice on whether to label more."""

from dataclasses import dataclass

from shunter.evaluation.bounds import interval
from shunter.evaluation.figures import Figures
from shunter.learning.forecast import Forecast
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS

# Doubling the labels routed about this share of the in-scope requests that were still missed, from 30 to 200 labels on
# the simulated sets named in training/fit_traffic.py. A curve fitted to one user's few labels would mostly be noise.
_GAIN_PER_DOUBLING = 0.2
# Labelling is worth it while 100 more labels add this much coverage.
_LEAST_GAIN_PER_100 = 0.01
# What advice starts with, and what it is rounded to.
_FIRST_LABELS = 200
_STEP = 50


@dataclass(frozen=True, slots=True)
class Advice:
    """Whether more labels are worth the time, and a sentence that says what they would add."""

    worth_it: bool
    text: str


@dataclass(frozen=True, slots=True)
class Estimate:
    """How a router does on requests that it has not seen. A figure is None if no label bears on it.

    Args:
        rows: The number of labelled rows that it rests on.
        coverage: The share of in-scope requests that reach their scene.
        error: The share of routed requests that go wrong.
        error_interval: Its 95% interval.
        advice: What more labels would bring.
    """

    rows: int
    coverage: float | None
    error: float | None
    error_interval: tuple[float, float] | None
    advice: Advice


def on_labelled_rows(figures: Figures) -> Estimate:
    """Return the estimate for traffic like the labelled rows."""
    advice = advise(figures.rows, figures.coverage)
    return Estimate(figures.rows, figures.coverage, figures.error_rate, figures.error_interval, advice)


def on_all_traffic(figures: Figures, forecast: Forecast) -> Estimate:
    """Return the estimate for the traffic that the rows were picked from. Only labels narrow its interval."""
    bounds = None
    if forecast.error is not None:
        bounds = interval(forecast.error * figures.routed, figures.routed)
    return Estimate(figures.rows, forecast.coverage, forecast.error, bounds, advise(figures.rows, forecast.coverage))


def advise(rows: int, coverage: float | None) -> Advice:
    """Return the advice after this many labels. It changes only gradually with the coverage."""
    if rows < FEWEST_TRAFFIC_ROWS or coverage is None:
        more = max(_FIRST_LABELS - rows, _STEP)
        text = f"These rows are too few to estimate from. Label about {more:,} more, of all kinds of request."
        return Advice(True, text)
    more = max(round(rows / _STEP), 1) * _STEP
    gain = _GAIN_PER_DOUBLING * (1 - coverage)
    worth_it = gain * 100 / more >= _LEAST_GAIN_PER_100
    points = f"about {round(gain * 100)} points" if gain >= 0.015 else "a point or less"
    ending = "." if worth_it else ", so you can stop here."
    return Advice(worth_it, f"{more:,} more labels would typically add {points} of coverage{ending}")
