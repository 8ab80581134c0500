"""The terminal: results on stdout, progress and warnings on stderr. Markup is off, so users' text stays text."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from shunter.messages import to_json

T = TypeVar("T")

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def note(message: str) -> None:
    err.print(message, soft_wrap=True)


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def print_json(*values: object) -> None:
    """One line of UTF-8 for each value."""
    sys.stdout.buffer.write(b"".join(to_json(value) + b"\n" for value in values))
    sys.stdout.buffer.flush()


def progress(items: Sequence[T], description: str) -> Iterable[T]:
    return track(items, description, console=err, transient=True, disable=not err.is_terminal)
