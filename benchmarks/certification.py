"""How often a certificate holds: calibrate on random draws of a pool, and score each gate on the whole pool.

The catalogue is clinc150 train10 with `max_error: 0.05`. Each draw certifies a gate on 1,000 random rows of test, as
`shunter calibrate` does, and that gate is then scored on all 5,500.
"""

import argparse
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.data import catalog_of, read_split
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.sweep import step_of, sweep
from shunter.learning.certify import certify
from shunter.settings import Settings

MAX_ERROR = 0.05
DRAWS = 200
ROWS = 1000


@dataclass(frozen=True)
class Draws:
    """Of DRAWS draws, how many gave a certificate and how many gave one that `held`. None counts as no coverage."""

    certified: int
    held: int
    median_coverage: float
    median_error: float

    def __str__(self) -> str:
        return (
            f"certified in {self.certified} of {DRAWS} draws, and within budget in {self.held} "
            f"({self.held / DRAWS:.1%}); median coverage {self.median_coverage:.1%}, error {self.median_error:.1%}"
        )


def draw_certificates(evaluation: EvaluationSet, rows: int = ROWS) -> Draws:
    """The router decides the pool once at each cut-off. Each draw then runs what `shunter calibrate` runs."""
    sweep_of = cache(partial(sweep, evaluation))
    in_scope = sum(row.scene is not None for row in evaluation.rows)
    random = np.random.default_rng(0)
    coverages, errors = [], []
    for _ in range(DRAWS):
        attempt = certify(evaluation, random.choice(len(evaluation.rows), rows, replace=False).tolist(), sweep_of)
        if attempt.gate:
            pool, step = attempt.without_llm.tally(), step_of(attempt.gate.cutoff)
            coverages.append((pool.routed[step] - pool.wrong[step]) / in_scope)
            errors.append(pool.wrong[step] / pool.routed[step])
    return Draws(
        certified=len(errors),
        held=sum(error <= evaluation.gate.max_error for error in errors),
        median_coverage=float(np.median(coverages + [0] * (DRAWS - len(errors)))),
        median_error=float(np.median(errors or [0])),
    )


def certify_set(data: Path, settings: Settings, name: str = "clinc150", split: str = "test") -> Draws:
    catalog = catalog_of(read_split(data, name, "train10"), f"{name}-train10", max_error=MAX_ERROR)
    return draw_certificates(EvaluationSet(catalog, read_split(data, name, split), settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--set", default="clinc150")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    draws = certify_set(arguments.data, Settings(), arguments.set, arguments.split)
    print(f"{arguments.set} {arguments.split}, {ROWS:,} rows at {MAX_ERROR:.0%}: {draws}")


if __name__ == "__main__":
    main()
