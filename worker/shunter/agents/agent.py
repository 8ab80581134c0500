"""An agent on a `list` or `stream` queue."""

import logging
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import TypeVar, get_args

from redis import AuthenticationError, RedisError

from shunter.agents.job import Handler, Job, answer, awaited
from shunter.agents.leased_queue import Form, LeasedQueue
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, from_json
from shunter.settings import Settings, load_settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys

T = TypeVar("T")
log = logging.getLogger(__name__)

# A message that was in the hands of this many agents when they died is probably what killed them.
MAX_DEATHS = 3
RECONNECT_SECONDS = 1


class Agent:
    """Calls `handler` with a Job for each message on `queue`, one at a time. Any number of agents may share a queue.

    If the process dies, another agent takes its message over once `lease` seconds have passed.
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
        self._inbox = LeasedQueue(connect(settings), Keys(settings.prefix), queue, deliver, lease)
        self._queue, self._handler, self._lease = queue, handler, lease
        self._stopping = Event()

    def run(self) -> None:
        """Serve until `stop` is called."""
        ended = Event()
        Thread(target=self._keep_lease, args=(ended,), daemon=True).start()
        try:
            while not self._stopping.is_set():
                if taken := self._persist(self._inbox.take):
                    self._handle(*taken)
        finally:
            ended.set()

    def stop(self) -> None:
        """Make `run` return once the message in hand is settled. Any thread or signal handler may call it."""
        self._stopping.set()

    def _handle(self, message: bytes, takes: int) -> None:
        if takes > MAX_DEATHS:
            return self._set_aside(message, f"{MAX_DEATHS} agents died while handling it")
        try:
            decision = from_json(Decision, message, "decision")
        except InvalidMessage as error:
            return self._set_aside(message, str(error))
        result = answer(self._handler, Job(decision))
        if awaited(decision):
            return self._persist(lambda: self._inbox.settle(result))
        if result.status != "done":
            return self._set_aside(message, f"{result.status}, and no supervisor awaits it: {result.detail}")
        return self._persist(self._inbox.settle)

    def _set_aside(self, message: bytes, why: str) -> None:
        log.error("moving a message to %s: %r", self._inbox.failed, why)
        self._persist(lambda: self._inbox.settle(failed=message))

    def _persist(self, command: Callable[[], T]) -> T | None:
        """Wait out a Redis that is down, read-only or full. A stop ends the wait and leaves the message held."""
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

    def _keep_lease(self, ended: Event) -> None:
        while not ended.wait(self._lease / 3):
            with suppress(RedisError):
                self._inbox.renew()
