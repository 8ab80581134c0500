"""Compares a catalogue with a baseline on the same labelled rows, for `shunter eval --baseline`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shunter.evaluation.bounds import RISK
from shunter.evaluation.evaluation_set import EvaluationSet, Outcome

RowResult = Literal["right", "missed", "wrong"]
# A wrong route counts as five misses, so routing more requests is a gain only if four in five of them go right.
COSTS: dict[RowResult, int] = {"right": 0, "missed": 1, "wrong": 5}
# With this many, a p-value near RISK is exact to about 0.001.
_DRAWS = 100_000


@dataclass(frozen=True, slots=True)
class Route:
    """Where one catalogue sends a row. `scene` is None if the row falls back or is split."""

    scene: str | None
    layer: str
    result: RowResult


@dataclass(frozen=True, slots=True)
class Move:
    """A row that the catalogue sends elsewhere than the baseline does."""

    text: str
    expected: str | None
    before: Route
    after: Route

    @property
    def added_cost(self) -> int:
        return COSTS[self.after.result] - COSTS[self.before.result]


@dataclass(frozen=True, slots=True)
class Comparison:
    """How a catalogue differs from its baseline.

    Attributes:
        catalog: The version of the baseline's bundle.
        before: How many rows the baseline gets right, misses and gets wrong.
        after: The same for the catalogue.
        moved: The rows that go elsewhere, worst first.
        p_value: The chance of so great a loss if the two were equally good.
        worse: Whether the catalogue is worse beyond chance.
    """

    catalog: str
    before: dict[RowResult, int]
    after: dict[RowResult, int]
    moved: list[Move]
    p_value: float
    worse: bool


def compare(evaluation: EvaluationSet, baseline: EvaluationSet) -> Comparison:
    """Compare two evaluations of the same rows, each under its gate in force."""
    rows = [_move(old, new) for old, new in zip(baseline.outcomes(), evaluation.outcomes(), strict=True)]
    added_costs: Counter[str] = Counter()
    for unit, row in zip(evaluation.units, rows, strict=True):
        added_costs[unit] += row.added_cost
    moved = [row for row in rows if (row.before.scene, row.before.result) != (row.after.scene, row.after.result)]
    p_value = loss_p_value(added_costs.values())
    return Comparison(
        catalog=baseline.version,
        before=_count(row.before for row in rows),
        after=_count(row.after for row in rows),
        moved=sorted(moved, key=lambda move: -move.added_cost),
        p_value=p_value,
        worse=p_value < RISK,
    )


def loss_p_value(added_costs: Iterable[int]) -> float:
    """Return the chance of at least this total if each cost were as likely to be a gain: a paired permutation test."""
    costs = list(added_costs)
    random = np.random.default_rng(0)
    totals = np.zeros(_DRAWS)
    for size, count in sorted(Counter(map(abs, costs)).items()):
        losses = random.binomial(count, 0.5, _DRAWS)
        totals += size * (2 * losses - count)
    return float(np.mean(totals >= sum(costs)))


def _move(old: Outcome, new: Outcome) -> Move:
    # A label is in scope if either catalogue has its scene, or deleting a scene would lose nothing.
    expected = new.row.scene or old.row.scene
    return Move(new.row.full_text, expected, _route(old, expected), _route(new, expected))


def _route(outcome: Outcome, expected: str | None) -> Route:
    result: RowResult = "right"
    if outcome.wrong:
        result = "wrong"
    elif expected and not outcome.routed:
        result = "missed"
    return Route(outcome.decision.scene, outcome.decision.layer, result)


def _count(routes: Iterable[Route]) -> dict[RowResult, int]:
    counts = Counter(route.result for route in routes)
    return {result: counts[result] for result in COSTS}
