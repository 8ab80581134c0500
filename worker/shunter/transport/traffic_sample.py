"""Keeps traffic for `review` and `learn`: a bounded, expiring sample of unsure requests, and users' corrections."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

from redis import Redis, RedisError

from shunter.catalog.model import Row
from shunter.catalog.redaction import Redactor
from shunter.errors import BacklogFull, InvalidMessage
from shunter.messages import Decision, from_json, to_json
from shunter.origin import Origin, origin_of
from shunter.settings import Settings
from shunter.text import is_blank
from shunter.transport.history_record import masked_text
from shunter.transport.keys import Keys
from shunter.transport.published_redactor import published_redactor

FORMAT = "1"
# A longer text makes a poor example, and the limit holds a full default sample to about 20 MB.
MAX_TEXT = 2000
# Corrections are people's work, so they never expire or push each other out. Past this many, more are refused.
MAX_CORRECTIONS = 100_000
# Reasons for falling back that no label would change.
_CERTAIN_FALLBACKS = ("over_budget", "auto_reply", "bounce", "held")


@dataclass(frozen=True, slots=True)
class SampledRequest:
    """A sampled request or a correction. If the LLM or a correction gave no `scene`, it is out of scope."""

    id: str
    text: str
    scene: str | None
    source: Literal["fallback", "llm", "correction"]
    expires: float | None = None
    origin: Origin = ()

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < time.time()


@dataclass(frozen=True, slots=True)
class CorrectionEntry:
    """A correction that is ready to be added to its `stream`, as the field `note`."""

    stream: str
    note: str


class TrafficSample:
    """Writes and reads the sample and the corrections in Redis."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._settings = settings
        self._keys = Keys(settings.prefix, settings.catalog_name)
        self._traffic = self._keys.catalog_key("sample", FORMAT, "traffic")
        self._corrections = self._keys.catalog_key("sample", FORMAT, "corrections")

    def record(self, decisions: Iterable[Decision], redact: Redactor | None = None) -> None:
        """Add the decisions that fell back or that the LLM made. Redis errors are ignored: a gap does no harm."""
        size, ttl, now = self._settings.sample_size, self._settings.sample_ttl, time.time()
        rows = [_sampled(decision, now + ttl, redact) for decision in decisions if size and _is_unsure(decision)]
        if not rows:
            return
        pipeline = self._redis.pipeline(transaction=False)
        for row in rows:
            pipeline.xadd(self._traffic, {"note": to_json(row)}, maxlen=size, approximate=False)
        pipeline.xtrim(self._traffic, minid=max(int((now - ttl) * 1000), 0), approximate=False)
        pipeline.expire(self._traffic, ttl)
        with suppress(RedisError):
            pipeline.execute()

    def correct(self, text: str, scene: str | None, origin: Origin = ()) -> None:
        """Record the right scene for `text`. None means that it is out of scope. The text is stored masked."""
        entry = self.prepare_correction(text, scene, origin)
        self._redis.xadd(entry.stream, {"note": entry.note})

    def prepare_correction(self, text: str, scene: str | None, origin: Origin) -> CorrectionEntry:
        """Return what `correct` would store. Raises InvalidMessage or BacklogFull."""
        if is_blank(text) or len(text) > MAX_TEXT:
            raise InvalidMessage(f"a correction needs a text of 1 to {MAX_TEXT:,} characters; give the part that asks")
        if scene is not None and (is_blank(scene) or len(scene) > MAX_TEXT):
            raise InvalidMessage("a correction needs the name of a scene, or None for a request that is out of scope")
        if self._redis.xlen(self._corrections) >= MAX_CORRECTIONS:
            raise BacklogFull(f"{MAX_CORRECTIONS:,} corrections are waiting; run `shunter learn` to take them in")
        masked = Row(text=text, scene=scene).masked(published_redactor(self._redis, self._keys)).full_text
        row = SampledRequest(uuid4().hex, masked, scene, "correction", origin=origin)
        return CorrectionEntry(self._corrections, to_json(row).decode())

    def read(self) -> list[SampledRequest]:
        """Return the sampled requests and then the corrections, each oldest first. Nothing is removed."""
        return [row for stream in (self._traffic, self._corrections) for _, row in self._entries(stream)]

    def forget(self, rows: Iterable[SampledRequest]) -> None:
        """Delete these rows from the sample and the corrections."""
        ids = {row.id for row in rows}
        for stream in (self._traffic, self._corrections):
            if entries := [entry for entry, row in self._entries(stream) if row.id in ids]:
                self._redis.xdel(stream, *entries)

    def _entries(self, stream: str) -> list[tuple[bytes, SampledRequest]]:
        entries: Any = self._redis.xrange(stream)
        return [(entry, from_json(SampledRequest, fields[b"note"], stream)) for entry, fields in entries]


def _is_unsure(decision: Decision) -> bool:
    """Return whether to sample a decision. Of a mail, only the text that was routed is kept."""
    unsure = decision.layer in ("llm", "fallback") and decision.reason not in _CERTAIN_FALLBACKS
    return unsure and len(_routed_text(decision)) <= MAX_TEXT


def _routed_text(decision: Decision) -> str:
    return decision.read or decision.text


def _sampled(decision: Decision, expires: float, redact: Redactor | None) -> SampledRequest:
    from_llm = decision.layer == "llm" or decision.reason == "llm_none"
    text = masked_text(decision, redact or Redactor())
    origin = origin_of(decision.id, decision.conversation, decision.meta)
    return SampledRequest(uuid4().hex, text, decision.scene, "llm" if from_llm else "fallback", expires, origin)
