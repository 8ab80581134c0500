"""Which workers are alive, by their own account."""

import time
from dataclasses import dataclass
from typing import Any

from redis import Redis

from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys

# Workers report every second. One that has been silent this long is taken for dead.
SILENCE_SECONDS = 10
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """`fallbacks` counts those among the worker's `recent` decisions. `trouble` says why it is not ready."""

    name: str
    metrics_port: int
    bundle: str | None
    gate: str | None
    shadow: bool
    recent: int
    fallbacks: int
    trouble: str | None
    refused: str | None
    v: int = 1


class Fleet:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._roll = keys.key("workers")

    def report(self, beat: Heartbeat) -> None:
        report = self._redis.pipeline().set(self._keys.key("worker", beat.name), to_json(beat), ex=SILENCE_SECONDS)
        report.sadd(self._roll, beat.name).expire(self._roll, SILENCE_SECONDS).execute()

    def leave(self, name: str) -> None:
        self._redis.pipeline().delete(self._keys.key("worker", name)).srem(self._roll, name).execute()

    def await_bundle(self, version: str, timeout: float) -> list[Heartbeat]:
        """The workers, once each serves or has refused this bundle, or when the time is up."""
        give_up = time.monotonic() + timeout
        while True:
            workers = self.workers()
            if all(version in (beat.bundle, beat.refused) for beat in workers) or time.monotonic() >= give_up:
                return workers
            time.sleep(_POLL_SECONDS)

    def workers(self) -> list[Heartbeat]:
        """The living, by name. The dead are struck off the roll."""
        names = sorted(name.decode() for name in self._redis.smembers(self._roll))
        beats = self._redis.mget([self._keys.key("worker", name) for name in names]) if names else []
        if dead := [name for name, beat in zip(names, beats, strict=True) if beat is None]:
            self._redis.srem(self._roll, *dead)
        return [from_json(Heartbeat, beat, "heartbeat") for beat in beats if beat]
