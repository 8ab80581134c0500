"""Which rows are independent of each other. Repeats are not, and neither are the turns of one conversation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shunter.bundle.parts import digest
from shunter.catalog.model import Row
from shunter.evaluation.traffic import wording
from shunter.layers.split.greetings import only_greets


def without_follow_ups(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that stand alone: of a conversation, any greetings and its first request."""
    begun: set[str] = set()
    kept = []
    for row in rows:
        if row.conversation not in begun:
            kept.append(row)
            if row.conversation and not only_greets(row.full_text):
                begun.add(row.conversation)
    return kept


def turns_by_conversation(rows: Sequence[Row]) -> dict[str, list[int]]:
    """Return the indices of each conversation's rows, in order."""
    turns: dict[str, list[int]] = {}
    for index, row in enumerate(rows):
        if row.conversation:
            turns.setdefault(row.conversation, []).append(index)
    return turns


def independent_units(rows: Sequence[Row]) -> list[str]:
    """Return each row's unit: its wording or, for a turn, a hash of its whole conversation's, whatever the id."""
    wordings = [wording(row.full_text) for row in rows]
    units = {
        name: "conversation:" + digest("\n".join(wordings[index] for index in turns).encode())
        for name, turns in turns_by_conversation(rows).items()
    }
    return [units[row.conversation] if row.conversation else words for row, words in zip(rows, wordings, strict=True)]


def row_worth(sizes: Sequence[int] | NDArray[np.intp]) -> float:
    """Return how much of an independent row each row is worth, given the number of rows in each unit.

    This is Kish's effective sample size for the worst case, in which a unit's rows are all right or all wrong.
    """
    return float(np.sum(sizes) / max(np.square(sizes).sum(), 1))
