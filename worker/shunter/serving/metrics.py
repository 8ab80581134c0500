"""A worker's counters and histograms. Label values come from a fixed set or the catalogue, never from a request."""

import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterable

from prometheus_client import Counter, Histogram, Metric, disable_created_metrics

from shunter.messages import Decision
from shunter.plans.budget import minus
from shunter.plans.state import PlanRun

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    5,
    10,
    30,
    60,
    300,
)


class CatalogCounter(Counter):
    """A counter whose last label is `catalog`. The unnamed catalogue's series are exposed without that label."""

    def of(self, catalog: str | None, *labels: str | None) -> Counter:
        """Return the series of a catalogue that has these values for the other labels."""
        return self.labels(*labels, catalog or "")

    def collect(self) -> Iterable[Metric]:
        families = list(super().collect())
        for sample in (sample for family in families for sample in family.samples):
            if not sample.labels["catalog"]:
                del sample.labels["catalog"]
        return families


DECISIONS = CatalogCounter("shunter_decisions", "Decisions published", ["layer", "scene", "catalog"])
FALLBACKS = CatalogCounter("shunter_fallbacks", "Decisions that went to the fallback queue", ["reason", "catalog"])
QUESTIONS = CatalogCounter(
    "shunter_questions",
    "Questions about two scenes: `asked`, then `answered`, `dismissed` or `expired`",
    ["event", "catalog"],
)
TOPOLOGIES = CatalogCounter("shunter_topologies", "Decisions with a topology", ["topology", "catalog"])
ESCALATIONS = CatalogCounter(
    "shunter_escalations", "Plans moved to a larger topology", ["first_choice", "to", "catalog"]
)
DEAD_LETTERS = Counter("shunter_dead_letters", "Messages that became dead letters", ["cause"])
DUPLICATES = Counter("shunter_duplicates", "Requests dropped because their id was already decided")
RECLAIMED = Counter("shunter_reclaimed", "Entries taken over after their deadline")
REDIS_ERRORS = Counter("shunter_redis_errors", "Turns of a loop that failed on Redis")
BUNDLE_LOADS = CatalogCounter("shunter_bundle_loads", "Bundles `loaded` or `refused`", ["outcome", "catalog"])
PLANS = CatalogCounter("shunter_plans", "Plans that ended", ["status", "catalog"])
STEPS = CatalogCounter("shunter_steps", "Steps released to agents: `first` or `retry`", ["attempt", "catalog"])
RESULTS = Counter("shunter_results", "Agents' reports and feedback, or `ignored` for repeats", ["status"])
OUTBOX_ATTEMPTS = CatalogCounter(
    "shunter_outbox_attempts",
    "Attempts to send outside Redis: `sent`, `retried`, `failed` or `skipped`",
    ["queue", "outcome", "catalog"],
)
OUTBOX_SECONDS = Histogram("shunter_outbox_send_seconds", "Duration of one attempt to send", buckets=_SECONDS)
AGENT_SPEND = CatalogCounter("shunter_agent_spend", "What agents report having used", ["queue", "dimension", "catalog"])
QUEUE_WAIT = Histogram("shunter_queue_wait_seconds", "From XADD until a worker read the request", buckets=_SECONDS)
END_TO_END = Histogram("shunter_end_to_end_seconds", "From XADD until the decision was published", buckets=_SECONDS)
LAYER_SECONDS = Histogram("shunter_layer_seconds", "Time that a batch spent in a layer", ["layer"], buckets=_SECONDS)
BATCH_SIZE = Histogram("shunter_batch_size", "Requests read at once", buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256, 1000))

# Whether each of a catalogue's latest decisions was a fallback. A thousand give the rate to within three points.
recent_fallbacks: defaultdict[str | None, deque[bool]] = defaultdict(lambda: deque(maxlen=1000))
_scene_labels: defaultdict[str | None, set[tuple[str, str]]] = defaultdict(set)

# A series that first appears at 1 shows no increase, so the rare ones that alerts watch start at 0.
for _cause in ("invalid", "undeliverable", "queue_full", "id_conflict", "poison", "plan_failed", "unknown_catalog"):
    DEAD_LETTERS.labels(_cause)
for _status in ("done", "failed", "halted", "cancelled"):
    PLANS.of(None, _status)
BUNDLE_LOADS.of(None, "refused")


def count_decision(decision: Decision, created: float | None) -> None:
    catalog, labels = decision.catalog_name, (decision.layer, decision.scene or "")
    DECISIONS.of(catalog, *labels).inc()
    _scene_labels[catalog].add(labels)
    recent_fallbacks[catalog].append(decision.layer == "fallback")
    if decision.layer == "fallback":
        FALLBACKS.of(catalog, decision.reason).inc()
    elif decision.topology:
        TOPOLOGIES.of(catalog, decision.topology.name).inc()
    if created is not None:
        END_TO_END.observe(max(time.time() - created, 0))


def count_spend(before: PlanRun | None, after: PlanRun) -> None:
    """Count what each step of a plan has used between two of its states."""
    for old, new in zip(before.steps if before else (), after.steps, strict=False):
        more = minus(new.spent, old.spent)
        for dimension in ("iterations", "calls", "tokens", "seconds"):
            if amount := getattr(more, dimension):
                AGENT_SPEND.of(after.decision.catalog_name, old.destination.queue, dimension).inc(amount)


def time_layer(layer: str, seconds: float) -> None:
    LAYER_SECONDS.labels(layer).observe(seconds)


def keep_scenes(catalog: str | None, scenes: Collection[str]) -> None:
    """Drop the series of a catalogue's other scenes, so that new bundles do not make the series grow without limit."""
    for layer, scene in tuple(_scene_labels[catalog]):
        if scene and scene not in scenes:
            _scene_labels[catalog].discard((layer, scene))
            DECISIONS.remove(layer, scene, catalog or "")


def forget_catalog(catalog: str) -> None:
    """Drop the series of a removed catalogue's scenes, and its recent decisions."""
    keep_scenes(catalog, ())
    recent_fallbacks.pop(catalog, None)
