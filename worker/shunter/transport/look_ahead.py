"""What waits in the unread part of the request stream. look_ahead.lua keeps the lists."""

from collections.abc import Mapping
from typing import Any

import orjson
from redis import Redis

from shunter.transport.connection import load_script
from shunter.transport.keys import GROUP
from shunter.transport.wire import Fields

# One call looks at up to 3,000 entries. A worker makes this many for a batch, and carries on from there at the next.
_MOST_LOOKS = 50


class LookAhead:
    """Finds urgent entries and those of each catalogue, wherever they are in the backlog."""

    def __init__(self, redis: Redis, stream: str) -> None:
        self._stream = stream
        self._script = load_script(redis, "look_ahead")

    def claim(
        self, consumer: str, batch_size: int, most_urgent: int, read_in_turn: Mapping[str, int]
    ) -> list[tuple[bytes, Fields]]:
        """Claim the entries that go ahead of their turn in a batch, and return each one's id and fields.

        `read_in_turn` has the number of each catalogue's entries that the consumer last read from the front.
        """
        for _ in range(_MOST_LOOKS):
            if self._run("look"):
                break
        claimed = self._run(
            "claim", consumer=consumer, batch_size=batch_size, most_urgent=most_urgent, read_in_turn=read_in_turn
        )
        return [(entry_id, dict(zip(flat[::2], flat[1::2], strict=True))) for entry_id, flat in claimed]

    def unread(self) -> dict[str, int]:
        """Return the number of each catalogue's entries that no worker has read, urgent ones aside."""
        while not self._run("look"):
            pass
        return {name.decode(errors="replace"): count for name, count in self._run("count")}

    def _run(self, action: str, **arguments: Any) -> Any:
        return self._script([self._stream], [GROUP, action, orjson.dumps(arguments)])
