"""Reads the request stream so that urgent requests pass a backlog, and no catalogue waits behind another's."""

from collections import Counter

from redis import Redis

from shunter.transport.look_ahead import LookAhead
from shunter.transport.stream_reader import Entry, StreamReader

# Urgent requests take at most this share of a batch, so that the others keep moving.
_URGENT_SHARE = 0.8


class FairReader(StreamReader):
    """Fills a batch with urgent entries, then with those of catalogues that are stuck behind others, then in turn.

    It looks ahead only while there is a backlog.
    """

    def __init__(self, redis: Redis, stream: str, consumer: str) -> None:
        super().__init__(redis, stream, consumer)
        self._ahead = LookAhead(redis, stream)
        self._may_have_backlog = True
        self._read_in_turn: Counter[str] = Counter()

    def _read_new(self, count: int, wait: bool) -> list[Entry]:
        ahead = []
        if self._may_have_backlog:
            most_urgent = max(int(count * _URGENT_SHARE), 1)
            ahead = self._entries(self._ahead.claim(self._consumer, count, most_urgent, self._read_in_turn))
        room = max(count - len(ahead), 1)
        in_turn = super()._read_new(room, wait and not ahead)
        self._may_have_backlog = len(in_turn) == room
        self._read_in_turn = Counter(entry.catalog or "" for entry in in_turn)
        return list({entry.id: entry for entry in ahead + in_turn}.values())
