"""Workers' heartbeats in Redis, which show who is running and which bundle each serves."""

import time
from dataclasses import dataclass
from typing import Any

from redis import Redis

from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys

# Workers report every second. One that has been silent this long counts as dead.
SILENCE_SECONDS = 10
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """What a worker reports about itself every second.

    Attributes:
        name: The worker's name.
        metrics_port: The port of its metrics and health checks.
        bundle: The version of the bundle that it serves.
        gate: The status of that bundle's gate.
        shadow: Whether it runs in shadow mode.
        recent: The number of its latest decisions that `fallbacks` is counted over.
        fallbacks: How many of those fell back.
        trouble: Why it is not ready, or None if it is.
        refused: The version of a published bundle that it could not load.
        shift: How unlike the recent requests are to the bundle's examples, as an AUC, once it has been measured.
        shift_warning: What to tell the operator if they are too unlike.
        v: The version of this format.
    """

    name: str
    metrics_port: int
    bundle: str | None
    gate: str | None
    shadow: bool
    recent: int
    fallbacks: int
    trouble: str | None
    refused: str | None
    shift: float | None = None
    shift_warning: str | None = None
    v: int = 1


class Fleet:
    """The running workers of one deployment."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._names = keys.key("workers")

    def report(self, beat: Heartbeat) -> None:
        report = self._redis.pipeline().set(self._keys.key("worker", beat.name), to_json(beat), ex=SILENCE_SECONDS)
        report.sadd(self._names, beat.name).expire(self._names, SILENCE_SECONDS).execute()

    def leave(self, name: str) -> None:
        self._redis.pipeline().delete(self._keys.key("worker", name)).srem(self._names, name).execute()

    def await_bundle(self, version: str, timeout: float) -> list[Heartbeat]:
        """Wait until each worker serves or has refused a bundle, or for `timeout`. Return their heartbeats."""
        give_up = time.monotonic() + timeout
        while True:
            workers = self.workers()
            if all(version in (beat.bundle, beat.refused) for beat in workers) or time.monotonic() >= give_up:
                return workers
            time.sleep(_POLL_SECONDS)

    def workers(self) -> list[Heartbeat]:
        """Return the running workers' heartbeats, sorted by name, and unregister workers that have gone silent."""
        names = sorted(name.decode() for name in self._redis.smembers(self._names))
        beats = self._redis.mget([self._keys.key("worker", name) for name in names]) if names else []
        if dead := [name for name, beat in zip(names, beats, strict=True) if beat is None]:
            self._redis.srem(self._names, *dead)
        return [from_json(Heartbeat, beat, "heartbeat") for beat in beats if beat]
