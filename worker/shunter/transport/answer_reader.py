"""Reads an answer's stream as it grows, from its start or from where an earlier reader was."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shunter.errors import AnswerFailed, UnknownRequest
from shunter.messages import Answer, Decision
from shunter.transport.answer_assembly import AnswerAssembly
from shunter.transport.keys import Keys


@dataclass(frozen=True, slots=True)
class Update:
    """One change to an answer.

    Attributes:
        position: What a later reader gives to resume after this change.
        decision: The request's decision, if it is new.
        restarts: Whether the text so far must be discarded.
        text: The text to add.
    """

    position: str
    decision: Decision | None
    restarts: bool
    text: str


class AnswerReader:
    """Turns the new entries of one answer into updates. Use it from one thread at a time.

    Args:
        redis: The connection.
        keys: The keys of the catalogue that the request was sent to.
        id: The request's id.
        after: The position of the last update that an earlier reader passed on, or None.
        find_decision: Returns the request's decision or None, and raises if the request is a dead letter or its id
            belongs to another.

    Attributes:
        keys: The keys whose writing may bring news.
    """

    def __init__(
        self, redis: Any, keys: Keys, id: str, after: str | None, find_decision: Callable[[], Decision | None]
    ) -> None:
        self._redis = redis
        self._key = keys.answer(id)
        self._catalog = keys.catalog
        self.id = id
        self.after = after
        self._find_decision = find_decision
        self._assembly = AnswerAssembly()
        self._last_entry = "0"
        self.keys = [self._key, keys.claim(id), keys.death(id)]

    @property
    def decision(self) -> Decision | None:
        """The request's latest decision, or None if there is none yet."""
        return self._assembly.decision

    @property
    def has_ended(self) -> bool:
        """Whether the answer is whole, or will not come."""
        return self._assembly.is_whole or self._assembly.failure is not None

    def answer(self) -> Answer:
        """Return the answer once it `has_ended`. Raises AnswerFailed."""
        if failure := self._assembly.failure:
            raise AnswerFailed(f"no answer to {self.id!r}: {failure.summary}", failure.detail)
        assert self.decision
        return Answer(self._assembly.text, self.decision)

    def read(self) -> list[Update]:
        """Return the updates since the last call. Raises DeadLettered, or UnknownRequest if no answer is kept."""
        if self.decision is None and not self._is_decided():
            return []
        entries = self._new_entries()
        if entries is None:
            raise UnknownRequest(
                f"no answer to {self.id!r} is kept: the request was sent without `wants_answer`, the workers "
                "are in shadow mode or of an older release, or the answer was deleted or is past SHUNTER_ANSWER_TTL"
            )
        updates = [self._apply(entry_id.decode(), fields) for entry_id, fields in entries]
        if self.after and updates:
            updates = self._resumed(updates)
        return [update for update in updates if update.decision or update.restarts or update.text]

    def _new_entries(self) -> Any:
        """Return the entries that have not been read, or None if the stream does not exist."""
        pipeline = self._redis.pipeline(transaction=False)
        exists, entries = pipeline.exists(self._key).xrange(self._key, f"({self._last_entry}").execute()
        return entries if exists else None

    def _is_decided(self) -> bool:
        try:
            return self._find_decision() is not None
        except UnknownRequest:
            return True

    def _apply(self, entry_id: str, fields: dict[bytes, bytes]) -> Update:
        entry = {name.decode(errors="replace"): value.decode(errors="replace") for name, value in fields.items()}
        restarts, text = self._assembly.add(entry)
        if self.decision and self.decision.catalog_name != self._catalog:
            raise UnknownRequest(f"this catalogue has no request {self.id!r}; name the catalogue that it was sent to")
        self._last_entry = entry_id
        return Update(entry_id, self.decision if "decision" in entry else None, restarts, text)

    def _resumed(self, updates: list[Update]) -> list[Update]:
        """Return the updates after the earlier reader's position or, if the stream lacks that, a restart."""
        positions = [update.position for update in updates]
        after, self.after = self.after, None
        if after in positions:
            return updates[positions.index(after) + 1 :]
        return [Update(self._last_entry, self.decision, True, self._assembly.text)]
