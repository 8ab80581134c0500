"""The inbox of labels in Redis: a bounded, expiring sample of unsure requests, and users' corrections."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import Redis, RedisError

from shunter.catalog.model import Catalog
from shunter.errors import BacklogFull, InvalidMessage
from shunter.labels.label import Label
from shunter.labels.provenance import CLARIFIED, CORRECTION, FALLBACK, LLM
from shunter.messages import Decision, from_json, to_json
from shunter.origin import Origin, origin_of
from shunter.settings import Settings
from shunter.text import is_blank
from shunter.transport.connection import load_script
from shunter.transport.history_record import masked_text
from shunter.transport.keys import Keys
from shunter.transport.published_redactor import published_redactor

FORMAT = "1"
# A longer text makes a poor example, and the limit holds a full default sample to about 20 MB.
MAX_TEXT = 2000
# Corrections are people's work, so they never expire or push each other out. Past this many, more are refused.
MAX_CORRECTIONS = 100_000
# The ids of deleted labels are kept for longer than any `learn` takes.
_DELETED_SECONDS = 24 * 3600
# Reasons for falling back that no label would change.
_CERTAIN_FALLBACKS = ("over_budget", "auto_reply", "bounce", "held")
# Reasons for falling back although the LLM may have picked a scene. Such a pick can still be likely enough to teach.
_DOUBTS = ("low_confidence", "ambiguous")


@dataclass(frozen=True, slots=True)
class CorrectionEntry:
    """A correction that is ready to be added to its `stream`, as the field `note`."""

    stream: str
    note: str


class TrafficSample:
    """Writes and reads the sample and the corrections in Redis."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._add = load_script(redis, "sample_add")
        self._settings = settings
        self._keys = Keys(settings.prefix, settings.catalog_name)
        self._traffic = self._keys.catalog_key("sample", FORMAT, "traffic")
        self._corrections = self._keys.catalog_key("sample", FORMAT, "corrections")
        self._deleted = self._keys.catalog_key("sample", FORMAT, "deleted")

    def record(self, decisions: Iterable[Decision], catalog: Catalog | None = None) -> None:
        """Add the decisions of `catalog` that fell back, or that the LLM or a user made. Errors from Redis pass."""
        size = self._settings.sample_size
        ttl = self._settings.sample_ttl
        now = time.time()
        unsure = [decision for decision in decisions if size and _is_unsure(decision)]
        if not unsure:
            return
        notes = [to_json(_sampled(decision, now, ttl, catalog or Catalog())) for decision in unsure]
        with suppress(RedisError):
            self._add([self._traffic], [size, ttl, max(int((now - ttl) * 1000), 0), *notes])

    def correct(self, text: str, scene: str | None, origin: Origin = ()) -> None:
        """Record the right scene for `text`. None means that it is out of scope. The text is stored masked."""
        if not isinstance(text, str) or not isinstance(scene, str | None):
            raise InvalidMessage("a correction needs a text, and the name of a scene or None")
        entry = self.prepare_correction(Label(text=text, scene=scene, source=CORRECTION, origin=origin))
        self._redis.xadd(entry.stream, {"note": entry.note})

    def prepare_correction(self, label: Label) -> CorrectionEntry:
        """Return what is stored of a correction. Raises InvalidMessage or BacklogFull."""
        if is_blank(label.full_text) or len(label.text) > MAX_TEXT:
            raise InvalidMessage(f"a correction needs a text of 1 to {MAX_TEXT:,} characters; give the part that asks")
        if label.scene is not None and (is_blank(label.scene) or len(label.scene) > MAX_TEXT):
            raise InvalidMessage("a correction needs the name of a scene, or None for a request that is out of scope")
        if self._redis.xlen(self._corrections) >= MAX_CORRECTIONS:
            raise BacklogFull(f"{MAX_CORRECTIONS:,} corrections are waiting; run `shunter learn` to take them in")
        masked = label.masked(published_redactor(self._redis, self._keys))
        stored = masked.model_copy(update={"time": time.time()})
        return CorrectionEntry(self._corrections, to_json(stored).decode())

    def read(self) -> list[Label]:
        """Return the sampled requests and then the corrections, each oldest first. Nothing is removed."""
        return [label for stream in (self._traffic, self._corrections) for _, label in self._entries(stream)]

    def forget(self, labels: Iterable[Label]) -> None:
        """Delete these labels from the sample and the corrections."""
        ids = {label.id for label in labels}
        for stream in (self._traffic, self._corrections):
            entries = {entry: label.id for entry, label in self._entries(stream) if label.id in ids}
            if entries:
                now = time.time()
                write = self._redis.pipeline()
                write.xdel(stream, *entries)
                write.zadd(self._deleted, dict.fromkeys(entries.values(), now))
                write.zremrangebyscore(self._deleted, 0, now - _DELETED_SECONDS)
                write.expire(self._deleted, _DELETED_SECONDS)
                write.execute()

    def any_deleted(self, labels: Iterable[Label]) -> bool:
        """Return whether `forget` has lately deleted one of the labels. Those that only aged out do not count."""
        ids = [label.id for label in labels]
        scores: Any = self._redis.zmscore(self._deleted, ids) if ids else []
        return any(scores)

    def _entries(self, stream: str) -> list[tuple[bytes, Label]]:
        entries: Any = self._redis.xrange(stream)
        return [(entry, from_json(Label, fields[b"note"], stream)) for entry, fields in entries]


def _is_unsure(decision: Decision) -> bool:
    """Return whether to sample a decision. Of a mail, only the text that was routed is kept."""
    unsure = decision.layer in ("llm", "clarified", "fallback") and decision.reason not in _CERTAIN_FALLBACKS
    return unsure and len(decision.read or decision.text) <= MAX_TEXT


def _sampled(decision: Decision, now: float, ttl: float, catalog: Catalog) -> Label:
    scene = decision.llm.scene if decision.llm and decision.reason in _DOUBTS else decision.scene
    holds_for_all = not _was_narrowed(decision, catalog)
    return Label(
        text=masked_text(decision, catalog.redactor),
        scene=scene if holds_for_all else None,
        source=_source_of(decision, scene) if holds_for_all else FALLBACK,
        llm=decision.llm if holds_for_all else None,
        origin=origin_of(decision.id, decision.conversation, decision.meta),
        time=now,
        expires=now + ttl,
    )


def _source_of(decision: Decision, scene: str | None) -> str:
    if decision.layer == "clarified":
        return CLARIFIED
    if scene is not None or decision.reason == "llm_none":
        return LLM
    return FALLBACK


def _was_narrowed(decision: Decision, catalog: Catalog) -> bool:
    """Return whether the request's `meta` may have kept the right scene from the LLM.

    Its answer then holds for this sender alone. That goes for "none" whenever a scene was ruled out, and for a pick
    when the scene that ranked first was.
    """
    ruled_out = [scene for scene in catalog.scenes if scene.is_conditional and not scene.holds(decision.meta)]
    if decision.scene is None:
        return bool(ruled_out or decision.rule)
    return any(scene.condition_text() in (decision.rule or "") for scene in ruled_out)
