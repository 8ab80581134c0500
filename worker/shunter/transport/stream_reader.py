"""Reads a stream's entries for one worker, through the consumer group that all workers share."""

from dataclasses import dataclass
from typing import Any

from redis import Redis, ResponseError

from shunter.transport.connection import load_script
from shunter.transport.keys import GROUP, Keys
from shunter.transport.wire import MAX_BYTES, Fields

# How long a read waits for an entry. It is short, so that an idle worker stops and runs its timers promptly.
_BLOCK_MS = 250


@dataclass(frozen=True, slots=True)
class Entry:
    """An entry of a Redis stream, not yet validated."""

    stream: str
    id: str
    fields: Fields

    @property
    def created(self) -> float:
        """When Redis accepted the entry, in epoch seconds."""
        return int(self.id.partition("-")[0]) / 1000

    @property
    def catalog(self) -> str | None:
        """The name of the catalogue that the request asks for, which is not yet validated."""
        return self.fields.get(b"catalog", b"").decode(errors="replace") or None

    @property
    def size(self) -> int:
        """The bytes in its values."""
        return sum(map(len, self.fields.values()))

    @property
    def urgent(self) -> bool:
        """Whether the entry has `priority: high`."""
        return self.fields.get(b"priority", b"").lower() == b"high"

    @property
    def request_id(self) -> str:
        """The id that the sender gave, or else the entry's own. It is available even if the entry is invalid."""
        given = self.fields.get(b"id") or self.fields.get(b"delivery_id") or b""
        return given[: MAX_BYTES["delivery_id"]].decode(errors="replace") or self.id


def find_entry(redis: Redis, stream: str, entry_id: str) -> Entry | None:
    found: Any = redis.xrange(stream, entry_id, entry_id)
    return Entry(stream, entry_id, found[0][1]) if found else None


def oldest_entries(redis: Redis, stream: str, count: int) -> list[Entry]:
    found: Any = redis.xrange(stream, count=count)
    return [Entry(stream, entry_id.decode(), fields) for entry_id, fields in found]


def oldest_entry(redis: Redis, stream: str) -> Entry | None:
    return next(iter(oldest_entries(redis, stream, 1)), None)


class StreamReader:
    """One consumer of a stream. An entry that it reads stays pending until a settlement deletes it."""

    def __init__(self, redis: Redis, stream: str, consumer: str) -> None:
        self._redis = redis
        self._stream = stream
        self._consumer = consumer
        self._keys = Keys(stream.rpartition(":")[0])
        self._overdue = load_script(redis, "overdue")
        self._prune = load_script(redis, "prune")
        self._group_exists = False
        # After an error, the last of this consumer's pending entries that it has read again. Otherwise None.
        self._reread_from: str | None = None

    def read(self, count: int, wait: bool) -> list[Entry]:
        """Return up to `count` entries. With `wait`, block briefly if there is none, but never to fill a batch."""
        if not self._group_exists:
            self._create_group()
        if self._reread_from is None:
            return self._read_new(count, wait)
        found = self._read_from(self._reread_from, count, wait=False)
        self._reread_from = found[-1][0].decode() if found else None
        return self._entries(found)

    def recover(self) -> None:
        """Reconnect, recreate the group if it is gone, and read this consumer's pending entries again.

        Call it after any Redis error: there may have been a failover, or a reply with entries may have been lost.
        """
        self._redis.connection_pool.disconnect()
        self._group_exists, self._reread_from = False, "0"

    def claim(self, idle_seconds: float, count: int) -> tuple[list[Entry], bool]:
        """Take over up to `count` entries that have been pending for `idle_seconds`, with any consumer.

        Return them, and whether more may be overdue. Turns that wait for earlier turns are left alone.
        """
        idle = int(idle_seconds * 1000)
        keys = [self._stream, self._keys.ready_conversations]
        reply: Any = self._overdue(keys, [GROUP, idle, count, self._keys.conversation("turns", "")])
        more, ids = reply
        claimed = self._redis.xclaim(self._stream, GROUP, self._consumer, idle, ids) if ids else []
        return self._entries(claimed), bool(more)

    def prune(self, idle_seconds: float) -> None:
        """Delete the consumers that have been idle for `idle_seconds` and have no pending entry."""
        self._prune([self._stream], [GROUP, int(idle_seconds * 1000)])

    def _read_new(self, count: int, wait: bool) -> list[Entry]:
        return self._entries(self._read_from(">", count, wait))

    def _read_from(self, start: str, count: int, wait: bool) -> Any:
        block = _BLOCK_MS if wait else None
        reply: Any = self._redis.xreadgroup(GROUP, self._consumer, {self._stream: start}, count, block)
        return reply[0][1] if reply else []

    def _create_group(self) -> None:
        # Creating is refused when Redis is full, even if the group exists.
        groups: Any = self._redis.xinfo_groups(self._stream) if self._redis.exists(self._stream) else []
        if all(group["name"] != GROUP.encode() for group in groups):
            try:
                self._redis.xgroup_create(self._stream, GROUP, id="0", mkstream=True)
            except ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise
        self._group_exists = True

    def _entries(self, found: Any) -> list[Entry]:
        """Convert a reply to entries. One without fields was deleted while it was pending, and is skipped."""
        return [Entry(self._stream, entry_id.decode(), fields) for entry_id, fields in found if fields]
