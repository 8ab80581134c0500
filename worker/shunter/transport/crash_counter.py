"""Counts the workers that crashed while handling a message, to find poison messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import Redis, RedisError

from shunter.transport.keys import Keys

# A message is poison once this many workers have crashed on it.
MAX_CRASHES = 2
# Far longer than a crashed fleet takes to come back.
_TTL = 24 * 3600


class CrashCounter:
    """Keeps, for each message, the set of workers that began to handle it and have not finished."""

    def __init__(self, redis: Redis, keys: Keys, consumer: str) -> None:
        self._redis: Any = redis
        self._keys, self._consumer = keys, consumer
        self._uncleared: set[str] = set()

    @contextmanager
    def attempt(self, *message: str) -> Iterator[bool]:
        """Record this worker against a message while the block runs, and yield whether the message is poison.

        The record is removed when the block ends, so only a crash leaves it behind.
        """
        key = self._keys.key("strikes", *message)
        self._uncleared.add(key)
        *_, workers = self._redis.pipeline().sadd(key, self._consumer).expire(key, _TTL).scard(key).execute()
        self._uncleared.discard(key)
        try:
            yield workers > MAX_CRASHES
        finally:
            self._uncleared.add(key)
            self.clear()

    def others(self, *message: str) -> list[str]:
        """Return the other workers that began to handle a message alone, and have not finished."""
        workers = self._redis.smembers(self._keys.key("strikes", *message))
        return [worker.decode() for worker in workers if worker.decode() != self._consumer]

    def clear(self) -> None:
        """Remove the records of this worker's finished attempts. If Redis is down, the next call tries again."""
        for key in list(self._uncleared):
            try:
                self._redis.srem(key, self._consumer)
            except RedisError:
                return
            self._uncleared.discard(key)
