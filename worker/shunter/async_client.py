"""`AsyncClient`: the producer's calls, for a program on an asyncio event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import redis

from shunter.answer_stream import AsyncAnswerStream
from shunter.client import ANSWER_SECONDS, Client, asking, request_list
from shunter.messages import Answer, Decision, Request
from shunter.plans.state import PlanRun
from shunter.settings import load_settings
from shunter.transport.batcher import Batcher
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.request_lookup import Wait
from shunter.transport.wakeups import Wakeups

P = ParamSpec("P")
T = TypeVar("T")
_Method = Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]

# Each thread makes one short call at a time, on a connection of its own.
_THREADS = 4
# A wake-up can be lost, so a waiter also looks after this many seconds of silence.
_RECHECK_SECONDS = 10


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
        self._lookup = self._client._lookup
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
        return (await self.submit_many([Request(id or "", text, **fields)]))[0]

    @_like(Client.submit_many)
    async def submit_many(self, requests: Iterable[str | Request]) -> list[str]:
        return await self._submit(request_list(requests))

    @_like(Client.ask)  # type: ignore[arg-type]  # mypy fears that `fields` holds "self".
    async def ask(self, text: str, *, timeout: float = ANSWER_SECONDS, **fields: Any) -> Answer:
        return await self.stream(text, timeout=timeout, **fields).answer()

    def stream(self, text: str, *, timeout: float = ANSWER_SECONDS, **fields: Any) -> AsyncAnswerStream:
        """`Client.stream`, for `async for`. The request is submitted when the iteration begins.

        Args:
            text: The request in natural language.
            timeout: The most seconds to wait for the whole answer.
            **fields: Any other arguments of `submit`.

        Returns:
            The pieces of the answer.
        """
        request = asking(text, **fields)
        reader = self._lookup.answer_reader(request.id, request.catalog)
        submit = partial(self._submit, [request])
        return AsyncAnswerStream(reader, timeout, self._wakeups, self._call, submit)

    def follow(
        self,
        id: str,
        *,
        after: str | None = None,
        timeout: float = ANSWER_SECONDS,
        catalog: str | None = None,
    ) -> AsyncAnswerStream:
        """`Client.follow`, for `async for`.

        Args:
            id: The request's id.
            after: The `position` of an earlier stream, to go on from there.
            timeout: The most seconds to wait for the whole answer.
            catalog: The name of the catalogue that the id was sent to. Default: the unnamed one.

        Returns:
            The pieces of the answer.
        """
        reader = self._lookup.answer_reader(id, catalog, after)
        return AsyncAnswerStream(reader, timeout, self._wakeups, self._call)

    @_like(Client.wait)
    async def wait(self, id: str, timeout: float = 60, *, catalog: str | None = None) -> Decision:
        return await self._wait(self._lookup.for_decision(id, catalog), timeout)

    @_like(Client.wait_plan)
    async def wait_plan(self, id: str, timeout: float = 600, *, catalog: str | None = None) -> PlanRun:
        return await self._wait(self._lookup.for_plan(id, catalog), timeout)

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
        # After the first look, a wait outlasts a restart of Redis: the new subscription wakes it.
        outages: tuple[type[Exception], ...] = ()
        async with aclosing(self._wakeups.changes(wait.keys, timeout, _RECHECK_SECONDS)) as changes:
            async for _ in changes:
                with suppress(*outages):
                    found = await self._call(wait.look)
                    if found is not None:
                        return found
                outages = (redis.ConnectionError, redis.TimeoutError)
        raise wait.timed_out(timeout)
