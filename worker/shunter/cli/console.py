"""The terminal: results on stdout, progress and warnings on stderr. Markup is off, so users' text stays text."""

import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from shunter.messages import to_json
from shunter.progress import report_progress_with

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


@contextmanager
def showing_library_output() -> Iterator[None]:
    """Show the library's log records and progress on stderr."""
    handler = _ConsoleHandler()
    # On the root logger, where a worker replaces it with its own JSON handler.
    logging.getLogger().addHandler(handler)
    logging.getLogger("shunter").setLevel(logging.INFO)
    report_progress_with(_progress_bar)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        report_progress_with(None)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else note)(record.getMessage())


def _progress_bar(items: Sequence[T], description: str) -> Iterable[T]:
    return track(items, description, console=err, transient=True, disable=not err.is_terminal)
