"""The unlabelled requests that a session chooses from: the rows of files, or the workers' samples."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from redis import Redis, RedisError

from shunter.catalog.model import Row
from shunter.learning.active import POOL_ROWS
from shunter.learning.labelling.items import Item, conversations
from shunter.learning.review_queue import ReviewQueue
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.traffic_sample import TrafficSample


class RequestPool:
    """The given `rows` or, without any, the uniform sample and the newest requests that the router was unsure of."""

    def __init__(self, folder: Path, settings: Settings, redis: Redis, rows: Sequence[Row] | None) -> None:
        self._live = rows is None
        self._conversations = self._typical = conversations(rows or ())
        self._uniform, self._unsure = AuditSample(redis, settings), TrafficSample(redis, settings)
        self._queue = ReviewQueue(folder, settings)

    def conversations(self) -> list[list[Item]]:
        """Return the requests, each conversation's in order. While Redis is away, they are those last read."""
        if self._live:
            with suppress(RedisError):
                openings = [one.row() for one in self._uniform.read() if not one.follows_up][:POOL_ROWS]
                unsure = [*self._queue.read(), *self._unsure.read()][-POOL_ROWS // 2 :]
                self._typical = conversations(row.model_copy(update={"conversation": None}) for row in openings)
                self._conversations = self._typical + conversations(
                    Row(text=one.text, scene=None, origin=one.origin) for one in unsure
                )
        return self._conversations

    def typical(self) -> list[Row]:
        """Return a uniform sample of the requests that open a conversation or stand alone."""
        step = len(self._typical) // POOL_ROWS + 1
        return [item.row for turns in self._typical[::step] for item in turns if not item.follows_up]
