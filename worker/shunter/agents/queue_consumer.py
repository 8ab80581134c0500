"""The blocking steps around a handler that `Agent` and `AsyncAgent` share: take a message, read it, and finish it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import TypeVar, get_args

from redis import AuthenticationError, RedisError

from shunter.agents.job import Job
from shunter.agents.leased_queue import Form, Lease, LeasedQueue
from shunter.agents.reporter import StepReporter
from shunter.agents.run_handler import must_report
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, Result, from_json
from shunter.settings import Settings, load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.reply_writer import ReplyWriter

T = TypeVar("T")
log = logging.getLogger(__name__)

# If this many agents died while handling a message, it probably crashes them, so it is not tried again.
MAX_CRASHES = 3
RECONNECT_SECONDS = 1


class QueueConsumer:
    """Takes and finishes the messages of one queue, and waits out Redis's outages until `stopping` is set."""

    def __init__(self, queue: str, deliver: Form, lease: float, settings: Settings | None) -> None:
        if deliver not in get_args(Form) or lease <= 0:
            raise ShunterError("an Agent needs deliver='list' or 'stream' (see celery_agent) and a lease above 0")
        settings = settings or load_settings()
        self._leased_queue = LeasedQueue(connect(settings), Keys(settings.prefix), queue, deliver, lease)
        self.queue, self._lease_seconds = queue, lease
        # A handler must not wait for Redis, so these commands are not retried.
        self.reporter = StepReporter(connect(settings, retries=0), Keys(settings.prefix))
        self.stopping = Event()

    @contextmanager
    def renewing_leases(self) -> Iterator[None]:
        """Keep the leases of the messages in hand alive, from a thread, while the block runs."""
        ended = Event()

        def renew() -> None:
            while not ended.wait(self._lease_seconds / 3):
                with suppress(RedisError):
                    self._leased_queue.renew()

        Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def take(self) -> tuple[Lease, Decision] | None:
        """Return the next message, or None if there was none for a second or it had to be set aside."""
        if (lease := self._retry_on_outage(self._leased_queue.take)) is None:
            return None
        try:
            decision = from_json(Decision, lease.message, "decision")
        except InvalidMessage as error:
            self._move_to_failed(lease, str(error))
            return None
        if lease.takes <= MAX_CRASHES:
            return lease, decision
        why = f"{MAX_CRASHES} agents died while handling it"
        self._retry_on_outage(lambda: ReplyWriter(decision, answers=self.reporter.answers).end("failed", why))
        self._move_to_failed(lease, why)
        return None

    def skip(self, lease: Lease) -> None:
        """Delete a message that is no longer wanted."""
        self._retry_on_outage(lambda: self._leased_queue.settle(lease))

    def finish(self, lease: Lease, job: Job, result: Result) -> None:
        """End the job's reply, report its result if that is awaited, and delete the message."""
        self._retry_on_outage(lambda: job.reply_writer.end(result.status, result.detail))
        if must_report(job.decision, result):
            self._retry_on_outage(lambda: self._leased_queue.settle(lease, result))
        elif result.status != "done":
            self._move_to_failed(lease, f"{result.status}, and no supervisor awaits it: {result.detail}")
        else:
            self._retry_on_outage(lambda: self._leased_queue.settle(lease))

    def _move_to_failed(self, lease: Lease, why: str) -> None:
        log.error("moving a message to %s: %r", self._leased_queue.failed, why)
        self._retry_on_outage(lambda: self._leased_queue.settle(lease, failed=True))

    def _retry_on_outage(self, command: Callable[[], T]) -> T | None:
        """Run a Redis command, retrying while Redis is down, read-only or full. Return None if stopped meanwhile."""
        while True:
            try:
                return command()
            except AuthenticationError as error:
                raise ShunterError(f"Redis refused the agent: {error} Check SHUNTER_REDIS_URL.") from None
            except RedisError as error:
                if "WRONGTYPE" in str(error):
                    raise ShunterError(f"{self.queue} is another type of key: give the scene's `deliver`") from None
                log.warning("waiting for Redis: %s", error)
            if self.stopping.wait(RECONNECT_SECONDS):
                return None
