"""What to look for in history."""

import re
import time
from dataclasses import dataclass
from datetime import datetime

import orjson

from shunter.errors import InvalidMessage
from shunter.text import fold, quoted
from shunter.transport.history_record import HistoryRecord

# The position before every record.
START = "0-0"
_LAST_SEQUENCE = 2**64 - 1
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True, kw_only=True)
class HistoryQuery:
    """The conditions that a record must all meet. One that is None always holds.

    Attributes:
        id: The request's id.
        conversation: Its conversation.
        meta: The hashes of values in its `meta`, from `meta_hashes`.
        scene: The scene that got the request or one of its steps.
        queue: The queue that got it or one of its steps.
        layer: The layer that decided it.
        reason: Why it or one of its parts fell back.
        status: How its plan ended.
        text: Words in the kept text, in any letter case.
        since: The earliest time, in seconds since the epoch.
        until: The latest time.
        catalogs: The names of the catalogues, with None for the unnamed one.
    """

    id: str | None = None
    conversation: str | None = None
    meta: tuple[str, ...] = ()
    scene: str | None = None
    queue: str | None = None
    layer: str | None = None
    reason: str | None = None
    status: str | None = None
    text: str | None = None
    since: float | None = None
    until: float | None = None
    catalogs: tuple[str | None, ...] | None = None

    @property
    def start(self) -> str:
        """The position just before `since`."""
        milliseconds = int((self.since or 0) * 1000)
        return f"{milliseconds - 1}-{_LAST_SEQUENCE}" if milliseconds > 0 else START

    @property
    def end(self) -> str:
        """The last position of `until`."""
        return "+" if self.until is None else f"{max(round(self.until * 1000), 0)}-{_LAST_SEQUENCE}"

    def needles(self) -> list[bytes]:
        """Return pieces of JSON that every matching record has."""
        values = [self.id, self.conversation, self.scene, self.queue, self.layer, self.reason, self.status, *self.meta]
        if self.catalogs and len(self.catalogs) == 1:
            values += self.catalogs
        return [orjson.dumps(value.encode(errors="replace").decode()) for value in values if value]

    def matches(self, record: HistoryRecord) -> bool:
        return (
            self.id in (None, record.id)
            and self.conversation in (None, record.conversation)
            and self.queue in (None, record.queue, *(step.queue for step in record.steps))
            and self.layer in (None, record.layer)
            and self.status in (None, record.status)
            and self.scene in (None, record.scene, *(step.scene for step in record.steps))
            and self.reason in (None, record.reason, *(step.reason for step in record.steps))
            and all(value in record.origin for value in self.meta)
            and (self.catalogs is None or record.catalog_name in self.catalogs)
            and (self.since is None or record.time >= self.since)
            and (self.until is None or record.time <= self.until)
            and (self.text is None or fold(self.text) in fold(record.text))
        )


def parse_time(text: str) -> float:
    """Return the Unix time of an age such as "10m", an ISO 8601 date or time, or a Unix time. Raises InvalidMessage.

    A time without an offset is local.
    """
    text = text.strip()
    age = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text, re.IGNORECASE)
    if age:
        return time.time() - float(age[1]) * _SECONDS_IN[age[2].lower()]
    if re.fullmatch(r"\d{9,11}(?:\.\d+)?", text):
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise InvalidMessage(
            f"{quoted(text)} is not a time; give an age such as 10m, 2h or 3d, or a date such as 2026-03-01T09:30"
        ) from None
