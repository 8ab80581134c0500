"""The requests that the page can offer for labelling, from files or from the workers' samples."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import Redis, RedisError

from shunter.catalog.model import Catalog, Row
from shunter.catalog.rules import tested_values
from shunter.labels.key import request_key
from shunter.labels.label import Label
from shunter.labels.provenance import AUDIT, AUDITED_FOLLOW_UP, FALLBACK, LLM, PICKED
from shunter.labels.store import LabelStore
from shunter.layers.split.greetings import may_follow_up
from shunter.learning.audit import Audit, label_choices
from shunter.learning.picking import POOL_ROWS
from shunter.reading.message import plain_text
from shunter.settings import Settings
from shunter.text import is_blank
from shunter.transport.audit_labels import AuditRecord
from shunter.transport.audit_sample import SampledDecision
from shunter.transport.traffic_sample import TrafficSample

# How many of a conversation's previous messages are shown.
_MESSAGES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Task:
    """A request to label.

    Args:
        request: All that an answer will store of the request, with the provenance that it will have.
        record: The sampled decision, if the request was drawn for the audit.
        earlier: The previous messages of its conversation, each with its speaker. They are shown and never stored.
        follows_up: Whether more than greetings came before it.
        likely: Its likely scenes, in alphabetical order, which hides what the router would choose.
    """

    request: Label
    record: AuditRecord | None = None
    earlier: tuple[tuple[str, str], ...] = ()
    follows_up: bool = False
    likely: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def key(self) -> str:
        return self.request.key


class RequestPool:
    """The given `rows` or, without any, the live samples. While Redis is away, those stay as they were last read.

    Attributes:
        conversations: The tasks to choose from, each conversation's in order. Any other request stands alone.
        drawn: The tasks of the audit, in the order in which to answer them.
    """

    def __init__(self, rows: Sequence[Row] | None, store: LabelStore, redis: Redis, settings: Settings) -> None:
        self.is_live = rows is None
        self.conversations: list[list[Task]] = []
        self.drawn: list[Task] = []
        self._rows = rows or ()
        self._store = store
        self._audit = Audit(redis, settings)
        self._inbox = TrafficSample(redis, settings)
        self._uniform: list[list[Task]] = []
        self._read_for: Catalog | None = None

    def refresh(self, catalog: Catalog) -> None:
        if self.is_live:
            with suppress(RedisError):
                self._read_samples(catalog)
        elif catalog is not self._read_for:
            self.conversations = self._uniform = _conversations(self._rows, catalog)
            self._read_for = catalog

    def typical(self) -> list[Row]:
        """Return a uniform sample of the requests that open a conversation or stand alone."""
        step = len(self._uniform) // POOL_ROWS + 1
        return [task.request for turns in self._uniform[::step] for task in turns if not task.follows_up]

    def _read_samples(self, catalog: Catalog) -> None:
        openings = self._audit.sample.openings()[:POOL_ROWS]
        unsure = [label for label in (*self._store.waiting(), *self._inbox.read()) if label.source in (FALLBACK, LLM)]
        decisions = self._audit.unlabelled(label_choices(catalog))
        self.drawn = [_audit_task(decision, catalog) for decision in decisions]
        self._uniform = _conversations(openings, catalog)
        self.conversations = self._uniform + _conversations((one.row() for one in unsure[-POOL_ROWS // 2 :]), catalog)


def _audit_task(decision: SampledDecision, catalog: Catalog) -> Task:
    row = decision.row().masked(catalog.redactor).model_copy(update={"conversation": None})
    if decision.follows_up:
        # A follow-up such as "yes" means something else in each conversation, so it has no repeats.
        request = Label.of(row, AUDITED_FOLLOW_UP, id=decision.id, key=decision.id)
    else:
        request = Label.of(row, AUDIT, id=decision.id, key=request_key(row))
    return Task(request, AuditRecord.of(decision), decision.earlier, decision.follows_up)


def _conversations(rows: Iterable[Row], catalog: Catalog) -> list[list[Task]]:
    alone: list[list[Task]] = []
    grouped: defaultdict[str, list[Task]] = defaultdict(list)
    messages: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    tested = _tested_keys(catalog)
    for row in rows:
        if is_blank(row.full_text):
            continue
        if row.conversation is None:
            alone.append([Task(_request(row, None, tested, catalog))])
            continue
        turns = grouped[row.conversation]
        earlier = messages[row.conversation]
        request = _request(row, len(turns), tested, catalog)
        follows_up = may_follow_up(turn.request.full_text for turn in turns)
        turns.append(Task(request, None, tuple(earlier[-_MESSAGES_SHOWN:]), follows_up))
        earlier.append(("user", request.text))
        if row.reply:
            earlier.append(("agent", row.reply))
    return [*alone, *grouped.values()]


def _request(row: Row, turn: int | None, tested: Collection[str], catalog: Catalog) -> Label:
    """Return what may be stored of a row: only what the reviewer sees, so no reply, and little of its `meta`."""
    text, subject = plain_text(row.text, row.subject)
    shown: dict[str, Any] = {
        "text": text,
        "subject": subject,
        "scene": None,
        "reply": None,
        "meta": tested_values(row.meta, tested) or None,
        "origin": row.whole_origin,
    }
    row = row.model_copy(update=shown).masked(catalog.redactor)
    key = request_key(row, turn)
    return Label.of(row, PICKED, id=key, key=key, turn=turn)


def _tested_keys(catalog: Catalog) -> set[str]:
    """Return the keys of `meta` that bear on the choice of a scene."""
    return {key for one in (*catalog.config.rules, *catalog.scenes) for key in (*one.when, *one.unless)}
