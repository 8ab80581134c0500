"""The requests that can be offered for labelling, from files or from the workers' samples."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from shunter.bundle.parts import digest
from shunter.catalog.model import Row
from shunter.layers.split.greetings import may_follow_up
from shunter.learning.review_queue import request_key
from shunter.reading.message import plain_text
from shunter.text import is_blank
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.audit_sample import SampledDecision

# How many of a conversation's previous messages are shown.
_MESSAGES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Item:
    """A request to label.

    `request` is a digest that is equal for its repeats, and `id` tells those apart. `record` is set if it was drawn
    for the audit. `earlier` holds the previous messages of its conversation, each with its speaker, and `turn` is its
    position there, from 0. `follows_up` is true once more than greetings came before it.
    """

    id: str
    request: str
    row: Row
    record: AuditRecord | None = None
    earlier: tuple[tuple[str, str], ...] = ()
    turn: int = 0
    follows_up: bool = False

    def without_text(self) -> "Item":
        return replace(self, row=Row(text="", scene=None), earlier=())


def audit_item(decision: SampledDecision) -> Item:
    """Return the item for a decision of the uniform sample."""
    row = decision.row().model_copy(update={"source": "traffic"})
    # A follow-up such as "yes" means something else in each conversation, so it has no repeats.
    record, earlier = AuditRecord.of(decision), decision.earlier
    if decision.follows_up:
        return Item(decision.id, decision.id, row, record, earlier, len(earlier), follows_up=True)
    return Item(decision.id, _digest(request_key(row.full_text)), row, record, earlier)


def conversations(rows: Iterable[Row]) -> list[list[Item]]:
    """Return the items of each conversation in order. A row outside any conversation stands alone."""
    alone: list[list[Item]] = []
    grouped: defaultdict[str, list[Item]] = defaultdict(list)
    for row in rows:
        if is_blank(row.full_text):
            continue
        text, subject = plain_text(row.text, row.subject)
        row = row.model_copy(update={"text": text, "subject": subject, "scene": None, "source": "picked"})
        key = request_key(row.full_text)
        if row.conversation is None:
            alone.append([Item(_digest(key), _digest(key), row)])
            continue
        turns = grouped[row.conversation]
        request = _digest(f"{row.conversation}\0{len(turns)}\0{key}")
        earlier = _messages_through(turns[-1]) if turns else ()
        follows_up = may_follow_up(turn.row.full_text for turn in turns)
        turns.append(Item(request, request, row, None, earlier, len(turns), follows_up))
    return [*alone, *grouped.values()]


def _messages_through(item: Item) -> tuple[tuple[str, str], ...]:
    reply = [("agent", item.row.reply)] if item.row.reply else []
    return (*item.earlier, ("user", item.row.text), *reply)[-_MESSAGES_SHOWN:]


def _digest(text: str) -> str:
    return digest(text.encode())[:24]
