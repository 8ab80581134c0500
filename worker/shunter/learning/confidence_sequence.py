"""An interval for a proportion that stays valid however often it is looked at as trials come in.

It is Robbins' beta-binomial mixture (Howard, Ramdas, McAuliffe and Sekhon 2021). At the true proportion, the ratio of
the mixture's likelihood to that proportion's is a martingale, so by Ville's inequality it ever reaches 1 / RISK with a
probability of at most RISK. The interval holds the proportions at which it is below that.
"""

from math import log

from scipy.optimize import brentq
from scipy.special import betaln, xlog1py, xlogy

from shunter.evaluation.bounds import RISK

# Any beta prior gives a valid interval, which is tightest where the prior has its mass. This one favours small
# proportions, as error rates are, and still leaves a tenth of its mass above 0.4.
RARE = (0.5, 3.0)
UNIFORM = (1.0, 1.0)
_EDGE = 1e-12


def anytime_interval(hits: int, trials: int, prior: tuple[float, float] = RARE) -> tuple[float, float]:
    """Return the interval after `hits` in `trials`. The chance that it misses at any point in a run is at most 5%."""
    misses = trials - hits
    limit = betaln(prior[0] + hits, prior[1] + misses) - betaln(*prior) + log(RISK)

    def slack(proportion: float) -> float:
        return float(xlogy(hits, proportion) + xlog1py(misses, -proportion) - limit)

    low = brentq(slack, _EDGE, hits / trials) if slack(_EDGE) < 0 else 0
    high = brentq(slack, hits / trials, 1 - _EDGE) if slack(1 - _EDGE) < 0 else 1
    return float(low), float(high)
