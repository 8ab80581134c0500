"""Joining the calls that coroutines make at the same time into one round trip to Redis."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Generic, TypeVar

from shunter.errors import ShunterError

T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[T, R]):
    """Runs a blocking function on a thread, once for all the items that arrived during its last run, in their order.

    The function returns a result for each item. If it raises a ShunterError it must have done nothing, and it is then
    run for fewer callers at a time, so that only the callers at fault get the error.
    """

    def __init__(self, function: Callable[[list[T]], list[R]], executor: Executor | None = None) -> None:
        self._function, self._executor = function, executor
        self._waiting: list[tuple[list[T], asyncio.Future[list[R]]]] = []
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, items: list[T]) -> list[R]:
        future: asyncio.Future[list[R]] = asyncio.get_running_loop().create_future()
        self._waiting.append((items, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while calls := [(items, future) for items, future in self._waiting if not future.done()]:
            self._waiting = []
            outcomes = await loop.run_in_executor(self._executor, self._run, [items for items, _ in calls])
            for (_, future), outcome in zip(calls, outcomes, strict=True):
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    def _run(self, calls: list[list[T]]) -> list[list[R] | Exception]:
        try:
            results = iter(self._function([item for items in calls for item in items]))
        except Exception as error:  # It is raised in each caller.
            if isinstance(error, ShunterError) and len(calls) > 1:
                half = len(calls) // 2
                return self._run(calls[:half]) + self._run(calls[half:])
            return [error] * len(calls)
        return [[next(results) for _ in items] for items in calls]
