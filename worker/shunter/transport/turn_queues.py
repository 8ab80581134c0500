"""The queues in which a conversation's turns wait for those before them. take_turns.lua explains how they work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from typing import Any

import orjson
from redis import Redis

from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.conversation_store import StoredConversation
from shunter.transport.keys import GROUP, Keys
from shunter.transport.stream_reader import Entry

# The most turns of one conversation, and the most ready conversations, that one call hands out.
_TURNS_AT_ONCE, _READY_AT_ONCE = 64, 128
# Both a queue and the cursor can be rebuilt from the stream, so they expire. The queue must outlast the cursor.
_QUEUE_TTL, _CURSOR_TTL = 24 * 3600, 60


@dataclass(frozen=True, slots=True)
class DueTurns:
    """The next turns of one conversation, in order, which the caller must now decide."""

    conversation: StoredConversation
    entries: list[Entry]


class TurnQueues:
    """Hands out the turns of each conversation in stream order, to one worker at a time."""

    def __init__(self, redis: Redis, settings: Settings, consumer: str) -> None:
        self._redis: Any = redis
        self._keys = keys = Keys(settings.prefix)
        self._reading_ttl = ceil(settings.deadline * 2)
        self._script = load_script(redis, "take_turns")
        self._config = orjson.dumps(
            {part: keys.conversation(part, "") for part in ("state", "reply", "hold", "waiting", "turns")}
            | {"stream": keys.requests, "group": GROUP, "consumer": consumer, "ready": keys.ready_conversations}
            | {"cursor": keys.key("conversations", "cursor"), "cursor_ttl": _CURSOR_TTL, "queue_ttl": _QUEUE_TTL}
            | {"ready_at_once": _READY_AT_ONCE}
        )

    def offer(self, entries: Sequence[Entry]) -> list[DueTurns]:
        """Return the turns that are due in the conversations of these entries. The other entries are left waiting.

        A single entry comes back alone, so that a failure to decide it cannot be the fault of a later turn.
        """
        return self._take(entries, _TURNS_AT_ONCE if len(entries) > 1 else 1)

    def take_ready(self) -> list[DueTurns]:
        """Return turns that were left waiting, and whose earlier turns have since been finished."""
        return self._take([], _TURNS_AT_ONCE) if self._redis.exists(self._keys.ready_conversations) else []

    def withdraw(self, entry: Entry) -> None:
        """Take a turn that was deleted from the stream off its queue, and let the turns behind it go on."""
        with suppress(UnicodeDecodeError):  # Such a turn is invalid, so nothing waits behind it.
            conversation = self._conversation(entry)
            member = _padded(entry.id)
            if self._redis.zrem(self._keys.conversation("turns", "") + conversation, member, f"{member}+"):
                self._redis.sadd(self._keys.ready_conversations, conversation)

    def abandon(self, entries: Sequence[Entry]) -> None:
        """Stop counting these turns as waiting, so that each is reclaimed once the deadline has passed."""
        pipeline = self._redis.pipeline(transaction=False)
        for entry in entries:
            pipeline.zrem(self._keys.conversation("turns", "") + self._conversation(entry), f"{_padded(entry.id)}+")
        pipeline.execute()

    def keep_readings(self, version: str, readings: Mapping[str, bytes]) -> None:
        """Store, by entry id, what a bundle's first layers found in waiting turns, so that none is encoded twice."""
        pipeline = self._redis.pipeline(transaction=False)
        for entry_id, reading in readings.items():
            pipeline.set(self._reading_key(version, entry_id), reading, ex=self._reading_ttl)
        pipeline.execute()

    def take_readings(self, version: str, entry_ids: Sequence[str]) -> dict[str, bytes]:
        """Return and delete the readings that are stored for these entries."""
        if not (keys := [self._reading_key(version, entry_id) for entry_id in entry_ids]):
            return {}
        found, _ = self._redis.pipeline(transaction=False).mget(keys).delete(*keys).execute()
        return {entry_id: reading for entry_id, reading in zip(entry_ids, found, strict=True) if reading}

    def _reading_key(self, version: str, entry_id: str) -> str:
        return self._keys.key("conversations", "reading", version, entry_id)

    def _take(self, entries: Sequence[Entry], limit: int) -> list[DueTurns]:
        own = {entry.id.encode(): entry for entry in entries}
        arrived = orjson.dumps([(entry.id, self._conversation(entry), entry.urgent) for entry in entries])
        taken: Any = None
        while taken is None:
            taken = self._script(args=[self._config, arrived, limit])
        return [
            DueTurns(
                StoredConversation(name.decode(), *known), [own.get(turn[0]) or self._entry(*turn) for turn in turns]
            )
            for name, known, turns in taken
        ]

    def _conversation(self, entry: Entry) -> str:
        return Keys(self._keys.prefix, entry.catalog).scoped_conversation(entry.fields[b"conversation"].decode())

    def _entry(self, entry_id: bytes, fields: list[bytes]) -> Entry:
        return Entry(self._keys.requests, entry_id.decode(), dict(zip(fields[::2], fields[1::2], strict=True)))


def _padded(entry_id: str) -> str:
    """Return an id as turn_ids.lua pads it."""
    return "-".join(part.zfill(20) for part in entry_id.split("-"))
