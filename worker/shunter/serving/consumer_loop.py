"""A thread that consumes one stream by the delivery rules, whatever its entries mean."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

from redis import RedisError

from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.publisher import Publisher
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.crash_counter import LIMIT, CrashCounter
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import Entry, StreamReader

# How often to look for overdue entries, and how many to take so that fresh ones keep their turn.
_CHORE_SECONDS = 0.5
_CLAIMED_AT_ONCE = 32
_RETRY_SECONDS = 0.25
_FORGET_CONSUMER_SECONDS = 600
# Long texts cost a hundred times what short ones do. So a batch is handled in slices of this size, and the next read
# takes only as many entries as would fit in this share of the deadline.
_SLICE_BYTES, _DEADLINE_SHARE = 32_000, 0.25


class Handler(Protocol):
    def handle(self, entries: Sequence[Entry], overdue: bool) -> None:
        """End the entries or hand them on. Overdue ones must end here. It may get an entry twice."""

    def tick(self) -> None:
        """Do whatever falls due with time."""


class ConsumerLoop(threading.Thread):
    def __init__(self, stream: str, handler: Handler, consumer: str, settings: Settings, stop: threading.Event):
        super().__init__(name=stream, daemon=True)
        # A silent retry would hide a lost reply, and with it entries that are now ours.
        redis = connect(settings, retries=0)
        self._intake = StreamReader(redis, stream, consumer)
        self._strikes = CrashCounter(redis, Keys(settings.prefix), consumer)
        self._publisher = Publisher(redis, settings)
        self._handler, self._settings, self._stopping = handler, settings, stop
        self._chores_due = 0.0
        self._count = settings.batch_size
        self.progressed = time.monotonic()
        self.trouble: str | None = "starting"

    def run(self) -> None:
        """When Redis is away or full, rereading our own entries holds the batch, and nothing new is read."""
        while not self._stopping.is_set():
            try:
                self._turn()
                self.trouble = None
            except RedisError as error:
                metrics.REDIS_ERRORS.inc()
                if self.trouble != (trouble := f"Redis: {type(error).__name__}"):
                    log(logging.ERROR, "redis_error", stream=self.name, error=str(error)[-200:])
                self.trouble = trouble
                self._intake.recover()
                self._stopping.wait(_RETRY_SECONDS)
            self.progressed = time.monotonic()

    def _turn(self) -> None:
        if entries := self._intake.read(self._count, wait=self._chores_due > 0):
            self._work_through(entries)
        if time.monotonic() >= self._chores_due and not self._stopping.is_set():
            self._strikes.clear()
            self._handler.tick()
            self._intake.prune(_FORGET_CONSUMER_SECONDS)
            more = self._reclaim()
            self._chores_due = 0 if more else time.monotonic() + _CHORE_SECONDS

    def _work_through(self, entries: Sequence[Entry]) -> None:
        """What is left at the deadline is anyone's to claim."""
        started, deadline, done = time.monotonic(), self._settings.deadline, 0
        for some in _slices(entries):
            self._handle(some, overdue=False)
            self.progressed, done = time.monotonic(), done + len(some)
            if self.progressed - started > deadline:
                break
        affordable = done * deadline * _DEADLINE_SHARE / max(self.progressed - started, 1e-6)
        self._count = min(max(int(affordable), 1), self._settings.batch_size)

    def _reclaim(self) -> bool:
        """One at a time, so that a crash is charged to the entry that caused it. Says whether more may be overdue."""
        entries = self._intake.claim(self._settings.deadline, _CLAIMED_AT_ONCE)
        for entry in entries:
            metrics.RECLAIMED.inc()
            with self._strikes.risk(entry.stream, entry.id) as poison:
                if poison:
                    self._publisher.bury(entry, "poison", f"{LIMIT} workers died while handling it")
                else:
                    self._handle([entry], overdue=True)
        return len(entries) == _CLAIMED_AT_ONCE

    def _handle(self, entries: Sequence[Entry], overdue: bool) -> None:
        try:
            self._handler.handle(entries, overdue)
        except RedisError:
            raise
        except Exception as error:  # A bug that one entry triggers must not take its batch mates along.
            if len(entries) > 1:
                for entry in entries:
                    self._handle([entry], overdue)
            else:
                log(logging.ERROR, "handler_failed", id=entries[0].request_id, exc_info=True)
                self._publisher.bury(entries[0], "poison", f"handling it raised {type(error).__name__}")


def _slices(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += sum(map(len, entry.fields.values()))
        if size >= _SLICE_BYTES or end == len(entries):
            yield entries[start:end]
            start, size = end, 0
