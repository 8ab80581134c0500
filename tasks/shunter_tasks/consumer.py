"""A bootstep that makes Celery's consumer reconnect if it has stopped taking tasks after a Redis outage."""

import time
from json import JSONDecodeError
from threading import get_ident
from typing import Any

from celery import bootsteps, signals
from redis import ConnectionError

# A pool thread that ends a task does not wake Celery's event loop, which would sleep a second before taking the next.
_WAKE_SECONDS = 0.02
# Far longer than it takes to acknowledge a task that has ended.
_LEAK_SECONDS = 3


class ConsumerWatchdog(bootsteps.StartStopStep):  # type: ignore[misc]
    """Forces a reconnect when finished tasks still hold prefetch slots, as they do after a failed acknowledgement."""

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        # Without this, a message on a task queue that is not JSON would stop the worker.
        consumer.channel_errors += (JSONDecodeError,)
        self._running: set[int] = set()
        self._healthy_at = time.monotonic()
        signals.task_prerun.connect(self._task_begins)
        signals.task_postrun.connect(self._task_ends)

    def register_with_event_loop(self, consumer: Any, hub: Any) -> None:
        self._healthy_at = time.monotonic()
        hub.call_repeatedly(_WAKE_SECONDS, self._check_slots, consumer)

    def _check_slots(self, consumer: Any) -> None:
        if self._running or consumer.task_consumer.channel.qos.can_consume_max_estimate() >= consumer.pool.limit:
            self._healthy_at = time.monotonic()
        elif time.monotonic() - self._healthy_at > _LEAK_SECONDS:
            raise ConnectionError("tasks that have ended still hold their slots")

    def _task_begins(self, **_: Any) -> None:
        self._running.add(get_ident())

    def _task_ends(self, **_: Any) -> None:
        self._healthy_at = time.monotonic()
        self._running.discard(get_ident())
