"""Connects to the Redis of SHUNTER_REDIS_URL, directly or through Sentinel, and loads Lua scripts."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from redis import BlockingConnectionPool, ReadOnlyError, Redis, Sentinel, SentinelConnectionPool
from redis.asyncio import Redis as AsyncRedis
from redis.asyncio import Sentinel as AsyncSentinel
from redis.backoff import ExponentialWithJitterBackoff
from redis.commands.core import Script
from redis.connection import parse_url
from redis.retry import Retry

from shunter.errors import ShunterError
from shunter.settings import Settings

# Every blocking read must be shorter than this.
SOCKET_TIMEOUT = 5
# A client opens at most this many connections. Further threads wait for a free one, for at most this many seconds.
_MAX_CONNECTIONS, _POOL_TIMEOUT = 100, 60
# A sentinel that is down is passed over quickly.
_SENTINEL_OPTIONS = {"socket_timeout": 1, "retry": None, "protocol": 2}


class _BlockingSentinelPool(SentinelConnectionPool, BlockingConnectionPool):
    """Sentinel's pool of connections, which waits for a free one where redis-py's own would raise."""


@dataclass(frozen=True)
class SentinelUrl:
    """The parts of `sentinel://[user:password@]host:port[,host:port…]/master[/db][?options]`. `sentinels` is TLS."""

    sentinels: list[tuple[str, int]]
    master: str
    options: dict[str, Any]
    sentinel_options: dict[str, Any]

    @classmethod
    def parse(cls, url: str) -> "SentinelUrl | None":
        """Return the URL's parts, or None if it is not a Sentinel URL."""
        parts = urlsplit(url)
        if parts.scheme not in ("sentinel", "sentinels"):
            return None
        login, _, hosts = parts.netloc.rpartition("@")
        master, _, db = parts.path.strip("/").partition("/")
        if not master:
            raise ValueError("a Sentinel URL names its master")
        options = parse_url(f"redis://{login}@/{db}?{parts.query}")  # type: ignore[no-untyped-call]
        if parts.scheme == "sentinels":
            options["ssl"] = True
        sentinel_options = {name: value for name, value in options.items() if name.startswith("ssl")}
        for name in ("username", "password"):
            sentinel_options[name] = options.pop(f"sentinel_{name}", None)
        addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
        return cls([(a.hostname or "", a.port or 26379) for a in addresses], master, options, sentinel_options)


def connect(settings: Settings, retries: int = 3) -> Redis:
    """Return a Redis client. It retries a command after a connection error, so commands must be safe to repeat."""
    options: dict[str, Any] = {
        "socket_timeout": SOCKET_TIMEOUT,
        "socket_connect_timeout": SOCKET_TIMEOUT,
        "retry": Retry(ExponentialWithJitterBackoff(base=0.05, cap=0.5), retries),
        # A retry also reconnects. After a failover, the same address may lead to the new master.
        "retry_on_error": [ReadOnlyError],
        "protocol": 2,
        "max_connections": _MAX_CONNECTIONS,
        "timeout": _POOL_TIMEOUT,
    }
    try:
        if url := SentinelUrl.parse(settings.redis_url):
            sentinel = Sentinel(url.sentinels, sentinel_kwargs=_SENTINEL_OPTIONS | url.sentinel_options)
            pool = _BlockingSentinelPool(url.master, sentinel, **options | url.options)  # type: ignore[no-untyped-call]
            return Redis.from_pool(pool)
        return Redis.from_pool(BlockingConnectionPool.from_url(settings.redis_url, **options))
    except ValueError:  # Its message may quote the password.
        raise ShunterError(
            "SHUNTER_REDIS_URL must look like redis://:password@host:6379/0 or sentinel://host:26379/master, "
            "with any password percent-encoded"
        ) from None


def connect_async(settings: Settings) -> AsyncRedis:
    """Return an asyncio client for subscriptions. `connect` must have accepted the same settings."""
    options: dict[str, Any] = {
        "socket_timeout": SOCKET_TIMEOUT,
        "socket_connect_timeout": SOCKET_TIMEOUT,
        "protocol": 2,
    }
    client: AsyncRedis
    if url := SentinelUrl.parse(settings.redis_url):
        sentinel = AsyncSentinel(url.sentinels, sentinel_kwargs=_SENTINEL_OPTIONS | url.sentinel_options)
        client = sentinel.master_for(url.master, **options | url.options)
    else:
        client = AsyncRedis.from_url(settings.redis_url, **options)
    return client


def load_script(redis: Redis, name: str) -> Script:
    """Return the script `name`.lua of this package. A line `--include OTHER` stands for the text of OTHER.lua."""
    return redis.register_script(_script_text(name))


@cache
def _script_text(name: str) -> str:
    text = files(__package__).joinpath(f"{name}.lua").read_text(encoding="utf-8")
    return re.sub(r"^--include (\w+)$", lambda line: _script_text(line[1]), text, flags=re.MULTILINE)
