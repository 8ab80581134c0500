"""`Agent`, which runs a handler for each message on a Redis list or stream."""

import logging
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import TypeVar, get_args

from redis import AuthenticationError, RedisError

from shunter.agents.job import Handler
from shunter.agents.leased_queue import Form, LeasedQueue
from shunter.agents.outcomes import must_report, run_job
from shunter.agents.reporter import StepReporter
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, from_json
from shunter.settings import Settings, load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys

T = TypeVar("T")
log = logging.getLogger(__name__)

# If this many agents died while handling a message, it probably crashes them, so it is not tried again.
MAX_CRASHES = 3
RECONNECT_SECONDS = 1


class Agent:
    """Calls a handler for each message on a queue, one at a time. Any number of agents may share a queue.

    Args:
        queue: The Redis key of the queue, such as `agents.billing`.
        handler: Is called with a `Job` for each message, and may be `async`. Returning reports `done`. It may raise
            `Escalate`, `Rework` or `NotMine`, and raising anything else reports `failed`. It is not called for a step
            that is no longer wanted, such as one whose plan has ended.
        deliver: `"list"` or `"stream"`, as the scene's `deliver` says.
        lease: The seconds after this agent's death until another agent takes over its message.
        settings: The Redis URL and key prefix. By default they come from `SHUNTER_*`.

    Raises:
        ShunterError: `deliver` or `lease` is not valid.
    """

    def __init__(
        self,
        queue: str,
        handler: Handler,
        *,
        deliver: Form = "list",
        lease: float = 15,
        settings: Settings | None = None,
    ) -> None:
        if deliver not in get_args(Form) or lease <= 0:
            raise ShunterError("an Agent needs deliver='list' or 'stream' (see celery_agent) and a lease above 0")
        settings = settings or load_settings()
        self._leased_queue = LeasedQueue(connect(settings), Keys(settings.prefix), queue, deliver, lease)
        # A handler must not wait for Redis, so these commands are not retried.
        self._reporter = StepReporter(connect(settings, retries=0), Keys(settings.prefix))
        self._queue, self._handler, self._lease = queue, handler, lease
        self._stopping = Event()

    def run(self) -> None:
        """Handle messages until `stop` is called. If Redis is unavailable, wait for it to return.

        Raises:
            ShunterError: Redis refused the credentials, or the queue is not of the type that `deliver` names.
        """
        ended = Event()
        Thread(target=self._renew_lease, args=(ended,), daemon=True).start()
        try:
            while not self._stopping.is_set():
                if taken := self._retry_on_outage(self._leased_queue.take):
                    self._handle(*taken)
        finally:
            ended.set()

    def stop(self) -> None:
        """Make `run` return once the current message is finished. Any thread or signal handler may call it."""
        self._stopping.set()

    def _handle(self, message: bytes, takes: int) -> None:
        if takes > MAX_CRASHES:
            return self._move_to_failed(message, f"{MAX_CRASHES} agents died while handling it")
        try:
            decision = from_json(Decision, message, "decision")
        except InvalidMessage as error:
            return self._move_to_failed(message, str(error))
        with self._reporter.job(decision) as job:
            result = run_job(self._handler, job) if job else None
        if result and must_report(decision, result):
            return self._retry_on_outage(lambda: self._leased_queue.settle(result))
        if result and result.status != "done":
            return self._move_to_failed(message, f"{result.status}, and no supervisor awaits it: {result.detail}")
        return self._retry_on_outage(self._leased_queue.settle)

    def _move_to_failed(self, message: bytes, why: str) -> None:
        log.error("moving a message to %s: %r", self._leased_queue.failed, why)
        self._retry_on_outage(lambda: self._leased_queue.settle(failed=message))

    def _retry_on_outage(self, command: Callable[[], T]) -> T | None:
        """Run a Redis command, retrying while Redis is down, read-only or full. Return None if stopped meanwhile."""
        while True:
            try:
                return command()
            except AuthenticationError as error:
                raise ShunterError(f"Redis refused the agent: {error} Check SHUNTER_REDIS_URL.") from None
            except RedisError as error:
                if "WRONGTYPE" in str(error):
                    raise ShunterError(f"{self._queue} is another type of key: give the scene's `deliver`") from None
                log.warning("waiting for Redis: %s", error)
            if self._stopping.wait(RECONNECT_SECONDS):
                return None

    def _renew_lease(self, ended: Event) -> None:
        while not ended.wait(self._lease / 3):
            with suppress(RedisError):
                self._leased_queue.renew()
