"""The relay: the thread of each worker that sends the outbox's messages to agents outside Redis, at least once."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from redis import RedisError

from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.outbox_sender import CatalogOf, OutboxSender
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.outbox import Outbox, OutboxMessage

# A relay renews the leases on what it is sending. This long after it dies, another takes those messages.
LEASE_SECONDS = 10
# How often to look for messages whose backoff or lease has ended. A new message wakes a relay at once.
_POLL_SECONDS = 0.25
# After this many failures in a row an endpoint is tried only once a second, so that it costs the worker little.
_FAILURES_TO_SLOW_DOWN, _SLOW_SECONDS = 16, 1


class Relay(threading.Thread):
    """Sends each message on a thread of its own, with a limit for each endpoint, so that none delays another.

    Attributes:
        progressed: The `time.monotonic()` at which it last looked for messages, for the health check.
        trouble: Why it cannot take messages, or None if it can.
    """

    def __init__(self, settings: Settings, catalog_of: CatalogOf, stop: threading.Event, lease: float = LEASE_SECONDS):
        super().__init__(name="outbox", daemon=True)
        redis = connect(settings, retries=0)
        self._outbox = Outbox(redis, Keys(settings.prefix))
        self._sender = OutboxSender(redis, settings, catalog_of)
        self._settings, self._stopping, self._lease = settings, stop, lease
        self._sending: dict[threading.Thread, OutboxMessage] = {}
        self._failures: Counter[str] = Counter()
        self._paused_until: dict[str, float] = {}
        self._maintenance_due = 0.0
        self.progressed = time.monotonic()
        self.trouble: str | None = None

    def run(self) -> None:
        """Relay until stopped, and then wait for the messages that are being sent."""
        while not self._stopping.is_set():
            try:
                self._run_once()
                self.trouble = None
            except RedisError as error:
                metrics.REDIS_ERRORS.inc()
                self.trouble = f"Redis: {type(error).__name__}"
                self._stopping.wait(_POLL_SECONDS)
            self.progressed = time.monotonic()
        give_up = time.monotonic() + self._settings.delivery_timeout
        while (threads := list(self._sending)) and time.monotonic() < give_up:
            with suppress(RedisError):
                self._renew_leases()
            threads[0].join(self._lease / 4)

    def _run_once(self) -> None:
        limit = self._settings.delivery_concurrency
        busy = Counter(message.endpoint for message in list(self._sending.values()))
        room = {endpoint: limit - count for endpoint, count in busy.items()}
        room |= {endpoint: 0 for endpoint in list(self._paused_until) if self._is_paused(endpoint)}
        for message in self._outbox.take(room, limit, self._lease):
            thread = threading.Thread(target=self._send_while_due, name="outbox-send", daemon=True)
            self._sending[thread] = message
            thread.start()
        if time.monotonic() >= self._maintenance_due:
            self._renew_leases()
            more = self._sender.requeue_replayed()
            self._maintenance_due = 0 if more else time.monotonic() + min(self._lease / 4, 0.5)
        self._outbox.wait(_POLL_SECONDS)

    def _renew_leases(self) -> None:
        if messages := list(self._sending.values()):
            self._outbox.renew(messages, self._lease)

    def _send_while_due(self) -> None:
        """Send this thread's message, and then further ones for the same endpoint while any is due."""
        thread = threading.current_thread()
        endpoint = self._sending[thread].endpoint
        try:
            while True:
                answered, record = self._sender.send(self._sending[thread])
                self._count(endpoint, answered)
                self._until_recorded(record)
                if self._stopping.is_set() or self._is_paused(endpoint):
                    return
                if not (following := self._outbox.take({endpoint: 1}, 0, self._lease)):
                    return
                self._sending[thread] = following[0]
        except RedisError:  # The message stays in the outbox, and is taken again when its lease ends.
            metrics.REDIS_ERRORS.inc()
        except Exception:
            log(logging.ERROR, "relay_failed", exc_info=True)
        finally:
            del self._sending[thread]

    def _until_recorded(self, record: Callable[[], None]) -> None:
        """Record an attempt's outcome, waiting out an outage of Redis so that the message is not sent again."""
        while True:
            try:
                return record()
            except RedisError:
                if self._stopping.wait(_POLL_SECONDS):
                    raise

    def _count(self, endpoint: str, answered: bool) -> None:
        self._failures[endpoint] = 0 if answered else self._failures[endpoint] + 1
        if self._failures[endpoint] >= _FAILURES_TO_SLOW_DOWN:
            self._paused_until[endpoint] = time.monotonic() + _SLOW_SECONDS

    def _is_paused(self, endpoint: str) -> bool:
        return time.monotonic() < self._paused_until.get(endpoint, 0)
