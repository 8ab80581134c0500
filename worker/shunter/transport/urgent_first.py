"""Reads the request stream so that requests with `priority: high` pass a backlog."""

from typing import Any

from redis import Redis

from shunter.transport.connection import load_script
from shunter.transport.keys import GROUP
from shunter.transport.stream_reader import Entry, StreamReader

# Urgent requests take at most this share of a batch, so that the others keep moving.
_URGENT_SHARE = 0.8
# One read looks at up to 3,000 entries this many times. The next read carries on from there.
_MOST_LOOKS = 50


class UrgentFirstReader(StreamReader):
    """Begins each batch with the urgent entries from anywhere in the backlog. It looks only if there is a backlog."""

    def __init__(self, redis: Redis, stream: str, consumer: str) -> None:
        super().__init__(redis, stream, consumer)
        self._look_ahead = load_script(redis, "look_ahead")
        self._look_ahead_keys = [stream, f"{stream}:urgent:1:cursor", f"{stream}:urgent:1:found"]
        self._may_have_backlog = True

    def _read_new(self, count: int, wait: bool) -> list[Entry]:
        urgent = self._claim_urgent(max(int(count * _URGENT_SHARE), 1)) if self._may_have_backlog else []
        room = max(count - len(urgent), 1)
        in_turn = super()._read_new(room, wait and not urgent)
        self._may_have_backlog = len(in_turn) == room
        return list({entry.id: entry for entry in urgent + in_turn}.values()) if urgent else in_turn

    def _claim_urgent(self, count: int) -> list[Entry]:
        urgent: list[Entry] = []
        for _ in range(_MOST_LOOKS):
            reply: Any = self._look_ahead(self._look_ahead_keys, [GROUP, self._consumer, count - len(urgent)])
            reached_end, claimed = reply
            urgent += self._entries((id_, dict(zip(flat[::2], flat[1::2], strict=True))) for id_, flat in claimed)
            if reached_end or len(urgent) == count:
                break
        return urgent
