"""Listing, replaying and deleting dead letters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, starmap
from typing import Any

from redis import Redis

from shunter.settings import load_settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys
from shunter.transport.plan_control import PLAN_FAILED, PlanControl
from shunter.transport.stream_reader import Entry

_PAGE = 200


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """A message that failed. `id` identifies the dead letter, and `entry` is the original message."""

    id: str
    cause: str
    error: str
    entry: Entry


class DeadLetters:
    """Reads and replays the stream of dead letters."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._plans = PlanControl(redis, load_settings(prefix=keys.prefix))
        self._replay = load_script(redis, "replay")

    def newest_first(self) -> Iterator[DeadLetter]:
        before = "+"
        while page := self._redis.xrevrange(self._keys.dead, before, "-", _PAGE):
            yield from starmap(self._read, page)
            before = f"({page[-1][0].decode()}"

    def oldest_first(self) -> Iterator[DeadLetter]:
        """Yield the dead letters that exist now. Later ones, such as replayed ones that fail again, are left out."""
        after, newest = "-", self._redis.xrevrange(self._keys.dead, count=1)
        while newest and (page := self._redis.xrange(self._keys.dead, after, newest[0][0], _PAGE)):
            yield from starmap(self._read, page)
            after = f"({page[-1][0].decode()}"

    def replay(self, letters: Iterable[DeadLetter]) -> int:
        """Put the messages back on their streams under their ids, and restart failed plans. Return how many."""
        replayed, remaining = 0, iter(letters)
        while page := list(islice(remaining, _PAGE)):
            pipeline = self._redis.pipeline(transaction=False)
            for letter in page:
                if letter.cause == PLAN_FAILED:
                    replayed += self._plans.replay(Entry(self._keys.dead, letter.id, letter.entry.fields))
                else:
                    self._queue_replay(letter, pipeline)
            replayed += sum(pipeline.execute())
        return replayed

    def delete(self, letters: Iterable[DeadLetter]) -> int:
        """Delete dead letters for good, and return how many."""
        deleted = 0
        ids = (letter.id for letter in letters)
        while page := list(islice(ids, _PAGE)):
            deleted += self._redis.xdel(self._keys.dead, *page)
        return deleted

    def _queue_replay(self, letter: DeadLetter, pipeline: Any) -> None:
        entry = letter.entry
        fields = {**entry.fields, b"id": entry.fields.get(b"id") or entry.request_id.encode()}
        keys = [self._keys.dead, entry.stream, self._keys.death(entry.request_id)]
        self._replay(keys, [letter.id, *(word for pair in fields.items() for word in pair)], pipeline)

    def _read(self, letter_id: bytes, fields: dict[bytes, bytes]) -> DeadLetter:
        _, cause, error, source, entry = (
            fields.pop(x).decode() for x in (b"v", b"cause", b"error", b"source", b"entry")
        )
        return DeadLetter(letter_id.decode(), cause, error, Entry(self._keys.key(source), entry, fields))
