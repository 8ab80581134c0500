"""Arithmetic on budgets. It counts seconds as whole milliseconds, so that sums are exact."""

import math
from collections.abc import Iterable, Sequence

from shunter.messages import DIMENSIONS, Budget

# The most that a message can carry in each dimension. Only an absurd usage report reaches it.
_CEILING = (2**53, 2**53, 2**53, 10**12, 2**53, 2**53)


def to_integers(budget: Budget) -> tuple[int, ...]:
    """Return the budget as one integer for each dimension, with seconds as milliseconds."""
    milliseconds = math.floor(round(budget.seconds * 1000, 3))
    return budget.iterations, budget.calls, budget.tokens, milliseconds, budget.retries, budget.handoffs


def from_integers(amounts: Iterable[int]) -> Budget:
    """Return the budget for the output of `to_integers`."""
    iterations, calls, tokens, milliseconds, retries, handoffs = map(min, amounts, _CEILING)
    return Budget(iterations, calls, tokens, milliseconds / 1000, retries, handoffs)


def total(budgets: Iterable[Budget]) -> Budget:
    """Return the sum of the budgets."""
    return from_integers(_sums([Budget(), *budgets]))


def minus(budget: Budget, spent: Budget) -> Budget:
    """Return what is left of `budget`. A dimension in which more was spent is zero."""
    return from_integers(
        max(have - used, 0) for have, used in zip(to_integers(budget), to_integers(spent), strict=True)
    )


def largest(first: Budget, second: Budget) -> Budget:
    """Return the larger amount of the two in each dimension."""
    return from_integers(map(max, to_integers(first), to_integers(second)))


def overrun(costs: Sequence[Budget], budget: Budget) -> str | None:
    """Return a message naming the first dimension in which the costs add up to more than the budget, or None."""
    for dimension, need, have in zip(DIMENSIONS, _sums([Budget(), *costs]), to_integers(budget), strict=True):
        if need > have:
            scale = 1000 if dimension == "seconds" else 1
            return f"{dimension}: {need / scale:.16g} against a budget of {have / scale:.16g}"
    return None


def divide(available: Budget, wanted: Sequence[Budget], least: Sequence[Budget]) -> list[Budget]:
    """Share `available` among steps, and return each step's budget.

    Each step gets what it `wanted` if there is enough. Otherwise it gets its `least` and a proportional share of the
    rest. The result is more than `available` if the minimums alone are, so the caller must check it.
    """
    columns = zip(to_integers(available), _columns(wanted), _columns(least), strict=True)
    return [from_integers(row) for row in zip(*(_divide(*column) for column in columns), strict=True)]


def _divide(available: int, wanted: Sequence[int], least: Sequence[int]) -> Sequence[int]:
    floors = list(map(min, least, wanted))
    spare, asked = max(available - sum(floors), 0), sum(wanted) - sum(floors)
    if asked <= spare:
        return wanted
    return [floor + (want - floor) * spare // asked for want, floor in zip(wanted, floors, strict=True)]


def _columns(budgets: Sequence[Budget]) -> Iterable[Sequence[int]]:
    return zip(*map(to_integers, budgets), strict=True)


def _sums(budgets: Sequence[Budget]) -> Iterable[int]:
    return map(sum, _columns(budgets))
