"""Putting requests on the stream."""

from collections.abc import Sequence
from typing import Any

import orjson
from redis import Redis

from shunter.errors import BacklogFull
from shunter.messages import Request
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys
from shunter.transport.mail_store import MailStore, detach
from shunter.transport.wire import as_received, content_digest, flat_fields

# Redis serves nobody else while a script runs, and this many take it a few milliseconds.
_PER_CALL = 500


class Submitter:
    """Adds requests to the stream, unless the backlog would pass `max_backlog`."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._keys = Keys(settings.prefix)
        self._max_backlog = settings.max_backlog
        self._mail_ttl = settings.mail_ttl
        self._mails = MailStore(redis, self._keys)
        self._script = load_script(redis, "submit")

    def submit(self, requests: Sequence[Request]) -> dict[str, str]:
        """Submit the requests and return each id's content hash. If one is invalid or has no room, submit none."""
        detached = [detach(as_received(request, whole_mail=True)) for request in requests]
        requests = [request for request, _ in detached]
        with self._mails.keeping(detached, self._mail_ttl):
            self._add(requests)
        return {request.id: content_digest(request) for request in requests}

    def _add(self, requests: Sequence[Request]) -> None:
        entries = [{"fields": flat_fields(request), "notice": self._keys.death(request.id)} for request in requests]
        for start in range(0, len(entries), _PER_CALL):
            limit = self._max_backlog - len(entries) if self._max_backlog and start == 0 else ""
            reply: Any = self._script([self._keys.requests], [limit, orjson.dumps(entries[start : start + _PER_CALL])])
            accepted, backlog = reply
            if not accepted:
                raise BacklogFull(
                    f"{backlog:,} requests are waiting and {len(entries):,} more would pass the limit of "
                    f"{self._max_backlog:,}; add workers, try later or raise SHUNTER_MAX_BACKLOG"
                )
