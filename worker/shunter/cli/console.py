"""Terminal output: results go to stdout, progress and warnings to stderr.

Rich's markup is off, so that nothing in a user's text is taken for formatting.
"""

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
    """Print a message for the user on stderr, apart from the command's results."""
    err.print(message, soft_wrap=True)


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def print_json(*values: object) -> None:
    """Print each value as one line of JSON, in UTF-8 whatever the terminal's encoding."""
    sys.stdout.buffer.write(b"".join(to_json(value) + b"\n" for value in values))
    sys.stdout.buffer.flush()


@contextmanager
def showing_library_output() -> Iterator[None]:
    """Show the library's log records and progress on stderr."""
    handler = _ConsoleHandler()
    # The handler goes on the root logger, so that a worker's JSON handler replaces it.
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
