"""Gauges that are read when Prometheus asks."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import get_args

from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector
from redis import Redis, RedisError

from shunter.layers.fuzzy.layer import FuzzyLayer
from shunter.layers.fuzzy.shift import TrafficShift
from shunter.router import Router
from shunter.serving import gauge_definitions as defined
from shunter.serving import metrics
from shunter.serving.bundle_watcher import BundleWatcher
from shunter.transport.agent_queues import outside_queues, queue_depths
from shunter.transport.audit_labels import BundleAudit
from shunter.transport.failed_messages import failed_counts
from shunter.transport.fleet import Fleet, outdated_workers
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.learning_record import LearningStatus, LearningStore, RoundOutcome
from shunter.transport.outbox import Outbox, OutboxBacklog
from shunter.transport.server_stats import read_queue_stats

# With fewer recent decisions, their fallback rate is mostly noise.
_DRIFT_SAMPLE = 100


class Gauges(Collector):
    """Reports the worker's readiness, each catalogue's bundle and gate, and the lengths of the queues."""

    def __init__(
        self, redis: Redis, keys: Keys, watchers: Callable[[], Iterable[BundleWatcher]], ready: Callable[[], bool]
    ) -> None:
        self._redis, self._keys, self._watchers, self._ready = redis, keys, watchers, ready

    def describe(self) -> list[Gauge]:
        return []

    def collect(self) -> Iterator[Gauge]:
        yield defined.READY.of(self._ready())
        watchers = list(self._watchers())
        yield from _by_catalog(watchers, _catalog_gauges)
        with suppress(RedisError):  # If Redis is down, the gauges above are still served.
            stats = read_queue_stats(self._redis, self._keys)
            yield defined.BACKLOG.of(stats.backlog)
            yield defined.BACKLOG_AGE.of(stats.backlog_age)
            yield defined.DEAD_LETTERS.of(stats.dead_letters)
            yield defined.PLANS_RUNNING.of(stats.running_plans)
            yield from _history_gauges(History(self._redis, self._keys))
            yield _outdated_gauge(Fleet(self._redis, self._keys))
            yield from _by_catalog(watchers, self._learning)
            queues = {name: queue for watcher in watchers for name, queue in watcher.queues.items()}
            depths = queue_depths(self._redis, queues)
            yield defined.QUEUE_DEPTH.of_each(depths)
            failed = failed_counts(self._redis, queues)
            yield defined.FAILED_MESSAGES.of_each(failed)
            if catalogs := [watcher.router.catalog for watcher in watchers if watcher.router]:
                outside = sorted({name for catalog in catalogs for name in outside_queues(catalog)})
                yield from _outbox_gauges(Outbox(self._redis, self._keys).backlogs(outside))

    def _learning(self, watcher: BundleWatcher) -> Iterator[Gauge]:
        status = LearningStore(self._redis, Keys(self._keys.prefix, watcher.name)).status()
        if status:
            yield from _learning_gauges(status)


def _by_catalog(
    watchers: Iterable[BundleWatcher], gauges_of: Callable[[BundleWatcher], Iterable[Gauge]]
) -> Iterable[Gauge]:
    """Return the gauges that each catalogue has. The series of a named one have the label `catalog`."""
    merged: dict[str, Gauge] = {}
    for watcher in watchers:
        for gauge in gauges_of(watcher):
            label = {"catalog": watcher.name} if watcher.name else {}
            family = merged.setdefault(gauge.name, Gauge(gauge.name, gauge.documentation))
            family.samples += [sample._replace(labels=sample.labels | label) for sample in gauge.samples]
    return merged.values()


def _catalog_gauges(watcher: BundleWatcher) -> Iterator[Gauge]:
    if router := watcher.router:
        status = watcher.gate.gate_status(router)
        yield from _router_gauges(router, status, metrics.recent_fallbacks[watcher.name].copy())
        yield _answered_gauge(router)
        yield from _audit_gauges(watcher.gate.audit(router))
        yield from _shift_gauges(watcher.gate.shift.shift(router))
        is_foreign = watcher.gate.shift.is_foreign(router)
        yield defined.UNREADABLE.of(is_foreign)


def _learning_gauges(status: LearningStatus) -> Iterator[Gauge]:
    outcomes = {outcome: status.outcomes.get(outcome, 0) for outcome in get_args(RoundOutcome)}
    yield defined.LEARNING_ROUNDS.of_each(outcomes)
    last = status.rounds[-1]
    yield defined.LEARNING_AGE.of(time.time() - last.time)
    learned = {"labels": last.labels, "verdicts": last.verdicts}
    yield defined.LEARNING_ROWS.of_each(learned)
    if last.llm_share is not None:
        yield defined.LLM_SHARE.of(last.llm_share)


def _history_gauges(history: History) -> Iterator[Gauge]:
    _, size = history.size()
    yield defined.HISTORY_BYTES.of(size)
    oldest = history.oldest_time()
    yield defined.HISTORY_SECONDS.of(time.time() - oldest if oldest else 0)


def _outdated_gauge(fleet: Fleet) -> Gauge:
    workers = fleet.workers()
    outdated = outdated_workers(workers)
    values = {worker.name: worker.name in outdated for worker in workers}
    return defined.WORKER_OUTDATED.of_each(values)


def _outbox_gauges(backlogs: Mapping[str, OutboxBacklog]) -> Iterator[Gauge]:
    waiting = {queue: backlog.waiting for queue, backlog in backlogs.items()}
    yield defined.OUTBOX_WAITING.of_each(waiting)
    ages = {queue: backlog.age for queue, backlog in backlogs.items()}
    yield defined.OUTBOX_AGE.of_each(ages)


def _router_gauges(router: Router, gate_status: str, recent: Sequence[bool]) -> Iterator[Gauge]:
    gate = router.gate
    yield defined.BUNDLE.of_each({router.version: 1})
    statuses = {status: int(status == gate_status) for status in ("fixed", "estimated", "certified")}
    yield defined.GATE_STATUS.of_each(statuses)
    yield defined.MAX_ERROR.of(gate.max_error)
    causes = {
        "few_examples": gate.strict == "few_examples",
        "unlike_traffic": gate.strict == "unlike_traffic",
        "over_budget": gate.least_confidence > 0 or gate.least_by_scene != router.published_gate.least_by_scene,
        "llm_guesses": gate.fusion.is_ignored,
    }
    yield defined.TIGHTENED.of_each(causes)
    if gate.fallback_rate is not None:
        yield defined.EXPECTED_FALLBACKS.of(gate.fallback_rate)
        if len(recent) >= _DRIFT_SAMPLE:
            drift = sum(recent) / len(recent) - gate.fallback_rate
            yield defined.DRIFT.of(drift)


def _answered_gauge(router: Router) -> Gauge:
    answered = next(layer.matcher.answered for layer in router.layers if isinstance(layer, FuzzyLayer)).copy()
    shares = {by: answered[by] / max(answered.total(), 1) for by in ("quick", "student", "encoder")}
    return defined.FUZZY_SHARE.of_each(shares)


def _shift_gauges(shift: TrafficShift | None) -> Iterator[Gauge]:
    yield defined.SHIFT.of(shift.auc if shift else math.nan)
    unlike = bool(shift and shift.unlike)
    yield defined.UNLIKE.of(unlike)


def _audit_gauges(audit: BundleAudit | None) -> Iterator[Gauge]:
    yield defined.AUDIT_LABELS.of(audit.labelled if audit else 0)
    if audit is None:
        return
    for gauge, share in ((defined.LIVE_ERROR, audit.error), (defined.LIVE_COVERAGE, audit.coverage)):
        if share.rate is not None:
            yield gauge.of_each({"estimate": share.rate, "lower": share.low, "upper": share.high})
