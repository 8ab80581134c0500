"""Reads the lengths of the streams and queues, and checks that Redis is configured not to lose requests."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from redis import Redis, ResponseError

from shunter.catalog.section import Destination
from shunter.deliveries.registry import find_delivery
from shunter.errors import ShunterError
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import oldest_entry


@dataclass(frozen=True, slots=True)
class QueueStats:
    """The numbers of waiting requests, dead letters and running plans. `backlog_age` is in seconds."""

    backlog: int
    backlog_age: float
    dead_letters: int
    running_plans: int


def read_queue_stats(redis: Redis, keys: Keys) -> QueueStats:
    """Return the current counts. The backlog is the stream's length, because finished entries are deleted."""
    oldest = oldest_entry(redis, keys.requests)
    pipeline: Any = redis.pipeline(transaction=False)
    pipeline.time().xlen(keys.requests).xlen(keys.dead).zcard(keys.due_plans)
    (seconds, micros), backlog, dead, plans = pipeline.execute()
    age = seconds + micros / 1e6 - oldest.created if oldest else 0.0
    return QueueStats(backlog, max(age, 0.0), dead, plans)


def queue_depths(redis: Redis, destinations: Iterable[Destination]) -> dict[str, int]:
    """Return the number of messages on each destination's queue. A key of the wrong Redis type is left out."""
    queues = {each.queue: find_delivery(each.deliver).queue(each) for each in destinations}
    pipeline: Any = redis.pipeline(transaction=False)
    for queue in queues.values():
        pipeline.execute_command(queue.length_command, queue.key)
    depths = zip(queues, pipeline.execute(raise_on_error=False), strict=True)
    return {queue: depth for queue, depth in depths if isinstance(depth, int)}


def require_supported(redis: Redis) -> None:
    """Raise ShunterError if the server is older than Redis 7 or is a cluster."""
    info: Any = redis.info()
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise ShunterError(f"Redis {info['redis_version']} is too old; Shunter needs 7.0 or later")
    if info.get("cluster_enabled"):
        raise ShunterError("Redis Cluster is not supported; use one server, or a master with Sentinel")


def server_warnings(redis: Redis) -> list[str]:
    """Return a warning for each setting of the server under which it can lose requests."""
    info: Any = redis.info()
    warnings = []
    if not info.get("aof_enabled"):
        warnings.append("Redis has no append-only persistence, so a restart loses requests; set `appendonly yes`")
    elif _setting(redis, "appendfsync") not in ("always", None):
        warnings.append("Redis does not sync every write, so a crash can lose requests; set `appendfsync always`")
    if info.get("maxmemory_policy", "noeviction") != "noeviction":
        warnings.append("Redis may evict requests when it is full; set `maxmemory-policy noeviction`")
    return warnings


def _setting(redis: Redis, name: str) -> str | None:
    try:
        found: Any = redis.config_get(name)
    except ResponseError:  # Hosted servers and narrow ACLs refuse CONFIG.
        return None
    return str(found[name])
