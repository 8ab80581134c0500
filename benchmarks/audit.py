"""How often the audit's bounds are ever wrong when they are looked at after every label, and when they give a verdict.

python -m benchmarks.audit
"""

import argparse
from functools import cache

import numpy as np

from shunter.evaluation.bounds import interval
from shunter.learning.confidence_sequence import anytime_interval

# Pairs of a true error rate and a budget.
CASES = [(0.0, 0.03), (0.01, 0.03), (0.03, 0.03), (0.05, 0.10), (0.10, 0.10), (0.25, 0.03), (0.25, 0.10), (0.5, 0.10)]


def simulate(bound, error, runs, labels, seed=0):
    """Return the lower and the upper bound after every label of every run."""
    wrong = (np.random.default_rng(seed).random((runs, labels)) < error).cumsum(axis=1)
    states, where = np.unique(wrong * (labels + 1) + np.arange(1, labels + 1), return_inverse=True)
    bounds = np.array([bound(*divmod(int(state), labels + 1)) for state in states])[where.reshape(wrong.shape)]
    return bounds[..., 0], bounds[..., 1]


def share_ever_wrong(low, high, error):
    return ((low > error) | (high < error)).any(axis=1).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--labels", type=int, default=2000)
    options = parser.parse_args()
    anytime, fixed = cache(anytime_interval), cache(interval)
    print("| True error | Budget | Ever wrong | Clopper-Pearson ever wrong | Median routed labels to a verdict |")
    print("|---|---|---|---|---|")
    for error, budget in CASES:
        low, high = simulate(anytime, error, options.runs, options.labels)
        baseline = share_ever_wrong(*simulate(fixed, error, options.runs, options.labels), error)
        decided = (low > budget) | (high <= budget)
        median = np.median(np.where(decided.any(axis=1), decided.argmax(axis=1) + 1, np.inf))
        verdict = f"{median:,.0f}" if np.isfinite(median) else "none"
        print(f"| {error:.0%} | {budget:.0%} | {share_ever_wrong(low, high, error):.1%} | {baseline:.1%} | {verdict} |")


if __name__ == "__main__":
    main()
