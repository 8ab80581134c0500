"""The terminal: results on stdout, progress and warnings on stderr. Markup is off, so users' text stays text."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def note(message: str) -> None:
    err.print(message, soft_wrap=True)


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    return track(items, description, console=err, transient=True, disable=not err.is_terminal)
