"""Listing and replaying dead letters."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from redis import Redis

from shunter.transport.intake import Entry
from shunter.transport.keys import Keys
from shunter.transport.scripts import load_script

_PAGE = 200


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """`id` is the letter's own, and `entry` is the message as it came."""

    id: str
    cause: str
    error: str
    entry: Entry


class DeadLetters:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._replay = load_script(redis, "replay")

    def __iter__(self) -> Iterator[DeadLetter]:
        """Newest first. Letters that arrive meanwhile, such as replayed ones that die again, are not included."""
        before = "+"
        while page := self._redis.xrevrange(self._keys.dead, before, "-", _PAGE):
            for letter_id, fields in page:
                fields.pop(b"v")
                cause, error, source, entry = (
                    fields.pop(x).decode() for x in (b"cause", b"error", b"source", b"entry")
                )
                yield DeadLetter(letter_id.decode(), cause, error, Entry(self._keys.key(source), entry, fields))
            before = f"({page[-1][0].decode()}"

    def replay(self, letter: DeadLetter) -> bool:
        """Put the message back on its stream, under the id that it had. False if someone else has."""
        entry = letter.entry
        fields = {**entry.fields, b"id": entry.fields.get(b"id") or entry.request_id.encode()}
        keys = [self._keys.dead, entry.stream, self._keys.death(entry.request_id)]
        return bool(self._replay(keys, [letter.id, *(x for pair in fields.items() for x in pair)]))
