"""The state of a whole router, as `shunter status` shows it."""

from dataclasses import dataclass

from redis import Redis

from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.fleet import Fleet, Heartbeat
from shunter.transport.keys import Keys
from shunter.transport.server_stats import QueueStats, read_queue_stats, server_warnings


@dataclass(frozen=True)
class DeploymentStatus:
    """What `shunter status` shows. `fallback_rate` covers each running worker's last thousand decisions."""

    bundle: str | None
    levels: QueueStats
    fallback_rate: float | None
    workers: list[Heartbeat]
    warnings: list[str]


def read_status(redis: Redis, keys: Keys) -> DeploymentStatus:
    bundle, workers = BundleRegistry(redis, keys).current(), Fleet(redis, keys).workers()
    recent = sum(worker.recent for worker in workers)
    warnings = server_warnings(redis)
    if bundle is None:
        warnings.append("no bundle is published; run `shunter publish --catalog DIR`")
    if not workers:
        warnings.append("no worker is running; start one with `shunter worker`")
    warnings += [f"{w.name} refused bundle {w.refused}; its log says why" for w in workers if w.refused]
    fallback_rate = sum(worker.fallbacks for worker in workers) / recent if recent else None
    return DeploymentStatus(bundle, read_queue_stats(redis, keys), fallback_rate, workers, warnings)
