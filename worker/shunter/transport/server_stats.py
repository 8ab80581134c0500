"""How full the streams and queues are, and whether the server can keep the delivery promise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from redis import Redis, ResponseError

from shunter.catalog.section import Destination
from shunter.errors import ShunterError
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import oldest_entry


@dataclass(frozen=True, slots=True)
class QueueStats:
    backlog: int
    backlog_age: float
    dead_letters: int
    running_plans: int


def read_queue_stats(redis: Redis, keys: Keys) -> QueueStats:
    """Ended entries are deleted, so the backlog is the stream's length. The group's `lag` is unreliable."""
    oldest = oldest_entry(redis, keys.requests)
    asked: Any = redis.pipeline(transaction=False)
    asked.time().xlen(keys.requests).xlen(keys.dead).zcard(keys.due_plans)
    (seconds, micros), backlog, dead, plans = asked.execute()
    age = seconds + micros / 1e6 - oldest.created if oldest else 0.0
    return QueueStats(backlog, max(age, 0.0), dead, plans)


def queue_depths(redis: Redis, destinations: Iterable[Destination]) -> dict[str, int]:
    """A queue of the wrong type is left out."""
    forms = {destination.queue: destination.deliver for destination in destinations}
    asked = redis.pipeline(transaction=False)
    for queue, form in forms.items():
        (asked.xlen if form == "stream" else asked.llen)(queue)
    depths = zip(forms, asked.execute(raise_on_error=False), strict=True)
    return {queue: depth for queue, depth in depths if isinstance(depth, int)}


def require_supported(redis: Redis) -> None:
    info: Any = redis.info()
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise ShunterError(f"Redis {info['redis_version']} is too old; Shunter needs 7.0 or later")
    if info.get("cluster_enabled"):
        raise ShunterError("Redis Cluster is not supported; use one server, or a master with Sentinel")


def server_warnings(redis: Redis) -> list[str]:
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
