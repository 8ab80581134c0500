"""`AsyncAgent`, which runs many jobs at once on one event loop."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from shunter.agents.job import Handler, Job
from shunter.agents.leased_queue import Form, Lease
from shunter.agents.queue_consumer import MAX_CRASHES, QueueConsumer
from shunter.agents.run_handler import job_span, result_of
from shunter.errors import ShunterError
from shunter.messages import Decision, Result
from shunter.settings import Settings

T = TypeVar("T")

# Calls to Redis run on these: one waits for messages, and the others start and finish jobs.
_THREADS = 4


class AsyncAgent:
    """`Agent` for asyncio: it runs an `async` handler for many messages at once, on the caller's event loop.

    The turns of one conversation that it holds are handled one after another, in order.

    Args:
        queue: The Redis key of the queue, such as `agents.billing`.
        handler: An `async` function, which is called and ends as `Agent`'s handler does. It must not block the loop.
        concurrency: The most jobs at once. No more messages than that are taken from the queue.
        deliver: `"list"` or `"stream"`, as the scene's `deliver` says.
        lease: The seconds after this agent's death until other agents take over its messages.
        settings: The Redis URL and key prefix. By default they come from `SHUNTER_*`.

    Raises:
        ShunterError: `concurrency`, `deliver` or `lease` is not valid.
    """

    def __init__(
        self,
        queue: str,
        handler: Handler,
        *,
        concurrency: int = 100,
        deliver: Form = "list",
        lease: float = 15,
        settings: Settings | None = None,
    ) -> None:
        if concurrency < 1:
            raise ShunterError("an AsyncAgent needs a concurrency of 1 or more")
        self._consumer = QueueConsumer(queue, deliver, lease, settings)
        self._handler, self._concurrency = handler, concurrency
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="shunter-agent")
        self._last_turns: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Handle messages until `stop` is called. If Redis is unavailable, wait for it to return.

        Cancelling it cancels the handlers, and their messages go to another agent when their leases end.

        Raises:
            ShunterError: Redis refused the credentials, or the queue is not of the type that `deliver` names.
        """
        try:
            with self._consumer.renewing_leases():
                async with asyncio.TaskGroup() as jobs:
                    await self._take_messages(jobs)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            self.stop()

    def stop(self) -> None:
        """Make `run` return once the messages in hand are finished. Any thread or signal handler may call it."""
        self._consumer.stopping.set()

    async def _take_messages(self, jobs: asyncio.TaskGroup) -> None:
        running: set[asyncio.Task[None]] = set()
        while not self._consumer.stopping.is_set():
            if len(running) >= self._concurrency:
                await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            elif taken := await self._call(self._consumer.take):
                lease, decision = taken
                # A message's last chance runs alone, so that a crash is not charged to the others once more.
                alone = lease.takes == MAX_CRASHES
                if alone and running:
                    await asyncio.wait(running)
                running.add(task := jobs.create_task(self._handle_in_turn(lease, decision)))
                task.add_done_callback(running.discard)
                if alone:
                    await asyncio.wait([task])

    async def _handle_in_turn(self, lease: Lease, decision: Decision) -> None:
        """Handle a message once the earlier turn of its conversation, if this agent holds one, is finished."""
        if (name := decision.conversation) is None:
            return await self._handle(lease, decision)
        task: Any = asyncio.current_task()
        earlier, self._last_turns[name] = self._last_turns.get(name), task
        try:
            if earlier:
                await asyncio.wait([earlier])
            await self._handle(lease, decision)
        finally:
            if self._last_turns.get(name) is task:
                del self._last_turns[name]

    async def _handle(self, lease: Lease, decision: Decision) -> None:
        with ExitStack() as reporting:
            # Starting a step reads its plan from Redis, so it is done on a thread.
            starting = self._consumer.reporter.job(decision)
            job = await self._call(lambda: reporting.enter_context(starting))
            if job is None:
                await self._call(lambda: self._consumer.skip(lease))
                return
            result = await self._run_handler(job)
        await self._call(lambda: self._consumer.finish(lease, job, result))

    async def _run_handler(self, job: Job) -> Result:
        try:
            with job_span(job):
                outcome = self._handler(job)
                if inspect.isawaitable(outcome):
                    await outcome
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return result_of(job, RuntimeError("something that the handler awaited was cancelled"))
        except Exception as error:
            return result_of(job, error)
        return result_of(job, None)

    async def _call(self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function)
