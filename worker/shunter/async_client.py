"""`AsyncClient`: the producer's calls, for a program on an asyncio event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import redis

from shunter.client import Client, Wait, request_list
from shunter.messages import Decision, Request
from shunter.plans.state import PlanRun
from shunter.settings import load_settings
from shunter.transport.batcher import Batcher
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.wakeups import Wakeups

P = ParamSpec("P")
T = TypeVar("T")
_Method = Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]

# Each thread makes one short call at a time, on a connection of its own.
_THREADS = 4
# Workers of version 0.1 wake nobody, so a waiter also looks after this many seconds of silence.
_RECHECK_SECONDS = 10
# The first look waits this long for the subscription, since a look before it has to be repeated.
_SUBSCRIBE_SECONDS = 0.1


def _like(method: Callable[Concatenate[Client, P], T]) -> Callable[[Callable[..., Any]], _Method[P, T]]:
    """Return a decorator that gives a coroutine the signature and docstring of one of `Client`'s methods."""
    return wraps(method)


def _on_a_thread(method: Callable[Concatenate[Client, P], T]) -> _Method[P, T]:
    """Return one of `Client`'s methods as a coroutine. It must make only short calls to Redis."""

    @_like(method)
    async def call(self: "AsyncClient", *args: Any, **kwargs: Any) -> T:
        return await self._call(partial(method, self._client, *args, **kwargs))

    return call


class AsyncClient:
    """`Client` for asyncio: the same methods, to be awaited. Use it from one event loop at a time.

    Redis wakes whoever waits, and any number of waiters share five connections. Requests that are submitted at the same
    time go to Redis together, in the order of the calls.

    Args:
        redis_url: The Redis server. Default: `SHUNTER_REDIS_URL`.
        prefix: The start of the router's keys. Default: `SHUNTER_PREFIX`.
        max_backlog: Refuse requests when this many wait; 0 is no limit. Default: `SHUNTER_MAX_BACKLOG`.

    Raises:
        ShunterError: An argument or a `SHUNTER_*` variable is not valid.
    """

    def __init__(self, redis_url: str | None = None, *, prefix: str | None = None, max_backlog: int | None = None):
        self._settings = load_settings(redis_url=redis_url, prefix=prefix)
        self._keys = Keys(self._settings.prefix)
        self._client = Client(redis_url, prefix=prefix, max_backlog=max_backlog)
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="shunter-client")
        self._submit: Batcher[Request, str] = Batcher(self._client.submit_many, self._threads)
        self._wakeups = Wakeups(self._settings)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections to Redis. Leaving an `async with` block does the same."""
        await self._wakeups.close()
        await self._call(self._client.close)

    @_like(Client.submit)
    async def submit(self, text: str, *, id: str | None = None, **fields: Any) -> str:
        return (await self._submit([Request(id or "", text, **fields)]))[0]

    @_like(Client.submit_many)
    async def submit_many(self, requests: Iterable[str | Request]) -> list[str]:
        return await self._submit(request_list(requests))

    @_like(Client.wait)
    async def wait(self, id: str, timeout: float = 60) -> Decision:
        return await self._wait(self._client._for_decision(id), timeout)

    @_like(Client.wait_plan)
    async def wait_plan(self, id: str, timeout: float = 600) -> PlanRun:
        return await self._wait(self._client._for_plan(id), timeout)

    decision = _on_a_thread(Client.decision)
    plan = _on_a_thread(Client.plan)
    plans = _on_a_thread(Client.plans)
    cancel = _on_a_thread(Client.cancel)
    approve = _on_a_thread(Client.approve)
    feedback = _on_a_thread(Client.feedback)
    correct = _on_a_thread(Client.correct)
    reply = _on_a_thread(Client.reply)
    hold = _on_a_thread(Client.hold)
    release = _on_a_thread(Client.release)
    outcome = _on_a_thread(Client.outcome)

    async def watch(self) -> AsyncIterator[Decision]:
        """Follow decisions as they are published, with `async for`. This takes nothing from any queue.

        Returns:
            An endless iterator, like that of `Client.watch`.
        """
        with connect(self._settings) as connection:
            pages = History(connection, self._keys).new_decisions()
            while True:
                for decision in await asyncio.to_thread(pages.__next__):
                    yield decision

    async def _call(self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function)

    async def _wait(self, wait: Wait[T], timeout: float) -> T:
        """Return the first result of `wait.look`, which is called again when Redis says that a key was set."""
        give_up = time.monotonic() + timeout
        if timeout > 0:
            with self._wakeups.watch(wait.keys) as woken:
                await _wake(woken, min(timeout, _SUBSCRIBE_SECONDS))
                found = await self._call(wait.look)
                while found is None and (left := give_up - time.monotonic()) > 0:
                    await _wake(woken, min(left, _RECHECK_SECONDS))
                    # A wait outlasts a restart of Redis: the new subscription wakes it.
                    with suppress(redis.ConnectionError, redis.TimeoutError):
                        found = await self._call(wait.look)
        else:
            found = await self._call(wait.look)
        if found is None:
            raise wait.timed_out(timeout)
        return found


async def _wake(event: asyncio.Event, seconds: float) -> None:
    """Wait until the event is set or the seconds have passed, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()
