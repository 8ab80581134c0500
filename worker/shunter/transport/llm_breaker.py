"""Limits calls to the LLM across all workers: a circuit breaker, the server's Retry-After and a cap per minute."""

import hashlib
import uuid
from contextlib import suppress

from redis import Redis, RedisError

from shunter.errors import LlmFailure
from shunter.llm.chat import TransientFailure
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys

FORMAT = "1"
# More than the three tries of one request, so that a single request cannot open the breaker.
FAILURES_TO_OPEN = 5
# An open breaker lets one trial call through this often: little load for the server, and a quick recovery.
COOL_DOWN_SECONDS = 5
# Failures further apart than this are not an outage. A longer Retry-After is cut to this too.
MEMORY_SECONDS = 600
# The kinds of failure that count towards opening the breaker. The others concern only one request.
OUTAGES = ("timeout", "connection", "busy", "misconfigured")


class CircuitBreaker:
    """Decides whether a call to the LLM may start. Its state is in Redis, so all workers share it."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        server = hashlib.sha256(f"{settings.llm_url} {settings.llm_model}".encode()).hexdigest()[:12]
        self._pause, self._breaker, self._calls = (
            Keys(settings.prefix).key("llm", FORMAT, server, name) for name in ("pause", "breaker", "calls")
        )
        keys = Keys(settings.prefix)
        own_calls = f"{self._calls}:{settings.catalog_name or ''}"
        self._share_keys = [own_calls, keys.catalog_names, keys.key("bundle", "history")]
        self._redis = redis
        self._settings = settings
        self._admit = load_script(redis, "llm_admit")
        self._fail = load_script(redis, "llm_fail")

    def admit(self) -> None:
        """Count one call, or raise LlmFailure if it must not be made."""
        cap = self._settings.llm_calls_per_minute
        verdict, wait_ms = self._admit(
            [self._pause, self._breaker, self._calls, *self._share_keys],
            [uuid.uuid4().hex, cap, FAILURES_TO_OPEN, _ms(self._settings.llm_timeout)],
        )
        if verdict == b"breaker_open":
            raise LlmFailure("breaker_open", f"the LLM failed {FAILURES_TO_OPEN} times in a row, so it is being rested")
        if verdict == b"paused":
            raise TransientFailure("busy", "the LLM asked for a pause with Retry-After", wait_ms / 1000)
        if verdict == b"over_share":
            raise LlmFailure("capped", f"this catalogue has used its share of the cap of {cap} calls a minute")
        if verdict == b"capped":
            raise LlmFailure("capped", f"the cap of {cap} calls a minute is reached; see SHUNTER_LLM_CALLS_PER_MINUTE")

    def report(self, failure: LlmFailure | None) -> None:
        """Record how a call ended: None for success. Redis errors are ignored, so that the answer is not lost."""
        with suppress(RedisError):
            if failure is None or failure.kind not in OUTAGES:
                self._redis.delete(self._breaker)
            else:
                retry_after = min(failure.retry_after, MEMORY_SECONDS) if isinstance(failure, TransientFailure) else 0
                times = map(_ms, (retry_after, COOL_DOWN_SECONDS, MEMORY_SECONDS))
                self._fail([self._pause, self._breaker], list(times))


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
