"""`Agent`, which runs a handler for each message on a Redis list or stream."""

from shunter.agents.job import Handler
from shunter.agents.leased_queue import Form
from shunter.agents.queue_consumer import QueueConsumer
from shunter.agents.run_handler import run_job
from shunter.settings import Settings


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
        self._consumer = QueueConsumer(queue, deliver, lease, settings)
        self._handler = handler

    def run(self) -> None:
        """Handle messages until `stop` is called. If Redis is unavailable, wait for it to return.

        Raises:
            ShunterError: Redis refused the credentials, or the queue is not of the type that `deliver` names.
        """
        with self._consumer.renewing_leases():
            while not self._consumer.stopping.is_set():
                if taken := self._consumer.take():
                    lease, decision = taken
                    with self._consumer.reporter.job(decision) as job:
                        if job is None:
                            self._consumer.skip(lease)
                            continue
                        result = run_job(self._handler, job)
                    self._consumer.finish(lease, job, result)

    def stop(self) -> None:
        """Make `run` return once the current message is finished. Any thread or signal handler may call it."""
        self._consumer.stopping.set()
