"""Binomial bounds on an error rate."""

from scipy.special import betaincinv

# The chance that an interval or a certificate is wrong.
RISK = 0.05


def interval(wrong: float, routed: float) -> tuple[float, float]:
    """Return the two-sided 95% Clopper-Pearson interval of an error rate."""
    low = betaincinv(wrong, routed - wrong + 1, RISK / 2) if wrong else 0
    high = betaincinv(wrong + 1, routed - wrong, 1 - RISK / 2) if wrong < routed else 1
    return float(low), float(high)
