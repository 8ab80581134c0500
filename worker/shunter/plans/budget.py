"""Arithmetic on budgets. It counts seconds as whole milliseconds, so that sums are exact."""

import math
from collections.abc import Iterable, Sequence

from shunter.messages import DIMENSIONS, Budget

# The most that a message can carry in each dimension. Only an absurd usage report reaches it.
_CEILING = (2**53, 2**53, 2**53, 10**12, 2**53, 2**53)


def units(budget: Budget) -> tuple[int, ...]:
    """One whole number for each dimension."""
    milliseconds = math.floor(round(budget.seconds * 1000, 3))
    return budget.iterations, budget.calls, budget.tokens, milliseconds, budget.retries, budget.handoffs


def from_units(amounts: Iterable[int]) -> Budget:
    iterations, calls, tokens, milliseconds, retries, handoffs = map(min, amounts, _CEILING)
    return Budget(iterations, calls, tokens, milliseconds / 1000, retries, handoffs)


def total(budgets: Iterable[Budget]) -> Budget:
    return from_units(_sums([Budget(), *budgets]))


def minus(budget: Budget, spent: Budget) -> Budget:
    """What is left, and nothing where more was spent."""
    return from_units(max(have - used, 0) for have, used in zip(units(budget), units(spent), strict=True))


def excess(costs: Sequence[Budget], budget: Budget) -> str | None:
    """Name the first dimension in which the costs together do not fit the budget."""
    for dimension, need, have in zip(DIMENSIONS, _sums([Budget(), *costs]), units(budget), strict=True):
        if need > have:
            scale = 1000 if dimension == "seconds" else 1
            return f"{dimension}: {need / scale:.16g} against a budget of {have / scale:.16g}"
    return None


def divide(available: Budget, wanted: Sequence[Budget], least: Sequence[Budget]) -> list[Budget]:
    """Give each what it wants, or else its least and a share of the rest. The leasts may themselves be too much."""
    columns = zip(units(available), _columns(wanted), _columns(least), strict=True)
    return [from_units(row) for row in zip(*(_divide(*column) for column in columns), strict=True)]


def _divide(available: int, wanted: Sequence[int], least: Sequence[int]) -> Sequence[int]:
    floors = list(map(min, least, wanted))
    spare, asked = max(available - sum(floors), 0), sum(wanted) - sum(floors)
    if asked <= spare:
        return wanted
    return [floor + (want - floor) * spare // asked for want, floor in zip(wanted, floors, strict=True)]


def _columns(budgets: Sequence[Budget]) -> Iterable[Sequence[int]]:
    return zip(*map(units, budgets), strict=True)


def _sums(budgets: Sequence[Budget]) -> Iterable[int]:
    return map(sum, _columns(budgets))
