"""The coverage and error to expect after learning, and advice on whether to label more."""

from dataclasses import dataclass

from shunter.evaluation.bounds import interval
from shunter.evaluation.figures import Figures
from shunter.layers.fuzzy.head import Numbers
from shunter.training.catalog_rows import FEWEST_TRAFFIC_ROWS
from shunter.training.training_set import Mask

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


@dataclass(frozen=True, slots=True)
class Forecast:
    """The coverage and the error rate to expect on traffic like these `rows` requests, labelled or not."""

    rows: int
    coverage: float | None
    error: float | None


def forecast_traffic(confidence: Numbers, right: Mask, in_scope: Mask, unlabelled: Numbers, cutoff: float) -> Forecast:
    """Return the forecast for the traffic that rows were picked from. The picks alone are about twice as often wrong.

    The labelled rows count by their labels, and each other request by its chance of being right.

    Args:
        confidence: The out-of-fold confidence of each labelled row.
        right: Whether each labelled row's best scene is its label.
        in_scope: Whether its label is a scene.
        unlabelled: The confidence of each other request.
        cutoff: The confidence from which a request is routed.
    """
    routed = (confidence >= cutoff).sum() + (unlabelled >= cutoff).sum()
    routed_rightly = right[confidence >= cutoff].sum() + unlabelled[unlabelled >= cutoff].sum()
    # A request whose best scene is wrong has another scene about as often as such a labelled row has.
    has_other_scene = in_scope[~right].sum() / max((~right).sum(), 1)
    all_in_scope = in_scope.sum() + (unlabelled + (1 - unlabelled) * has_other_scene).sum()
    return Forecast(
        len(confidence) + len(unlabelled),
        float(routed_rightly / all_in_scope) if all_in_scope else None,
        float(1 - routed_rightly / routed) if routed else None,
    )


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
