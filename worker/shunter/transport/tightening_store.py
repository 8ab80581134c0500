"""How a catalogue's gate is tightened, in Redis, so that every worker follows it and a restart keeps it."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from redis import Redis

from shunter.layers.tightening import Tightening
from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys

# The record of a catalogue that is no longer served goes after this long.
_KEEP_SECONDS = 365 * 24 * 3600
_CHANGES_KEPT = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredTightening:
    """A tightening, and what each of its findings is about.

    Args:
        v: The version of this format.
        tightening: The findings.
        bundle: The bundle that the audit's findings are about.
        llm: The fingerprint of the LLM that was found to guess or not.
    """

    v: Literal[1] = 1
    tightening: Tightening
    bundle: str
    llm: str | None


@dataclass(frozen=True, slots=True)
class GateChange:
    """When the gate in service changed, and what tightened it from then on."""

    time: float
    tightening: Tightening


class TighteningStore:
    """Reads and writes one catalogue's records.

    There is one for each `basis`, which names what a gate was set on. So traffic that is unlike the examples stays so
    when an edited catalogue is published, but not once labels have set the gate.
    """

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._changes = keys.catalog_key("gate-changes", "1")

    def read(self, basis: str) -> StoredTightening | None:
        stored = self._redis.get(self._keys.catalog_key("tightening", basis))
        return from_json(StoredTightening, stored, "tightening") if stored else None

    def write(self, basis: str, record: StoredTightening) -> None:
        self._redis.set(self._keys.catalog_key("tightening", basis), to_json(record), ex=_KEEP_SECONDS)

    def changes(self) -> list[GateChange]:
        """Return the latest changes of the gate in service, newest first."""
        return [from_json(GateChange, stored, "gate change") for stored in self._redis.lrange(self._changes, 0, -1)]

    def note_change(self, tightening: Tightening) -> None:
        """Record what tightens the gate now, unless the latest change says the same."""
        changes = self.changes()
        before = changes[0].tightening if changes else Tightening()
        if tightening != before:
            pipeline = self._redis.pipeline()
            pipeline.lpush(self._changes, to_json(GateChange(time.time(), tightening)))
            pipeline.ltrim(self._changes, 0, _CHANGES_KEPT - 1)
            pipeline.expire(self._changes, _KEEP_SECONDS)
            pipeline.execute()
