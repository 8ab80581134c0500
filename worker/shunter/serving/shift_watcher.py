"""Compares the workers' sample of recent requests with the bundle in service, in the background."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

from redis import Redis, RedisError

from shunter.errors import ShunterError
from shunter.layers.fuzzy.shift import MOST_REQUESTS, ShiftDetector, TrafficShift
from shunter.router import Router
from shunter.serving.logs import log
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample

# Seconds between two measurements: while the sample is still small, and once it is large enough.
_FILLING_SECONDS, _FULL_SECONDS = 5, 60
# One thread measures all catalogues in turn. With a thread for each, the allocator would keep each one's peak memory.
_measurements = ThreadPoolExecutor(1, thread_name_prefix="shift")
# After each step, a measurement rests for this many times the processor time that it used, up to this many seconds.
# At full speed it would take half of a busy worker's core for over a second.
_REST, _LONGEST_REST_SECONDS = 15, 0.5


class ShiftWatcher:
    """Measures the traffic shift on a background thread, since encoding the sample must not delay a heartbeat."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._sample = AuditSample(redis, settings)
        self._measuring: Future[None] | None = None
        self._due = 0.0
        self._hurry = threading.Event()
        self._rested = 0.0
        self._detector: tuple[str, ShiftDetector] | None = None
        self._measured: tuple[str, TrafficShift | None] = ("", None)

    def shift(self, router: Router | None) -> TrafficShift | None:
        """Return the last measurement for this router's bundle, if there were enough requests for one."""
        version, shift = self._measured
        return shift if router and router.version == version else None

    def poll(self, router: Router) -> None:
        """Start a measurement if one is due, or if the bundle has changed."""
        changed = self._detector is None or self._detector[0] != router.version
        if (changed or time.monotonic() >= self._due) and (self._measuring is None or self._measuring.done()):
            self._measuring = _measurements.submit(self._measure_or_log, router)

    def hurry(self) -> None:
        """Let measurements run without rests from now on."""
        self._hurry.set()

    def join(self) -> None:
        """Wait for the measurement in progress, which then no longer rests."""
        self.hurry()
        if self._measuring:
            self._measuring.result()

    def _measure_or_log(self, router: Router) -> None:
        try:
            self.measure(router)
        except Exception:  # The executor would keep the error to itself.
            log(logging.ERROR, "shift_failed", exc_info=True)

    def measure(self, router: Router) -> None:
        """Measure now, on the newest sampled requests that stand alone or open a conversation."""
        if self._detector is None or self._detector[0] != router.version:
            self._detector = router.version, ShiftDetector.of(router.layers, router.gate)
        self._due, self._rested = time.monotonic() + _FULL_SECONDS, time.thread_time()
        try:
            sampled = sorted(self._sample.read(), key=lambda one: -one.time)
            texts = (one.row().full_text for one in sampled if not one.follows_up)
            shift = self._detector[1].measure(texts, self._rest)
        except (RedisError, ShunterError):
            return  # An outage of Redis or of a hosted encoder is reported where it holds up requests.
        if len(sampled) < MOST_REQUESTS:
            self._due = time.monotonic() + _FILLING_SECONDS
        before = self.shift(router)
        if shift and shift.unlike and not (before and before.unlike):
            log(logging.WARNING, "traffic_unlike_examples", bundle=router.version, auc=shift.auc)
        self._measured = router.version, shift

    def _rest(self) -> None:
        self._hurry.wait(min((time.thread_time() - self._rested) * _REST, _LONGEST_REST_SECONDS))
        self._rested = time.thread_time()
