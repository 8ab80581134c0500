"""History: one stream of records for all catalogues. settle.lua adds each as it publishes what the record tells."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from redis import ConnectionError, Redis, RedisError, ResponseError, TimeoutError

from shunter.messages import Decision, from_json
from shunter.settings import Settings
from shunter.transport.history_query import START, HistoryQuery
from shunter.transport.history_record import HistoryRecord, parse_record, stored_id
from shunter.transport.keys import Keys
from shunter.transport.server_stats import read_memory

log = logging.getLogger(__name__)

# History never takes more of Redis's `maxmemory` than this, so that it cannot crowd out requests.
MAX_SHARE = 0.1
_PAGE = 1000
_WAIT_SECONDS = 1
# Redis keeps a stream in blocks of up to 4 kB, and estimates its size from this many.
_BLOCKS_SAMPLED = 100
# The size assumed of a record where the MEMORY command is refused. Most take less than half of it.
_ASSUMED_BYTES = 1000


class History:
    """Searches, follows and trims the history."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._stream = keys.history

    def search(self, query: HistoryQuery, limit: int) -> list[HistoryRecord]:
        """Return the newest `limit` records that match and the other records of their requests, oldest first."""
        needles = query.needles()
        entries = self._newest_first(query.start, query.end)
        # The needles spare parsing most records.
        records = (parse_record(position, stored) for position, stored in entries if _has_all(stored, needles))
        matches = list(islice(filter(query.matches, records), limit))
        return sorted(self._whole_requests(matches), key=lambda record: _order(record.position))

    def end(self) -> str:
        """Return the position of the newest record."""
        newest = self._redis.xrevrange(self._stream, count=1)
        return str(newest[0][0].decode()) if newest else START

    def pages_after(self, position: str, endless: bool) -> Iterator[list[HistoryRecord]]:
        """Yield the records after a position, oldest first and a page at a time.

        If `endless`, wait for more, also while Redis is away, and yield an empty page after each second of waiting.
        """
        while True:
            try:
                page = self._page_after(position, endless)
            except (ConnectionError, TimeoutError):
                if not endless:
                    raise
                time.sleep(_WAIT_SECONDS)
                page = []
            if page:
                position = page[-1].position
            elif not endless:
                return
            yield page

    def pages_for(self, reader: str, start: str, endless: bool) -> Iterator[list[HistoryRecord]]:
        """Yield the pages that a named reader has not had. A new reader begins after `start`.

        A page counts as read when the next is asked for, so one that was interrupted comes again. A warning is
        logged if history no longer reaches back to where the reader stopped.
        """
        # A reader of one catalogue passes over the others' records, so it must not move their readers.
        field = self._keys.catalog_key(reader)
        saved = self._redis.hget(self._keys.history_readers, field)
        last_read = saved.decode() if saved else None
        for page in filter(None, self.pages_after(last_read or start, endless)):
            if last_read and not self._redis.xrange(self._stream, "-", last_read, 1):
                since = _clock(_seconds(last_read))
                until = _clock(page[0].time)
                log.warning("Any records from %s to %s were dropped before %r read them.", since, until, reader)
            yield page
            last_read = page[-1].position
            # The next page's position covers this one too.
            with suppress(RedisError):
                self._redis.hset(self._keys.history_readers, field, last_read)

    def new_decisions(self) -> Iterator[list[Decision]]:
        """Yield the decisions made from now on, a page at a time. Each is whole if it is still kept for `wait`."""
        for page in self.pages_after(self.end(), endless=True):
            records = [record for record in page if record.event != "plan_ended"]
            kept = self._redis.mget([self._keys.outcome(record.id) for record in records]) if records else []
            yield list(map(_whole_decision, records, kept))

    def trim(self, settings: Settings) -> None:
        """Drop the records that are too old, and then the oldest of those that do not fit."""
        seconds, _ = self._redis.time()
        self._redis.xtrim(self._stream, minid=max(seconds - settings.history_ttl, 0) * 1000, approximate=False)
        self._redis.expire(self._stream, settings.history_ttl)
        limit = settings.history_mb * 1e6
        if maxmemory := read_memory(self._redis).limit:
            limit = min(limit, MAX_SHARE * maxmemory)
        length, size = self.size()
        if size > limit:
            self._redis.xtrim(self._stream, maxlen=int(length * limit / size), approximate=False)

    def size(self) -> tuple[int, int]:
        """Return the number of records, and an estimate of their bytes."""
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.xlen(self._stream).memory_usage(self._stream, samples=_BLOCKS_SAMPLED)
        length, size = pipeline.execute(raise_on_error=False)
        if isinstance(size, ResponseError):
            return length, length * _ASSUMED_BYTES
        return length, size or 0

    def oldest_time(self) -> float | None:
        """Return the time of the oldest record, or None if there is none."""
        oldest = self._redis.xrange(self._stream, count=1)
        return _seconds(oldest[0][0].decode()) if oldest else None

    def forget(self, matches: Callable[[HistoryRecord], bool], delete: bool) -> int:
        """Return the number of records that match, and delete them if asked. They are offered oldest first."""
        count = 0
        end = _order(self.end())
        for page in self.pages_after(START, endless=False):
            positions = [record.position for record in page if matches(record)]
            count += len(positions)
            if delete and positions:
                self._redis.xdel(self._stream, *positions)
            if _order(page[-1].position) >= end:
                break
        return count

    def _page_after(self, position: str, wait: bool) -> list[HistoryRecord]:
        reply = self._redis.xread({self._stream: position}, _PAGE, _WAIT_SECONDS * 1000 if wait else None)
        entries = reply[0][1] if reply else []
        return [parse_record(entry, fields[b"record"]) for entry, fields in entries]

    def _newest_first(self, start: str, end: str) -> Iterator[tuple[bytes, bytes]]:
        """Yield the position and the stored form of each record between two positions."""
        while page := self._redis.xrevrange(self._stream, end, start, _PAGE):
            for position, fields in page:
                yield position, fields[b"record"]
            end = f"({page[-1][0].decode()}"

    def _whole_requests(self, matches: list[HistoryRecord]) -> Iterator[HistoryRecord]:
        """Yield every record of the requests that these records are about."""
        unseen = {record.position for record in matches}
        ids = {record.id for record in matches}
        # An id can be used again, so a request's records are those back to the nearest `decided`.
        requests: dict[tuple[str | None, str], list[HistoryRecord]] = {}
        for position, stored in self._newest_first("-", "+"):
            if not unseen:
                return
            if stored_id(stored) not in ids:
                continue
            record = parse_record(position, stored)
            key = (record.catalog_name, record.id)
            requests.setdefault(key, []).append(record)
            if record.event == "decided":
                yield from _take_if_unseen(requests.pop(key), unseen)
        # History no longer reaches back to the decisions of these.
        for records in requests.values():
            yield from _take_if_unseen(records, unseen)


def _take_if_unseen(records: list[HistoryRecord], unseen: set[str]) -> list[HistoryRecord]:
    """Return one request's records if the position of any is in `unseen`, and remove their positions from it."""
    positions = {record.position for record in records}
    if unseen.isdisjoint(positions):
        return []
    unseen -= positions
    return records


def _has_all(stored: bytes, needles: list[bytes]) -> bool:
    return all(map(stored.__contains__, needles))


def _whole_decision(record: HistoryRecord, kept: bytes | None) -> Decision:
    """Return the decision that is kept for `wait`, unless it has expired or a later one has replaced it."""
    if kept:
        decision = from_json(Decision, kept, "decision")
        same_catalog = (decision.catalog_name, decision.catalog) == (record.catalog_name, record.catalog)
        if same_catalog and decision.rerouted_from == record.rerouted_from:
            return decision
    return record.as_decision()


def _order(position: str) -> tuple[int, ...]:
    return tuple(map(int, position.split("-")))


def _seconds(position: str) -> float:
    return _order(position)[0] / 1000


def _clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
