"""Blocking a thread until settle.lua sets a key that it waits for. wakeups.py does the same for coroutines."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Semaphore
from typing import Any

from redis import RedisError

from shunter.settings import Settings
from shunter.transport.connection import connect

# Each waiting thread holds a connection. Threads past this number poll, so that a client's connections stay few.
_MAX_SUBSCRIBERS = 16
# The first and the longest pause between looks. A subscriber looks too, since a wake-up can be lost.
_POLLING_PAUSES, _SUBSCRIBED_PAUSES = (0.001, 0.05), (0.05, 1.0)
_PAUSE_GROWTH = 1.3


class BlockingWaits:
    """Subscribes each waiting thread to the channels of its keys. A thread that has no subscription polls."""

    def __init__(self, settings: Settings) -> None:
        self._redis: Any = connect(settings, retries=0)
        self._subscribers = Semaphore(_MAX_SUBSCRIBERS)

    def close(self) -> None:
        self._redis.close()

    def changes(self, keys: Sequence[str], timeout: float) -> Generator[None, None, None]:
        """Yield at once, then whenever one of the keys may have been written, and a last time at the timeout."""
        give_up = time.monotonic() + timeout
        yield
        if timeout <= 0:
            return
        with self._subscription(keys) as connection:
            pause = (_SUBSCRIBED_PAUSES if connection else _POLLING_PAUSES)[0]
            while time.monotonic() < give_up:
                yield
                seconds = max(min(pause, give_up - time.monotonic()), 0)
                if connection is None:
                    time.sleep(seconds)
                elif not _await_message(connection, seconds):
                    connection = None
                pause = min(pause * _PAUSE_GROWTH, (_SUBSCRIBED_PAUSES if connection else _POLLING_PAUSES)[1])
            yield

    @contextmanager
    def _subscription(self, keys: Sequence[str]) -> Iterator[Any]:
        """Yield a connection that is subscribed to the keys, or None if none is free or Redis refuses."""
        if not self._subscribers.acquire(blocking=False):
            yield None
            return
        connection: Any = None
        reusable = False
        try:
            subscribed = False
            with suppress(RedisError):
                connection = self._redis.connection_pool.get_connection()
                _send(connection, "SUBSCRIBE", keys)
                subscribed = True
            # A waiter that has what it wanted closes `changes`, and the connection is still good.
            with suppress(GeneratorExit):
                yield connection if subscribed else None
            if subscribed and connection.is_connected:
                with suppress(RedisError):
                    _send(connection, "UNSUBSCRIBE", keys)
                    reusable = True
        finally:
            if connection:
                if not reusable:
                    connection.disconnect()
                self._redis.connection_pool.release(connection)
            self._subscribers.release()


def _send(connection: Any, command: str, keys: Sequence[str]) -> None:
    """Subscribe or unsubscribe, and read up to Redis's confirmation for the last key."""
    connection.send_command(command, *keys)
    while connection.read_response()[:2] != [command.lower().encode(), keys[-1].encode()]:
        pass


def _await_message(connection: Any, seconds: float) -> bool:
    """Return when a message comes or the seconds have passed. The result is False if the connection was lost."""
    try:
        if connection.can_read(seconds):
            connection.read_response()
    except RedisError:
        connection.disconnect()
        return False
    return True
