"""Progress of long loops. The library shows none; the command line installs a progress bar."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
# Takes the items and a description, and yields the items.
Reporter = Callable[[Sequence[Any], str], Iterable[Any]]

_reporter: Reporter | None = None


def report_progress_with(reporter: Reporter | None) -> None:
    """Pass every long loop of this process through `reporter`, or through nothing if it is None."""
    global _reporter
    _reporter = reporter


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    """Iterate over `items`, reporting progress if a reporter is set."""
    return _reporter(items, description) if _reporter else items
