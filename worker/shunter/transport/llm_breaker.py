"""Whether any worker may call the LLM now: one breaker, one Retry-After and one cap a minute for the whole fleet."""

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
# More than the three tries of one request, so that one request alone cannot shut the others out.
FAILURES_TO_OPEN = 5
# One probe in this time costs a struggling server nothing, and a restarted one is back in use at once.
COOL_DOWN_SECONDS = 5
# Failures further apart than this are not an outage. It is also the longest Retry-After that is believed.
MEMORY_SECONDS = 600
# A request that the server rejects, or answers badly, says nothing about the next one.
OUTAGES = ("timeout", "connection", "busy", "misconfigured")


class CircuitBreaker:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        server = hashlib.sha256(f"{settings.llm_url} {settings.llm_model}".encode()).hexdigest()[:12]
        self._pause, self._breaker, self._calls = (
            Keys(settings.prefix).key("llm", FORMAT, server, name) for name in ("pause", "breaker", "calls")
        )
        self._redis = redis
        self._settings = settings
        self._admit = load_script(redis, "llm_admit")
        self._fail = load_script(redis, "llm_fail")

    def admit(self) -> None:
        """Count one call, or raise LlmFailure if it must not be made."""
        cap = self._settings.llm_calls_per_minute
        verdict, wait_ms = self._admit(
            [self._pause, self._breaker, self._calls],
            [uuid.uuid4().hex, cap, FAILURES_TO_OPEN, _ms(self._settings.llm_timeout)],
        )
        if verdict == b"breaker_open":
            raise LlmFailure("breaker_open", f"the LLM failed {FAILURES_TO_OPEN} times in a row, so it is being rested")
        if verdict == b"paused":
            raise TransientFailure("busy", "the LLM asked for a pause with Retry-After", wait_ms / 1000)
        if verdict == b"capped":
            raise LlmFailure("capped", f"the cap of {cap} calls a minute is reached; see SHUNTER_LLM_CALLS_PER_MINUTE")

    def report(self, failure: LlmFailure | None) -> None:
        """Say how an admitted call ended. Its answer is paid for, so trouble with Redis does not get to void it."""
        with suppress(RedisError):
            if failure is None or failure.kind not in OUTAGES:
                self._redis.delete(self._breaker)
            else:
                retry_after = min(failure.retry_after, MEMORY_SECONDS) if isinstance(failure, TransientFailure) else 0
                times = map(_ms, (retry_after, COOL_DOWN_SECONDS, MEMORY_SECONDS))
                self._fail([self._pause, self._breaker], list(times))


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
