"""Waking coroutines when settle.lua sets a key that they wait for. They all share one connection."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from redis import RedisError

from shunter.settings import Settings
from shunter.transport.connection import SOCKET_TIMEOUT, connect_async

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.25
# A connection that answers nothing for the socket's timeout is replaced, so it is pinged more often than that.
_PING_SECONDS = SOCKET_TIMEOUT / 2
# The first look waits this long for the subscription, since a look before it has to be repeated.
_SUBSCRIBE_SECONDS = 0.1


class Wakeups:
    """Subscribes to the channel of each awaited key, which has the key's own name."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._events: dict[bytes, set[asyncio.Event]] = {}
        self._changed: set[bytes] = set()
        self._has_changes = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def changes(self, keys: Sequence[str], timeout: float, recheck: float) -> AsyncGenerator[None, None]:
        """Yield whenever one of the keys may have been written, after `recheck` quiet seconds, and at the timeout."""
        give_up = time.monotonic() + timeout
        if timeout > 0:
            with self.watch(keys) as woken:
                await _wake(woken, min(timeout, _SUBSCRIBE_SECONDS))
                while time.monotonic() < give_up:
                    yield
                    await _wake(woken, min(give_up - time.monotonic(), recheck))
        yield

    @contextmanager
    def watch(self, keys: Sequence[str]) -> Iterator[asyncio.Event]:
        """Yield an event that is set whenever one of the keys may have been written.

        It is also set each time the subscription begins, since a write before then was not heard.
        """
        if self._task is None or self._task.done():
            self._has_changes = asyncio.Event()
            self._task = asyncio.create_task(self._keep_listening())
        event, channels = asyncio.Event(), [key.encode() for key in keys]
        for channel in channels:
            self._events.setdefault(channel, set()).add(event)
        self._note_changes(channels)
        try:
            yield event
        finally:
            for channel in channels:
                self._events[channel].remove(event)
                if not self._events[channel]:
                    del self._events[channel]
                    self._note_changes([channel])

    async def close(self) -> None:
        if self._task and not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task])

    def _note_changes(self, channels: list[bytes]) -> None:
        self._changed.update(channels)
        self._has_changes.set()

    async def _keep_listening(self) -> None:
        reported = ""
        while not _cancelled():
            try:
                await self._listen()
            except (RedisError, OSError) as error:
                if reported != repr(error):
                    log.warning("waiting is slow until Redis takes a subscription again: %r", error)
                reported = repr(error)
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen(self) -> None:
        """Subscribe and read on a new connection, until either fails."""
        async with connect_async(self._settings) as redis:
            connection = await redis.connection_pool.get_connection()  # type: ignore[no-untyped-call]
            if _cancelled():
                return
            self._changed = set(self._events)
            tasks = [asyncio.create_task(self._subscribe(connection)), asyncio.create_task(self._read(connection))]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    async def _subscribe(self, connection: Any) -> None:
        """Keep the connection's subscriptions equal to the awaited keys. Redis confirms a repeated one too."""
        while not _cancelled():
            changed, self._changed = self._changed, set()
            self._has_changes.clear()
            wanted = {channel for channel in changed if channel in self._events}
            commands = [("SUBSCRIBE", *wanted), ("UNSUBSCRIBE", *changed - wanted)]
            commands = [command for command in commands if len(command) > 1] or [("PING",)]
            await connection.send_packed_command(connection.pack_commands(commands), check_health=False)
            with suppress(TimeoutError):
                async with asyncio.timeout(_PING_SECONDS):
                    await self._has_changes.wait()

    async def _read(self, connection: Any) -> None:
        while not _cancelled():
            async with asyncio.timeout(SOCKET_TIMEOUT):
                reply = await connection.read_response(timeout=math.inf)
            if isinstance(reply, list) and reply[0] in (b"message", b"subscribe"):
                for event in self._events.get(reply[1], ()):
                    event.set()


async def _wake(event: asyncio.Event, seconds: float) -> None:
    """Wait until the event is set or the seconds have passed, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


def _cancelled() -> bool:
    """Return whether this task was asked to end. On Python 3.11, redis-py's `wait_for` can swallow a cancellation."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
