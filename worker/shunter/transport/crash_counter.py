"""Which processes died with a message in hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import Redis, RedisError

from shunter.transport.keys import Keys

# This many deaths make a message poison.
LIMIT = 2
# Far longer than a crashed fleet takes to come back.
_TTL = 24 * 3600


class CrashCounter:
    """A strike is a member of a set, so recording it twice counts once."""

    def __init__(self, redis: Redis, keys: Keys, consumer: str) -> None:
        self._redis: Any = redis
        self._keys, self._consumer = keys, consumer
        self._uncleared: set[str] = set()

    @contextmanager
    def risk(self, *message: str) -> Iterator[bool]:
        """Record a strike that only a crash leaves standing, and say whether the message is poison already."""
        key = self._keys.key("strikes", *message)
        self._uncleared.add(key)
        *_, strikes = self._redis.pipeline().sadd(key, self._consumer).expire(key, _TTL).scard(key).execute()
        self._uncleared.discard(key)
        try:
            yield strikes > LIMIT
        finally:
            self._uncleared.add(key)
            self.clear()

    def clear(self) -> None:
        """Take back our strikes. If Redis is away, the next call does."""
        for key in list(self._uncleared):
            try:
                self._redis.srem(key, self._consumer)
            except RedisError:
                return
            self._uncleared.discard(key)
