"""The state of a whole deployment, as `shunter status` shows it."""

from dataclasses import asdict, dataclass, replace

from redis import Redis

from shunter.deliveries.protocol import RedisQueue
from shunter.errors import ShunterError
from shunter.transport.agent_queues import outside_queues, queue_depths, redis_queues, shared_queue_warnings
from shunter.transport.audit_labels import AuditLabels, BundleAudit
from shunter.transport.bundle_registry import BundleRegistry, catalog_names
from shunter.transport.failed_messages import failed_counts, failed_key
from shunter.transport.fleet import CatalogState, Fleet, Heartbeat, outdated_workers
from shunter.transport.keys import Keys
from shunter.transport.learning_record import LearningStatus, LearningStore
from shunter.transport.outbox import Outbox, OutboxBacklog
from shunter.transport.plan_store import awaiting_approval
from shunter.transport.server_stats import Memory, QueueStats, key_sizes, read_memory, read_queue_stats, server_warnings
from shunter.transport.tightening_store import GateChange, TighteningStore

# Warn when Redis has used this share of `maxmemory`. From the second share on, it may be refusing writes.
_NEARLY_FULL, _FULL = 0.8, 0.97


@dataclass(frozen=True)
class CatalogStatus:
    """What `shunter status` shows of one catalogue.

    Attributes:
        bundle: The version of its published bundle.
        workers: The number of workers that serve that bundle.
        fallback_rate: The share of each running worker's last thousand decisions that fell back.
        audit: What the audit says about the bundle, if any of its decisions were labelled.
        tightened: How and why workers have tightened its gate, if they have.
        gate_changes: The latest times that they tightened or loosened it, newest first.
        learning: The rounds of `shunter learn --follow`, if it has run lately.
    """

    bundle: str | None
    workers: int
    fallback_rate: float | None
    audit: BundleAudit | None
    tightened: str | None
    gate_changes: list[GateChange]
    learning: LearningStatus | None


@dataclass(frozen=True)
class DeploymentStatus:
    """What `shunter status` shows. `bundle`, `fallback_rate` and `audit` are those of the unnamed catalogue.

    Attributes:
        bundle: The version of the published bundle.
        levels: The numbers of waiting requests, dead letters and running plans.
        fallback_rate: The share of each running worker's last thousand decisions that fell back.
        audit: What the audit says about the published bundle, if any of its decisions were labelled.
        tightened: How and why workers have tightened its gate, if they have.
        gate_changes: The latest times that they tightened or loosened it, newest first.
        learning: The rounds of `shunter learn --follow`, if it has run lately.
        catalogs: The catalogues that have a name.
        workers: The running workers.
        queues: The number of messages on each agent's queue that has any, longest first.
        outbox: What waits to be sent to each agent outside Redis, where anything does.
        failed: The number of messages on each `QUEUE:failed` that has any.
        awaiting_approval: The number of plans that wait for `shunter approve`.
        memory: How much memory Redis uses, and may use.
        warnings: What needs attention.
    """

    bundle: str | None
    levels: QueueStats
    fallback_rate: float | None
    audit: BundleAudit | None
    tightened: str | None
    gate_changes: list[GateChange]
    learning: LearningStatus | None
    catalogs: dict[str, CatalogStatus]
    workers: list[Heartbeat]
    queues: dict[str, int]
    outbox: dict[str, OutboxBacklog]
    failed: dict[str, int]
    awaiting_approval: int
    memory: Memory
    warnings: list[str]


def read_status(redis: Redis, keys: Keys) -> DeploymentStatus:
    """Return the deployment's state. It writes nothing new to Redis, so it works when Redis is full.

    If the keys name a catalogue, it takes the place of the unnamed one, and the others are left out.
    """
    workers = Fleet(redis, keys).workers()
    memory = read_memory(redis)
    warnings = server_warnings(redis)
    catalogs: dict[str | None, CatalogStatus] = {}
    queues: dict[str, RedisQueue] = {}
    outside: list[str] = []
    for name in [keys.catalog] if keys.catalog else [None, *catalog_names(redis, keys)]:
        own = Keys(keys.prefix, name)
        states = {worker.name: worker.state_of(name) for worker in workers}
        catalogs[name] = status = _catalog_status(redis, own, list(states.values()))
        found = _catalog_warnings(status, states)
        try:
            if status.bundle:
                catalog = BundleRegistry(redis, own).catalog(status.bundle)
                queues |= redis_queues(catalog)
                outside += outside_queues(catalog)
        except ShunterError as error:
            found.append(f"cannot list the agents' queues: {error}")
        warnings += [f"catalogue {name}: {warning}" if name else warning for warning in found]
    if not any(status.bundle for status in catalogs.values()):
        warnings.append("no bundle is published; run `shunter publish --catalog DIR`")
    depths = {name: depth for name, depth in queue_depths(redis, queues).items() if depth}
    outbox = {name: backlog for name, backlog in Outbox(redis, keys).backlogs(outside).items() if backlog.waiting}
    warnings += [f"sending to {name} fails: {backlog.error}" for name, backlog in outbox.items() if backlog.error]
    if memory.share >= _NEARLY_FULL:
        warnings.append(_memory_warning(redis, keys, memory, [queue.key for queue in queues.values()], list(outbox)))
    warnings += outdated_workers(workers).values()
    if not any(worker.shadow for worker in workers):
        warnings += shared_queue_warnings(redis, keys, queues)
    if not workers and memory.share >= _FULL:
        warnings.append("workers cannot report while Redis is full, so none is listed")
    elif not workers:
        warnings.append("no worker is running; start one with `shunter worker`")
    return DeploymentStatus(
        bundle=catalogs[keys.catalog].bundle,
        levels=read_queue_stats(redis, keys),
        fallback_rate=catalogs[keys.catalog].fallback_rate,
        audit=catalogs[keys.catalog].audit,
        tightened=catalogs[keys.catalog].tightened,
        gate_changes=catalogs[keys.catalog].gate_changes,
        learning=catalogs[keys.catalog].learning,
        catalogs={name: status for name, status in catalogs.items() if name and not keys.catalog},
        workers=[_serving(worker, keys.catalog) for worker in workers],
        queues=dict(sorted(depths.items(), key=lambda pair: -pair[1])),
        outbox=outbox,
        failed={name: count for name, count in failed_counts(redis, queues).items() if count},
        awaiting_approval=awaiting_approval(redis, keys),
        memory=memory,
        warnings=warnings,
    )


def _serving(worker: Heartbeat, catalog: str | None) -> Heartbeat:
    """Return a worker's heartbeat with a named catalogue in the place of the unnamed one."""
    return replace(worker, **asdict(worker.state_of(catalog))) if catalog else worker


def _catalog_status(redis: Redis, keys: Keys, states: list[CatalogState]) -> CatalogStatus:
    bundle = BundleRegistry(redis, keys).current()
    recent = sum(state.recent for state in states)
    audit = AuditLabels(redis, keys).summary(bundle) if bundle else None
    return CatalogStatus(
        bundle=bundle,
        workers=sum(state.bundle == bundle for state in states),
        fallback_rate=sum(state.fallbacks for state in states) / recent if recent else None,
        audit=audit if audit and audit.labelled else None,
        tightened=next((state.tightened for state in states if state.tightened), None),
        gate_changes=TighteningStore(redis, keys).changes(),
        learning=LearningStore(redis, keys).status(),
    )


def _catalog_warnings(status: CatalogStatus, workers: dict[str, CatalogState]) -> list[str]:
    warnings = [f"{name} refused bundle {w.refused}; its log says why" for name, w in workers.items() if w.refused]
    audit = status.audit
    if audit and audit.status == "over_budget":
        warnings.append(f"the live error is over the budget of {audit.max_error * 100:g}%; see `shunter audit`")
    for name, scene in audit.scenes_over_budget.items() if audit else ():
        warnings.append(f"the scene {name} is over its budget of {scene.max_error * 100:g}%; see `shunter audit`")
    if status.learning and status.learning.rounds[-1].outcome == "failed":
        warnings.append("the last round of `shunter learn --follow` failed; its log says why")
    warnings += [worker.language_warning for worker in workers.values() if worker.language_warning][:1]
    # Once the audit has measured the error and found it within the budget, a guess about it is of no use.
    if not (audit and audit.status == "certified"):
        warnings += [worker.shift_warning for worker in workers.values() if worker.shift_warning][:1]
    return warnings


def _memory_warning(redis: Redis, keys: Keys, memory: Memory, queues: list[str], outside: list[str]) -> str:
    candidates = [*queues, *map(failed_key, queues), keys.requests, keys.dead, keys.shadow]
    sizes = key_sizes(redis, candidates) | {f"the outbox of {name}": Outbox(redis, keys).size(name) for name in outside}
    largest = ", ".join(f"{key} ({_megabytes(sizes[key])})" for key in sorted(sizes, key=lambda key: -sizes[key])[:3])
    state = "is full" if memory.share >= _FULL else "is nearly full"
    return (
        f"Redis {state}: it uses {memory.share:.0%} of its maxmemory of {_megabytes(memory.limit)}. "
        + (f"The largest queues are {largest}. Start their consumers, or raise" if largest else "Raise")
        + " maxmemory; SHUNTER_MAX_QUEUE_DEPTH limits each agent's queue"
    )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
