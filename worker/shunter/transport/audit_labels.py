"""People's labels for the audit sample, and the figures that follow from them, in Redis. No request's text is here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Literal

from redis import Redis

from shunter.messages import from_json, to_json
from shunter.transport.audit_sample import FORMAT, SampledDecision
from shunter.transport.keys import Keys

# A bundle's labels are deleted this long after the last of them was given.
_KEEP_SECONDS = 365 * 24 * 3600

AuditStatus = Literal["unmeasured", "undecided", "certified", "over_budget"]


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditRecord:
    """A sampled decision without its text, and its `label`: the scenes that own the request, or none of them.

    A `waiting` record was handed out and has no answer yet. `unit` is equal for the turns of one conversation.
    `scene_budgets` has the `max_error` of each of its `scenes` that has one.
    """

    id: str
    bundle: str
    time: float
    max_error: float
    unit: str
    scenes: tuple[str, ...]
    layer: str
    score: float | None
    state: Literal["waiting", "skipped", "labelled"] = "waiting"
    label: tuple[str, ...] = ()
    scene_budgets: dict[str, float] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, decision: SampledDecision) -> "AuditRecord":
        """Return the waiting record of a sampled decision."""
        shared = {name: getattr(decision, name) for name in ("id", "bundle", "time", "max_error", "scenes", "layer")}
        unit = sha256(decision.conversation.encode()).hexdigest()[:16] if decision.conversation else decision.id
        return cls(**shared, unit=unit, score=decision.score)

    @property
    def wrong(self) -> bool:
        """Whether the request went to a scene that its label does not name."""
        return not set(self.scenes) <= set(self.label)


@dataclass(frozen=True, slots=True)
class Proportion:
    """`count` out of `total`, their ratio `rate` (None without any), and its anytime-valid 95% bounds."""

    count: int
    total: int
    rate: float | None
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class SceneAudit:
    """What the labels say about the routes to a scene that has a budget of its own."""

    status: AuditStatus
    max_error: float
    error: Proportion
    least_confidence: float


@dataclass(frozen=True, slots=True, kw_only=True)
class BundleAudit:
    """What the labels say about one bundle.

    `error` is the share of routed requests that went wrong, and `coverage` the share of in-scope requests that were
    routed rightly. If the bundle is over its budget, `least_confidence` is the confidence from which its routes kept
    it. `scene_budgets` judges each scene that has a budget of its own.
    """

    bundle: str
    status: AuditStatus
    max_error: float
    labelled: int
    skipped: int
    error: Proportion
    coverage: Proportion
    least_confidence: float = 0.0
    scene_budgets: dict[str, SceneAudit] = field(default_factory=dict, hash=False)

    @property
    def scenes_over_budget(self) -> dict[str, SceneAudit]:
        return {name: scene for name, scene in self.scene_budgets.items() if scene.status == "over_budget"}


class AuditLabels:
    """Each bundle's records, with a summary that workers can read in one call."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._prefix = keys.catalog_key("audit", FORMAT)
        self._bundles = f"{self._prefix}:bundles"

    def save(
        self, bundle: str, records: Sequence[AuditRecord], summarise: Callable[[list[AuditRecord]], BundleAudit]
    ) -> None:
        """Store records of one bundle, and in the same transaction the summary of all its records."""
        key = self._key("labels", bundle)

        def update(transaction: Any) -> None:
            merged = {record.id: record for record in (*_parse(transaction.hvals(key)), *records)}
            summary = summarise(list(merged.values()))
            transaction.multi()
            transaction.hset(key, mapping={record.id: to_json(record) for record in records}).expire(key, _KEEP_SECONDS)
            transaction.set(self._key("summary", bundle), to_json(summary), ex=_KEEP_SECONDS)
            transaction.zadd(self._bundles, {bundle: max(record.time for record in merged.values())})
            transaction.expire(self._bundles, _KEEP_SECONDS)

        self._redis.transaction(update, key)

    def bundles(self) -> list[str]:
        """Return the bundles that have records, the most recently served first."""
        return [bundle.decode() for bundle in self._redis.zrevrange(self._bundles, 0, -1)]

    def records(self, bundle: str) -> list[AuditRecord]:
        return _parse(self._redis.hvals(self._key("labels", bundle)))

    def summary(self, bundle: str) -> BundleAudit | None:
        stored = self._redis.get(self._key("summary", bundle))
        return from_json(BundleAudit, stored, "audit summary") if stored else None

    def _key(self, kind: str, bundle: str) -> str:
        return f"{self._prefix}:{kind}:{bundle}"


def _parse(stored: Sequence[bytes]) -> list[AuditRecord]:
    return [from_json(AuditRecord, record, "audit record") for record in stored]
