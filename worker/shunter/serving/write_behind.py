"""Lets a consumer loop decide its next batch while Redis stores the last one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from shunter.transport.stream_reader import Entry

Write = Callable[[], None]
# Takes a write and the entries that it settles, and runs it now or later.
RunWrite = Callable[[Write, Sequence[Entry]], None]


def write_now(write: Write, settled: Sequence[Entry]) -> None:
    write()


class WriteBehind:
    """Runs writes in order, some of them on a second thread. An error of theirs is raised by the next call that waits.

    Redis runs one command at a time, so a write is held until the next batch has been read, and only then started.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="write")
        self._held: Write | None = None
        self._running: Future[None] | None = None

    @property
    def is_pending(self) -> bool:
        """Whether a write has not been started, or not been waited for."""
        return bool(self._held or self._running)

    def hold(self, write: Write) -> None:
        """Keep a write until `start` or `finish`, one of which must come before the next `hold`."""
        self._held = write
        self._wait()

    def start(self) -> None:
        """Start the held write on the second thread."""
        if write := self._take():
            self._running = self._thread.submit(write)

    def finish(self) -> None:
        """Return once every write is done."""
        self._wait()
        if write := self._take():
            write()

    def _take(self) -> Write | None:
        write = self._held
        self._held = None
        return write

    def _wait(self) -> None:
        running = self._running
        self._running = None
        if running:
            running.result()
