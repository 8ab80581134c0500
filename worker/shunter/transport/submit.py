"""Putting requests on the stream."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import orjson
from redis import Redis

from shunter.errors import BacklogFull
from shunter.messages import Request
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys
from shunter.transport.look_ahead import LookAhead
from shunter.transport.mail_store import MailStore, detach
from shunter.transport.stream_reader import oldest_entry
from shunter.transport.wire import as_received, content_digest, flat_fields

# Redis serves nobody else while a script runs, and this many take it a few milliseconds.
_PER_CALL = 500


class Submitter:
    """Adds requests to the stream, unless their catalogue's backlog or the dead letters are at their limit."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings
        self._keys = Keys(settings.prefix)
        self._mails = MailStore(redis, self._keys)
        self._script = load_script(redis, "submit")
        self._ahead = LookAhead(redis, self._keys.requests)

    def submit(self, requests: Sequence[Request]) -> dict[str, str]:
        """Submit the requests and return each id's content hash. If one is invalid or has no room, submit none."""
        detached = [detach(as_received(request, whole_mail=True)) for request in requests]
        requests = [request for request, _ in detached]
        with self._mails.keeping(detached, self._settings.mail_ttl):
            self._add_all(requests)
        return {request.id: content_digest(request) for request in requests}

    def _add_all(self, requests: Sequence[Request]) -> None:
        entries = [{"fields": flat_fields(request), "notice": self._keys.death(request.id)} for request in requests]
        for start in range(0, len(entries), _PER_CALL):
            some = orjson.dumps(entries[start : start + _PER_CALL])
            if start == 0:
                self._add_if_room(some, requests)
            else:
                self._add(some)

    def _add_if_room(self, entries: bytes, requests: Sequence[Request]) -> None:
        """Add the first entries if there is room for all the requests. Raises BacklogFull."""
        max_backlog = self._settings.max_backlog
        max_dead = self._settings.max_dead
        added, backlog, dead = self._add(entries, max_backlog - len(requests) if max_backlog else "", max_dead - 1)
        if added:
            return
        if dead >= max_dead:
            raise BacklogFull(
                f"{dead:,} dead letters are stored, and the limit is {max_dead:,}; see `shunter dead list`, "
                "replay or delete them, or raise SHUNTER_MAX_DEAD"
            )
        waiting = self._backlog_by_catalog(backlog)
        for catalog, count in Counter(request.catalog or "" for request in requests).items():
            if waiting[catalog] + count > max_backlog:
                raise BacklogFull(
                    f"{waiting[catalog]:,} requests are waiting and {count:,} more would pass the limit of "
                    f"{max_backlog:,}; add workers, try later or raise SHUNTER_MAX_BACKLOG"
                )
        self._add(entries)

    def _backlog_by_catalog(self, backlog: int) -> Counter[str]:
        """Divide the backlog among the catalogues. What workers hold counts for that of the oldest request."""
        waiting = Counter(self._ahead.unread())
        if oldest := oldest_entry(self._redis, self._keys.requests):
            waiting[oldest.catalog or ""] += max(backlog - waiting.total(), 0)
        return waiting

    def _add(self, entries: bytes, most_waiting: int | str = "", most_dead: int | str = "") -> Any:
        return self._script([self._keys.requests, self._keys.dead], [most_waiting, most_dead, entries])
