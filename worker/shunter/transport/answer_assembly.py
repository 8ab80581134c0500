"""Assembles a request's answer from the entries of its stream, so that two attempts are never joined.

Workers add entries with these fields, in the script that delivers the request, reroutes it or advances its plan.

    v               on the first entry: the format
    decision        the request's latest decision, as JSON
    parts           a JSON list of `Part`: whose replies make up the answer now
    error, detail   why no answer will come

Agents add entries with these. All but the first are optional.

    delivery_id     the message that they are answering
    attempt         tells two runs of one message apart, as when an agent died holding it
    text, at        a piece of the reply, and how many characters come before it
    status, detail  `done`, or `failed` and why
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shunter.errors import AnswerFailed
from shunter.messages import Decision, from_json
from shunter.text import printable

# About 250,000 tokens, which is more than a model writes in one reply.
MAX_REPLY_CHARACTERS = 1_000_000
MAX_DETAIL = 500
TOO_LONG = f"a reply may have at most {MAX_REPLY_CHARACTERS:,} characters"
_BETWEEN_PARTS = "\n\n"


@dataclass(frozen=True, slots=True)
class Part:
    """One reply in an answer: that to the whole request, or to a step of its plan.

    Attributes:
        deliveries: The ids of the messages whose reply may be used, newest first.
        state: `open` if the agent's own status ends the part. `supervised` if only the supervisor does, since it may
            retry the step. `done` once it has.
    """

    deliveries: tuple[str, ...]
    state: Literal["open", "supervised", "done"] = "open"


@dataclass(slots=True, eq=False)
class _Draft:
    """What one attempt at one message has written. `damage` says why its text is not whole."""

    pieces: list[str] = field(default_factory=list)
    length: int = 0
    status: str | None = None
    detail: str | None = None
    damage: str | None = None

    def add(self, entry: Mapping[str, str]) -> None:
        if self.status:
            return
        at = entry.get("at", "")
        start = int(at) if at.isdecimal() and len(at) < 10 else self.length
        # A writer repeats what it is not sure that Redis has stored.
        text = entry.get("text", "")[max(self.length - start, 0) :]
        if start > self.length:
            self.damage = self.damage or "Redis lost some of the reply"
        elif self.length + len(text) > MAX_REPLY_CHARACTERS:
            self.damage = TOO_LONG
        if text and not self.damage:
            self.pieces.append(text)
            self.length += len(text)
        if entry.get("status") in ("done", "failed"):
            self.status = entry["status"]
            self.detail = entry.get("detail")


class AnswerAssembly:
    """The state of an answer after the entries so far.

    Attributes:
        decision: The request's latest decision, or None before the first entry.
    """

    def __init__(self) -> None:
        self.decision: Decision | None = None
        self._parts: tuple[Part, ...] = ()
        self._drafts: dict[str, dict[str, _Draft]] = {}
        self._error: AnswerFailed | None = None
        # The drafts that the reader has been given, each with the number of its pieces that it has.
        self._shown: list[tuple[_Draft, int]] = []

    def add(self, entry: Mapping[str, str]) -> tuple[bool, str]:
        """Apply an entry. Return whether the reader must discard its text, and the text that it must then add."""
        if "delivery_id" in entry and not self._is_for_another_catalog(entry):
            attempts = self._drafts.setdefault(entry["delivery_id"], {})
            attempts.setdefault(entry.get("attempt", ""), _Draft()).add(entry)
        if "decision" in entry:
            self.decision = from_json(Decision, entry["decision"], "decision")
        if "parts" in entry:
            self._parts = from_json(tuple[Part, ...], entry["parts"], "parts")
            self._error = None
        if "error" in entry:
            self._error = AnswerFailed(entry["error"], entry.get("detail"))
        return self._show([draft for _, draft in self._reached() if draft.pieces])

    def _is_for_another_catalog(self, entry: Mapping[str, str]) -> bool:
        """Return whether an entry is a late reply to another catalogue's request, which had the id before."""
        if self.decision is None or "catalog" not in entry:
            return False
        return entry["catalog"] != (self.decision.catalog_name or "")

    @property
    def text(self) -> str:
        """The answer so far."""
        return _BETWEEN_PARTS.join("".join(draft.pieces) for draft, _ in self._shown)

    @property
    def is_whole(self) -> bool:
        """Whether every part has ended well."""
        return bool(self._parts) and not self._error and all(_is_done(*pair) for pair in self._reached())

    @property
    def failure(self) -> AnswerFailed | None:
        """Why no answer will come, or None if one has or still may."""
        if self._error or not self._parts:
            return self._error
        part, draft = self._reached()[-1]
        if part.state == "open" and draft.status == "failed":
            return AnswerFailed("the agent failed", printable(draft.detail or "", MAX_DETAIL))
        if draft.damage and (draft.status == "done" or part.state == "done"):
            return AnswerFailed(draft.damage)
        return None

    def _reached(self) -> list[tuple[Part, _Draft]]:
        """Return the parts with their drafts, up to and including the first that is not done."""
        reached = []
        for part in self._parts:
            reached.append((part, self._draft_of(part)))
            if not _is_done(*reached[-1]):
                break
        return reached

    def _draft_of(self, part: Part) -> _Draft:
        """Return an attempt that has finished or, without one, the latest attempt at the newest message."""
        attempts = [list(self._drafts.get(delivery, {}).values()) for delivery in part.deliveries]
        for drafts in attempts:
            for draft in drafts:
                if draft.status == "done" and not draft.damage:
                    return draft
        return attempts[0][-1] if attempts and attempts[0] else _Draft()

    def _show(self, drafts: list[_Draft]) -> tuple[bool, str]:
        """Record that the reader has these drafts whole, and return what `add` does."""
        shown = self._shown
        same_drafts = [draft for draft, _ in shown] == drafts[: len(shown)]
        restarts = not same_drafts or any(len(draft.pieces) != count for draft, count in shown[:-1])
        self._shown = [(draft, len(draft.pieces)) for draft in drafts]
        if restarts or not shown:
            return restarts, self.text
        last, count = shown[-1]
        additions = [last.pieces[count:], *(draft.pieces for draft in drafts[len(shown) :])]
        return False, _BETWEEN_PARTS.join(map("".join, additions))


def _is_done(part: Part, draft: _Draft) -> bool:
    if draft.damage:
        return False
    return part.state == "done" or (part.state == "open" and draft.status == "done")
