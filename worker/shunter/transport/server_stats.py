"""Reads the backlog and Redis's use of memory, and checks that Redis is configured not to lose requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis import Redis, ResponseError

from shunter.errors import ShunterError
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import oldest_entry

# So many keys are all but certain to lie on more than one shard.
_PROBED_KEYS = 32


@dataclass(frozen=True, slots=True)
class QueueStats:
    """The numbers of waiting requests, dead letters and running plans. `backlog_age` is in seconds."""

    backlog: int
    backlog_age: float
    dead_letters: int
    running_plans: int


@dataclass(frozen=True, slots=True)
class Memory:
    """The bytes that Redis uses, and its `maxmemory`, which is 0 if it has no limit."""

    used: int
    limit: int

    @property
    def share(self) -> float:
        """The share of the limit that is used, or 0 without a limit."""
        return self.used / self.limit if self.limit else 0.0


def read_queue_stats(redis: Redis, keys: Keys) -> QueueStats:
    """Return the current counts. The backlog is the stream's length, because finished entries are deleted."""
    oldest = oldest_entry(redis, keys.requests)
    pipeline: Any = redis.pipeline(transaction=False)
    pipeline.time().xlen(keys.requests).xlen(keys.dead).zcard(keys.due_plans)
    (seconds, micros), backlog, dead, plans = pipeline.execute()
    age = seconds + micros / 1e6 - oldest.created if oldest else 0.0
    return QueueStats(backlog, max(age, 0.0), dead, plans)


def read_memory(redis: Redis) -> Memory:
    info: Any = redis.info("memory")
    return Memory(info["used_memory"] - info.get("mem_not_counted_for_evict", 0), info.get("maxmemory", 0))


def key_sizes(redis: Redis, names: Sequence[str]) -> dict[str, int]:
    """Return the estimated size in bytes of each of these keys that exists."""
    pipeline = redis.pipeline(transaction=False)
    for name in names:
        pipeline.memory_usage(name)
    sizes = zip(names, pipeline.execute(raise_on_error=False), strict=True)
    return {name: size for name, size in sizes if isinstance(size, int)}


def require_supported(redis: Redis) -> None:
    """Raise ShunterError if the server is older than Redis 7 or is a cluster."""
    info: Any = redis.info()
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise ShunterError(f"Redis {info['redis_version']} is too old; Shunter needs 7.0 or later")
    if info.get("cluster_enabled"):
        raise ShunterError("Redis Cluster is not supported; use one server, or a master with Sentinel")


def require_one_server(redis: Redis, keys: Keys) -> None:
    """Raise ShunterError unless a script can reach any key. Some sharded services look like one server until then."""
    try:
        load_script(redis, "one_server")(args=[keys.key("probe", str(number)) for number in range(_PROBED_KEYS)])
    except ResponseError as error:
        raise ShunterError(
            f"Redis refuses a script that uses several keys ({error}). A sharded service is not supported, even behind "
            "one address: use one server, or a master with Sentinel, and a user that may run scripts"
        ) from None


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
