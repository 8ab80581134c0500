"""Compares recent requests with the bundle in service, in the background."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from redis import Redis, RedisError

from shunter.errors import ShunterError
from shunter.layers.fuzzy.shift import FEWEST_REQUESTS, MOST_REQUESTS, ShiftDetector, TrafficShift
from shunter.router import Router
from shunter.serving.logs import log
from shunter.serving.recent_traffic import recent_traffic
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample

# Seconds between two measurements: until there are enough requests for one, and from then on.
_FILLING_SECONDS, _FULL_SECONDS = 2, 20
# One thread measures all catalogues in turn. With a thread for each, the allocator would keep each one's peak memory.
_measurements = ThreadPoolExecutor(1, thread_name_prefix="shift")
# After each step, a measurement rests for this many times the processor time that it used, if the worker is fully
# busy. At full speed it would take half of that worker's core for a second. An idle worker's does not rest.
_REST = 15
_LONGEST_REST_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _Measurement:
    """What was found under a bundle. `is_recent` if this worker's own latest requests were enough to find it."""

    bundle: str = ""
    shift: TrafficShift | None = None
    is_recent: bool = False
    is_foreign: bool = False


class _Pacer:
    """Slows the thread that made it, by as much as the other threads of the process are busy."""

    def __init__(self, hurry: threading.Event) -> None:
        self._hurry = hurry
        self._started = time.monotonic()
        self._others_at_start = time.process_time() - time.thread_time()
        self._rested = time.thread_time()

    def rest(self) -> None:
        own = time.thread_time()
        others = time.process_time() - own - self._others_at_start
        busy = min(others / (time.monotonic() - self._started), 1)
        self._hurry.wait(min((own - self._rested) * busy * _REST, _LONGEST_REST_SECONDS))
        self._rested = time.thread_time()


class ShiftWatcher:
    """Measures the traffic shift on a background thread, since encoding the sample must not delay a heartbeat."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._name = settings.catalog_name
        self._sample = AuditSample(redis, settings)
        self._measuring: Future[None] | None = None
        self._due = 0.0
        self._decided = 0
        self._hurry = threading.Event()
        self._detector: tuple[str, ShiftDetector] | None = None
        self._measured = _Measurement()

    def shift(self, router: Router | None) -> TrafficShift | None:
        """Return the last measurement for this router's bundle, if there were enough requests for one."""
        measured = self._measured
        return measured.shift if router and router.version == measured.bundle else None

    def is_unlike(self, router: Router) -> bool | None:
        """Return whether the traffic is unlike the bundle's rows, or None if the last measurement does not tell."""
        shift = self.shift(router)
        if shift and shift.unlike:
            return True
        # The shared sample may be mostly older than the traffic that tightened the gate.
        if shift and shift.alike and self._measured.is_recent:
            return False
        return None

    def is_foreign(self, router: Router | None) -> bool:
        """Return whether many of the requests are in a language that the router's encoder cannot read."""
        measured = self._measured
        return measured.is_foreign and router is not None and router.version == measured.bundle

    def forget(self) -> None:
        """Drop the last measurement."""
        self._measured = _Measurement()
        self._due = 0.0

    def poll(self, router: Router) -> None:
        """Start a measurement if the bundle has changed, or if one is due and there are new requests."""
        changed = self._detector is None or self._detector[0] != router.version
        due = time.monotonic() >= self._due and recent_traffic[self._name].decided != self._decided
        if (changed or due) and (self._measuring is None or self._measuring.done()):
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
        """Measure now, on this worker's latest requests. If they are few, the workers' shared sample adds to them."""
        if self._detector is None or self._detector[0] != router.version:
            self._detector = router.version, ShiftDetector.of(router.layers, router.published_gate)
        detector = self._detector[1]
        before = self.shift(router)
        recent = recent_traffic[self._name]
        self._decided = recent.decided
        self._due = time.monotonic() + _FULL_SECONDS
        own = list(reversed(recent.texts.copy()))
        try:
            texts = own if len(set(own)) == MOST_REQUESTS else [*own, *self._sampled_texts()]
            shift = detector.measure(texts, _Pacer(self._hurry).rest)
            is_foreign = detector.is_foreign(texts)
        except (RedisError, ShunterError):
            return  # An outage of Redis or of a hosted encoder is reported where it holds up requests.
        if shift is None:
            self._due = time.monotonic() + _FILLING_SECONDS
        elif shift.unlike and not (before and before.unlike):
            log(logging.WARNING, "traffic_unlike_examples", bundle=router.version, auc=shift.auc)
        self._measured = _Measurement(router.version, shift, len(own) >= FEWEST_REQUESTS, is_foreign)

    def _sampled_texts(self) -> list[str]:
        """Return the sampled requests that stand alone or open a conversation, newest first."""
        sampled = sorted(self._sample.read(), key=lambda one: -one.time)
        return [one.row().full_text for one in sampled if not one.follows_up]
