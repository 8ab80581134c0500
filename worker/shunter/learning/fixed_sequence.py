"""The sequence of binomial tests behind a certificate, and how many rows it needs."""

from collections.abc import Callable
from math import ceil, log

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from shunter.evaluation.bounds import RISK
from shunter.evaluation.sweep import CUTOFFS, Tally

# Where the sequence starts, as a share of the rows that the fitted probabilities expect to route, and the share of the
# risk that each start gets. In simulation, half-way is best when the probabilities hold; the earlier starts rescue
# traffic on which they are far too optimistic, and the last one an LLM that errs on easy rows too.
STARTS = {1 / 8: 0.1, 1 / 4: 0.1, 1 / 2: 0.55, 4 / 5: 0.25}
# Nobody labels more rows than this, so advice stops here.
MOST_ROWS = 10_000
# At this many routed rows, the errors seen count as much as the errors that the confidences predict.
_PREDICTION_ROWS = 1000


def certified_steps(tally: Tally, max_error: float, risk: float = RISK, reference: Tally | None = None) -> list[int]:
    """Return the indices in CUTOFFS whose true error is within `max_error`. With chance 1 - `risk`, all of them are.

    This is fixed-sequence testing with several starts (Wiens' fallback procedure). A test that passes hands its risk
    on to the next. One that fails loses it, and testing resumes at the next start. So an early error costs a tenth of
    the risk and not the certificate. Which tests are run depends on no label.

    A tally with an LLM routes about as many rows at every cut-off, so its starts are placed by a `reference` tally.
    """
    progress = _progress(reference or tally, max_error)
    passed = []
    handed_out = level = 0.0
    for step, (routed, wrong) in enumerate(zip(tally.routed, tally.wrong, strict=True)):
        due = risk * sum(share for start, share in STARTS.items() if progress[step] >= start)
        if (1 - max_error) ** routed > due:  # too few rows to pass even without an error
            continue
        level += max(due - handed_out, 0)
        handed_out = max(due, handed_out)
        # The binomial chance of so few errors, in the form that also takes fractions of rows.
        if level and wrong < routed and betainc(routed - wrong, wrong + 1, 1 - max_error) <= level:
            passed.append(step)
        else:
            level = 0
    return passed


def tightest_budget(tally: Tally, risk: float = RISK) -> float | None:
    """Return the smallest `max_error` that the rows certify, in steps of 0.005 up to 0.5, or None."""
    return next((half / 200 for half in range(1, 101) if certified_steps(tally, half / 200, risk)), None)


def rows_to_certify(tally: Tally, max_error: float, risk: float = RISK) -> int | None:
    """Return how many rows with these error rates would certify `max_error`, or None if MOST_ROWS would not."""
    rows = flawless_rows(max_error, risk)
    while rows <= MOST_ROWS:
        routed, wrong = (np.rint(counts * rows / tally.rows).astype(np.int64) for counts in (tally.routed, tally.wrong))
        if certified_steps(Tally(rows, routed, wrong), max_error, risk):
            return rows
        rows = ceil(rows * 1.05)
    return None


def flawless_rows(max_error: float, risk: float = RISK) -> int:
    """Return the fewest routed rows that can certify `max_error`: 99 for 3%, if none is wrong."""
    return ceil(log(risk) / log(1 - max_error))


def smoothed(tally: Tally, confidence: Callable[[float], float]) -> Tally:
    """Return the tally with its few errors mixed with those that `confidence` predicts at each cut-off.

    One changed label then hardly moves it. The errors at the strictest cut-off are mostly rules', and stay whole.
    """
    risks = 1 - np.array([confidence(cutoff) for cutoff in CUTOFFS.tolist()])
    predicted = tally.wrong[0] + np.cumsum(np.diff(tally.routed, prepend=0) * risks)
    weight = tally.routed / (tally.routed + _PREDICTION_ROWS)
    return Tally(tally.rows, tally.routed, np.minimum(weight * tally.wrong + (1 - weight) * predicted, tally.routed))


def _progress(tally: Tally, max_error: float) -> NDArray[np.float64]:
    """Return `routed` as a share of the rows that the confidences predict to fit `max_error`. Uses no label."""
    predicted_wrong = np.cumsum(np.diff(tally.routed, prepend=0) * (1 - CUTOFFS))
    fitting = tally.routed[predicted_wrong <= max_error * tally.routed].max(initial=1)
    return np.asarray(tally.routed / fitting, np.float64)
