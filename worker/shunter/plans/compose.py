"""Messages that hold several requests."""

from collections.abc import Callable, Sequence

from shunter.messages import Step
from shunter.verdicts import Reading, Verdict


def split_requests(
    readings: Sequence[Reading],
    read: Callable[[Sequence[str]], list[Reading]],
    judge: Callable[[Reading], Verdict],
) -> list[tuple[Step, ...] | None]:
    """For each whole text, its steps if it is composite."""
    return [None for _ in readings]
