"""Slow work on a thread of its own, so that people who label seldom wait for a model."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")


class BackgroundJob:
    """Runs `job` when asked. Requests that arrive before it starts share one run. `purpose` completes "could not"."""

    def __init__(self, job: Callable[[], None], purpose: str) -> None:
        self._job = job
        self._purpose = purpose
        self._thread = ThreadPoolExecutor(1, "labelling")
        self._lock = Lock()
        self._next: Future[None] | None = None

    def request(self) -> Future[None]:
        """Ask for a run that starts after this call."""
        with self._lock:
            if self._next is None or self._next.running() or self._next.done():
                self._next = self._thread.submit(self._job)
                self._next.add_done_callback(self._log_failure)
            return self._next

    def run(self, work: Callable[[], T]) -> T:
        """Do other work on the same thread, and return its result."""
        return self._thread.submit(work).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _log_failure(self, run: Future[None]) -> None:
        if not run.cancelled() and run.exception():
            log.warning(f"could not {self._purpose}: {run.exception()}")
