"""A uniform random sample of all decisions, kept in Redis for people to label.

Each decision draws a random rank. For each bundle and day, Redis keeps the decisions with the lowest ranks in a sorted
set. Ranks do not depend on the request or the worker, so the decisions below any rank are a uniform sample, across
workers and days too.
"""

import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis import Redis, RedisError

from shunter.catalog.model import Row
from shunter.catalog.redaction import Redactor
from shunter.layers.context.conversation import Turn
from shunter.layers.split.greetings import may_follow_up
from shunter.messages import Decision, LlmAnswer, Step, from_json, to_json
from shunter.origin import Origin, joined, origin_of
from shunter.reading.message import plain_text
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys

FORMAT = "1"
# A longer text keeps its start and its end. Leaving it out would bias the sample.
MAX_TEXT = 4000
# The newest sets to keep. This bounds the memory however often a bundle is published.
MAX_SETS = 16
_DAY = 24 * 3600


@dataclass(frozen=True, slots=True, kw_only=True)
class SampledDecision:
    """A request and where the bundle `bundle` sent it, at the Unix time `time`.

    `scenes` is empty for a fallback, and has several for a request that was split. `score` is the confidence that the
    gate compared with its cut-off, if it did. `earlier` holds the conversation's previous messages, oldest first, each
    with its speaker: `user` or `agent`. `origin` is the request's, and `earlier_origin` that of those messages.
    `llm` is what the LLM answered, if it was asked. `favourite` is the best-ranked scene, with its share.
    """

    id: str
    request_id: str
    bundle: str
    time: float
    max_error: float
    text: str
    subject: str | None = None
    conversation: str | None = None
    earlier: tuple[tuple[str, str], ...] = ()
    scenes: tuple[str, ...]
    layer: str
    score: float | None = None
    origin: Origin = ()
    earlier_origin: Origin = ()
    llm: LlmAnswer | None = None
    favourite: str | None = None
    favourite_share: float = 0.0

    @property
    def follows_up(self) -> bool:
        """Whether the request may mean nothing without the turns before it."""
        return may_follow_up(said for speaker, said in self.earlier if speaker == "user")

    def row(self) -> Row:
        """Return the request as a row without a label."""
        shared = {name: getattr(self, name) for name in ("text", "subject", "conversation", "origin", "llm")}
        return Row(scene=None, **shared)


class AuditSample:
    """Writes and reads the sample of one catalogue."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis: Any = redis
        self._add = load_script(redis, "audit_add")
        self._size = min(settings.audit_size, settings.sample_size)
        self._ttl = settings.sample_ttl
        self._index = Keys(settings.prefix, settings.catalog_name).catalog_key("audit", FORMAT, "sample")
        # The set that was last written, and the rank below which a decision can still enter it.
        self._limit = ("", 1.0)

    def record(
        self,
        decisions: Sequence[Decision],
        max_error: float,
        histories: Sequence[Sequence[Turn]] = (),
        redact: Redactor | None = None,
    ) -> None:
        """Offer one bundle's decisions to the sample. Errors from Redis are ignored, as they only thin the sample.

        `histories` has, for each decision, the turns of its conversation before it. `redact` masks the texts.
        Once the day's set is full, most decisions cost one random number and no call to Redis.
        """
        if not self._size or not decisions:
            return
        now = time.time()
        name = f"{decisions[0].catalog}:{int(now // _DAY)}"
        last_name, limit = self._limit
        drawn: list[float | bytes] = []
        for decision, history in zip(decisions, histories or [()] * len(decisions), strict=True):
            rank = random.random()
            if rank < limit or name != last_name:
                drawn += [rank, to_json(_sampled(decision, history, now, max_error, redact or Redactor()))]
        if drawn:
            with suppress(RedisError):
                limit = self._add([self._index, self._key(name)], [name, now, self._size, self._ttl, MAX_SETS, *drawn])
                self._limit = (name, float(limit))

    def read(self, bundle: str | None = None) -> list[SampledDecision]:
        """Return a uniform sample of the decisions of one bundle, or of all, in random order.

        Every prefix of the list is a uniform sample too, and the order stays the same from call to call.
        """
        sets = list(self._sets(bundle))
        limit = min((rate for rate, _ in sets), default=1)
        ranked = [(rank, decision) for _, members in sets for decision, rank in members if rank <= limit]
        return [decision for _, decision in sorted(ranked, key=lambda pair: pair[0])]

    def openings(self) -> list[Row]:
        """Return the sampled requests that mean something alone, in random order and without their conversations."""
        rows = (decision.row() for decision in self.read() if not decision.follows_up)
        return [row.model_copy(update={"conversation": None}) for row in rows]

    def bundles(self) -> list[str]:
        """Return the bundles that have sampled decisions, the most recent first."""
        return list(dict.fromkeys(name.partition(":")[0] for name in self._names()))

    def total(self) -> int:
        """Estimate how many decisions were made while the sample was kept."""
        return round(sum(len(members) / rate for rate, members in self._sets(None)))

    def traffic(self) -> dict[str | None, int]:
        """Estimate how many decisions went to each scene while the sample was kept. None is the fallback queue."""
        counts: defaultdict[str | None, float] = defaultdict(float)
        for rate, members in self._sets(None):
            for decision, _ in members:
                for scene in decision.scenes or (None,):
                    counts[scene] += 1 / rate
        return dict(Counter({scene: round(count) for scene, count in counts.items()}).most_common())

    def forget(self, matches: Callable[[SampledDecision], bool]) -> int:
        """Delete the decisions that match, and return their number."""
        removed = 0
        for key in map(self._key, self._names()):
            members = self._redis.zrange(key, 0, -1)
            if unwanted := [member for member in members if matches(from_json(SampledDecision, member, key))]:
                removed += self._redis.zrem(key, *unwanted)
        return removed

    def _sets(self, bundle: str | None) -> Iterator[tuple[float, list[tuple[SampledDecision, float]]]]:
        """Yield each set: the share of its day's decisions that it holds, and its members with their ranks."""
        for name in self._names():
            if bundle in (None, name.partition(":")[0]):
                key = self._key(name)
                members, rate = self._redis.pipeline().zrange(key, 0, -1, withscores=True).get(f"{key}:rate").execute()
                if members:
                    yield float(rate or 1), [(from_json(SampledDecision, one, key), rank) for one, rank in members]

    def _names(self) -> list[str]:
        return [name.decode() for name in self._redis.zrevrange(self._index, 0, -1)]

    def _key(self, name: str) -> str:
        return f"{self._index}:{name}"


def _sampled(
    decision: Decision, history: Sequence[Turn], now: float, max_error: float, redact: Redactor
) -> SampledDecision:
    (text, subject), half = plain_text(decision.text, decision.subject), MAX_TEXT // 2
    text, subject, history = redact(text), subject and redact(subject), [turn.masked(redact) for turn in history]
    steps = decision.plan.steps if decision.plan and decision.layer == "composite" else ()
    favourite = next(iter(decision.candidates), None)
    return SampledDecision(
        id=f"{decision.catalog}-{os.urandom(6).hex()}",
        request_id=decision.id,
        bundle=decision.catalog,
        time=round(now, 3),
        max_error=max_error,
        text=text if len(text) <= MAX_TEXT else f"{text[:half]}\n[…]\n{text[-half:]}",
        subject=subject,
        conversation=decision.conversation,
        earlier=tuple(
            (who, said) for turn in history for who, said in (("user", turn.text), ("agent", turn.reply)) if said
        ),
        scenes=_distinct(part.scene for part in steps or [decision]),
        layer=decision.layer,
        score=_score(decision, steps),
        origin=origin_of(decision.id, decision.conversation, decision.meta),
        earlier_origin=joined(*(turn.origin for turn in history)),
        llm=decision.llm,
        favourite=favourite.scene if favourite else None,
        favourite_share=favourite.confidence if favourite else 0.0,
    )


def _distinct(scenes: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, scenes)))


def _score(decision: Decision, steps: Sequence[Step]) -> float | None:
    """Return the lowest confidence among the routed parts. A fixed gate compares the best candidate's score instead."""
    parts: Sequence[Decision | Step] = steps or [decision]
    scores = [
        part.candidates[0].confidence if part.confidence is None and part.candidates else part.confidence
        for part in parts
        if part.layer in ("fuzzy", "context", "llm")
    ]
    return min((score for score in scores if score is not None), default=None)
