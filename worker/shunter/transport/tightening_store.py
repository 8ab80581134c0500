"""How a catalogue's gate is tightened, in Redis, so that every worker follows it and a restart keeps it."""

from dataclasses import dataclass
from typing import Any, Literal

from redis import Redis

from shunter.layers.tightening import Tightening
from shunter.messages import from_json, to_json
from shunter.transport.keys import Keys

# The record of a catalogue that is no longer served goes after this long.
_KEEP_SECONDS = 365 * 24 * 3600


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


class TighteningStore:
    """Reads and writes one catalogue's records.

    There is one for each `basis`, which names what a gate was set on. So traffic that is unlike the examples stays so
    when an edited catalogue is published, but not once labels have set the gate.
    """

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys

    def read(self, basis: str) -> StoredTightening | None:
        stored = self._redis.get(self._keys.catalog_key("tightening", basis))
        return from_json(StoredTightening, stored, "tightening") if stored else None

    def write(self, basis: str, record: StoredTightening) -> None:
        self._redis.set(self._keys.catalog_key("tightening", basis), to_json(record), ex=_KEEP_SECONDS)
