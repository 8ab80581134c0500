"""Workers' heartbeats in Redis, which show who is running and which bundle each serves."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from redis import Redis

from shunter.messages import from_json, to_json
from shunter.migrations.heartbeat import upgrade_heartbeat
from shunter.transport.keys import Keys

# Workers report every second. One that has been silent this long counts as dead.
SILENCE_SECONDS = 10
_POLL_SECONDS = 0.1
# Raise GENERATION with each release. Raise OLDEST_PEER if earlier workers would lose, leak or misroute its requests.
# Release 0.1 is generation 1, and 0.2 is generation 2. Neither looks at its peers.
GENERATION, OLDEST_PEER = 3, 2


@dataclass(frozen=True, slots=True, kw_only=True)
class CatalogState:
    """What a worker reports about one catalogue.

    Attributes:
        bundle: The version of the bundle that it serves.
        gate: The status of that bundle's gate.
        recent: The number of its latest decisions that `fallbacks` is counted over.
        fallbacks: How many of those fell back.
        refused: The version of a published bundle that it could not load.
        shift: How unlike the recent requests are to the bundle's examples, as an AUC, once it has been measured.
        shift_warning: What to tell the operator if they are too unlike.
        tightened: How and why the gate in service is tightened, if it is.
        language_warning: What to tell the operator if the encoder cannot read the requests' language.
    """

    bundle: str | None = None
    gate: str | None = None
    recent: int = 0
    fallbacks: int = 0
    refused: str | None = None
    shift: float | None = None
    shift_warning: str | None = None
    tightened: str | None = None
    language_warning: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Heartbeat(CatalogState):
    """What a worker reports about itself every second. The inherited fields are about the unnamed catalogue.

    Attributes:
        name: The worker's name.
        metrics_port: The port of its metrics and health checks.
        shadow: Whether it runs in shadow mode.
        trouble: Why it is not ready, or None if it is.
        catalogs: The state of each named catalogue.
        generation: The place of its release among all releases.
        oldest_peer: The earliest generation that may work beside it.
        v: The version of this format. Earlier workers read it too, so fields may only be added.
    """

    name: str
    metrics_port: int
    shadow: bool
    trouble: str | None
    catalogs: dict[str, CatalogState] = field(default_factory=dict)
    generation: int = GENERATION
    oldest_peer: int = OLDEST_PEER
    v: int = 1

    def state_of(self, catalog: str | None) -> CatalogState:
        """Return the state of the catalogue with this name, which is empty if the worker does not have it."""
        return self if catalog is None else self.catalogs.get(catalog, CatalogState())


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

    def await_bundle(self, version: str | None, timeout: float) -> list[Heartbeat]:
        """Wait until each worker serves or has refused a bundle, or for `timeout`. Return their heartbeats.

        The bundle is one of the catalogue that the keys name. With None, wait until no worker serves that catalogue.
        """
        give_up = time.monotonic() + timeout
        while True:
            workers = self.workers()
            states = (beat.state_of(self._keys.catalog) for beat in workers)
            switched = all(state.bundle == version or (version and state.refused == version) for state in states)
            if switched or time.monotonic() >= give_up:
                return workers
            time.sleep(_POLL_SECONDS)

    def workers(self) -> list[Heartbeat]:
        """Return the running workers' heartbeats, sorted by name, and unregister workers that have gone silent."""
        names = sorted(name.decode() for name in self._redis.smembers(self._names))
        beats = self._redis.mget([self._keys.key("worker", name) for name in names]) if names else []
        if dead := [name for name, beat in zip(names, beats, strict=True) if beat is None]:
            self._redis.srem(self._names, *dead)
        return [_parse(beat) for beat in beats if beat]

    def reported_within(self, name: str, seconds: float) -> bool:
        """Return whether a worker has sent a heartbeat in the last `seconds`."""
        left = self._redis.pttl(self._keys.key("worker", name)) / 1000
        return bool(left > max(SILENCE_SECONDS - seconds, 0))


def outdated_workers(workers: Sequence[Heartbeat]) -> dict[str, str]:
    """Return a warning, by name, for each worker of an earlier release than this one or than another worker's."""
    generation = max([GENERATION, *(worker.generation for worker in workers)])
    oldest_peer = max([OLDEST_PEER, *(worker.oldest_peer for worker in workers)])
    warnings = {}
    for worker in workers:
        if worker.generation < oldest_peer:
            warnings[worker.name] = f"{worker.name} is too old for this fleet and can misroute requests; stop it"
        elif worker.generation < generation:
            warnings[worker.name] = f"{worker.name} runs an earlier release; replace it to finish the upgrade"
    return warnings


def superseding_worker(workers: Sequence[Heartbeat]) -> str | None:
    """Return the name of a ready worker that this release is too old to work beside, or None."""
    return next((one.name for one in workers if one.oldest_peer > GENERATION and not one.trouble), None)


def _parse(stored: bytes) -> Heartbeat:
    upgraded = upgrade_heartbeat(from_json(dict, stored, "heartbeat"))
    return from_json(Heartbeat, to_json(upgraded), "heartbeat")
