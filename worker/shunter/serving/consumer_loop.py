"""The thread that reads one stream in batches, passes them to a handler, and recovers from crashes and outages."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from typing import Protocol

from redis import RedisError

from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.publisher import Publisher
from shunter.serving.write_behind import RunWrite, Write, WriteBehind, write_now
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.crash_counter import MAX_CRASHES, CrashCounter
from shunter.transport.fair_reader import FairReader
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import Entry, StreamReader

# How often to look for overdue entries, and how many to take at once, so that new entries are not held up.
_MAINTENANCE_SECONDS = 0.5
_CLAIMED_AT_ONCE = 32
_RETRY_SECONDS = 0.25
_IDLE_CONSUMER_SECONDS = 600
# Long texts cost a hundred times what short ones do. So a batch is handled in slices of this size, and the next read
# takes only as many entries as would fit in this share of the deadline.
_SLICE_BYTES, _DEADLINE_SHARE = 32_000, 0.25
# A request with a longer text costs ten short ones or more. Those go last in their batch, this many to a slice.
_LONG_TEXT_BYTES, _LONG_PER_SLICE = 300, 8
# Unless there is a backlog, a slice is also to take about this long, so that the first requests of a batch do not wait
# for the last. Each slice reads the models' weights again: at 15 ms, a worker at 70% of its peak rate fell behind.
_SLICE_SECONDS = 0.1
_FEWEST_PER_SLICE = 16
# A slice of at least this many is written while the next is decided. A worker that is not behind reads fewer at once.
_FEWEST_HELD = 16


class Handler(Protocol):
    """What a `ConsumerLoop` does with its stream's entries."""

    def handle(self, entries: Sequence[Entry], overdue: bool, run: RunWrite = write_now) -> None:
        """Settle the entries or, unless they are `overdue`, defer them to a task. An entry may come twice.

        It may pass `run` one write for each catalogue, with the entries that it settles, to be done now or later.
        """

    def tick(self) -> None:
        """Do periodic work. It is called about twice a second."""


class ConsumerLoop(threading.Thread):
    """Consumes a stream until `stop` is set.

    Attributes:
        progressed: The `time.monotonic()` at which it last finished some work, for the health check.
        trouble: Why it is not consuming, or None if it is.
    """

    def __init__(self, stream: str, handler: Handler, consumer: str, settings: Settings, stop: threading.Event):
        super().__init__(name=stream, daemon=True)
        # No automatic retries: if a read's reply is lost, the loop must know, and read its pending entries again.
        redis = connect(settings, retries=0)
        keys = Keys(settings.prefix)
        self._reader = (FairReader if stream == keys.requests else StreamReader)(redis, stream, consumer)
        self._crashes = CrashCounter(redis, keys, consumer)
        self._publisher = Publisher(redis, settings)
        self._handler, self._settings, self._stopping = handler, settings, stop
        self._writes = WriteBehind()
        self._maintenance_due = 0.0
        self._count = settings.batch_size
        self._per_slice = settings.batch_size
        self.progressed = time.monotonic()
        self.trouble: str | None = "starting"

    def run(self) -> None:
        """Consume until stopped. While Redis is down or full, retry the current batch and read nothing new."""
        while not self._stopping.is_set():
            try:
                self._run_once()
                self.trouble = None
            except RedisError as error:
                metrics.REDIS_ERRORS.inc()
                if self.trouble != (trouble := f"Redis: {type(error).__name__}"):
                    log(logging.ERROR, "redis_error", stream=self.name, error=str(error)[-200:])
                self.trouble = trouble
                self._reader.recover()
                self._stopping.wait(_RETRY_SECONDS)
            self.progressed = time.monotonic()
        with suppress(RedisError):
            self._writes.finish()

    def _run_once(self) -> None:
        may_wait = self._maintenance_due > 0 and not self._writes.is_pending
        if entries := self._reader.read(self._count, may_wait):
            self._handle_batch(entries)
        else:
            self._writes.finish()
        if time.monotonic() >= self._maintenance_due and not self._stopping.is_set():
            self._writes.finish()
            self._crashes.clear()
            self._handler.tick()
            self._reader.prune(_IDLE_CONSUMER_SECONDS)
            more = self._reclaim()
            self._maintenance_due = 0 if more else time.monotonic() + _MAINTENANCE_SECONDS

    def _handle_batch(self, entries: Sequence[Entry]) -> None:
        """Handle a batch in slices, and size the next batch. Entries left at the deadline stay pending."""
        started, deadline, done = time.monotonic(), self._settings.deadline, 0
        has_backlog = len(entries) >= self._count
        for part in _slices(entries, len(entries) if has_backlog else self._per_slice):
            self._handle_slice(part)
            self.progressed, done = time.monotonic(), done + len(part)
            if self.progressed - started > deadline:
                break
        per_second = done / max(self.progressed - started, 1e-6)
        self._count = min(max(int(per_second * deadline * _DEADLINE_SHARE), 1), self._settings.batch_size)
        self._per_slice = max(int(per_second * _SLICE_SECONDS), _FEWEST_PER_SLICE)

    def _handle_slice(self, entries: Sequence[Entry]) -> None:
        """Handle entries while the last slice is written."""

        def run(write: Write, settled: Sequence[Entry]) -> None:
            self._writes.hold(partial(self._write, write, settled))
            if not self._may_hold(entries):
                self._writes.finish()

        self._writes.start()
        with self._isolating_bugs(entries):
            self._handler.handle(entries, overdue=False, run=run)

    def _may_hold(self, entries: Sequence[Entry]) -> bool:
        """Return whether a slice's write may wait until the next slice is read."""
        # A held write would hide that Redis still refuses writes.
        if self.trouble or len(entries) < _FEWEST_HELD:
            return False
        # Urgent entries, and those of a catalogue that passes another, are unread in the stream until they are settled.
        return len({entry.catalog for entry in entries}) == 1 and not any(entry.urgent for entry in entries)

    def _write(self, write: Write, settled: Sequence[Entry]) -> None:
        with self._isolating_bugs(settled):
            write()

    def _reclaim(self) -> bool:
        """Take over overdue entries and handle them. Return whether more may be overdue.

        They are handled one at a time, so that a crash counts against the entry that caused it.
        """
        entries, more = self._reader.claim(self._settings.deadline, _CLAIMED_AT_ONCE)
        for entry in entries:
            metrics.RECLAIMED.inc()
            with self._crashes.attempt(entry.stream, entry.id) as poison:
                if poison:
                    self._publisher.dead_letter(entry, "poison", f"{MAX_CRASHES} workers died while handling it")
                else:
                    self._handle_alone(entry, overdue=True)
        return more

    def _handle_alone(self, entry: Entry, overdue: bool) -> None:
        with self._isolating_bugs([entry]):
            self._handler.handle([entry], overdue)

    @contextmanager
    def _isolating_bugs(self, entries: Sequence[Entry]) -> Iterator[None]:
        """If the block fails, handle its entries one by one. A bug that one triggers must not fail the others."""
        try:
            yield
        except RedisError:
            raise
        except Exception as error:
            if len(entries) == 1:
                log(logging.ERROR, "handler_failed", id=entries[0].request_id, exc_info=True)
                self._publisher.dead_letter(entries[0], "poison", f"handling it raised {type(error).__name__}")
            else:
                for entry in entries:
                    self._handle_alone(entry, overdue=False)


def _slices(entries: Sequence[Entry], most: int) -> Iterator[Sequence[Entry]]:
    """Divide a batch into slices that are published one after another, with the long requests last.

    A slice has up to `most` entries, and all have about as many.
    """
    per_slice = math.ceil(len(entries) / math.ceil(len(entries) / most))
    for long, group in groupby(sorted(entries, key=_can_go_last), _can_go_last):
        part: list[Entry] = []
        size = 0
        for entry in group:
            part.append(entry)
            size += entry.size
            if size >= _SLICE_BYTES or len(part) == (_LONG_PER_SLICE if long else per_slice):
                yield part
                part, size = [], 0
        if part:
            yield part


def _can_go_last(entry: Entry) -> bool:
    """Return whether an entry is a long request. Urgent ones and the turns of conversations keep their places."""
    fields = entry.fields
    return len(fields.get(b"text", b"")) > _LONG_TEXT_BYTES and not (entry.urgent or fields.get(b"conversation"))
