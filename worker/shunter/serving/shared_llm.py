"""Wraps the LLM client in the cache, circuit breaker and rate limit that all workers share, and adds metrics."""

from typing import TYPE_CHECKING

import orjson
from prometheus_client import Histogram
from redis import Redis, RedisError

from shunter.errors import LlmFailure
from shunter.llm.chat import Chat, Completion, RetryingChat, Schema
from shunter.llm.reply import Answer, Check
from shunter.serving.metrics import CatalogCounter
from shunter.serving.spans import llm_span, record_tokens
from shunter.settings import Settings
from shunter.text import fold
from shunter.transport.llm_breaker import CircuitBreaker
from shunter.transport.llm_cache import AnswerCache

if TYPE_CHECKING:
    from shunter.llm.http_client import LlmClient

CALLS = CatalogCounter(
    "shunter_llm_calls", "Calls to the LLM with retries: `ok`, `cut_off` or a kind of failure", ["outcome", "catalog"]
)
FAILURES = CatalogCounter("shunter_llm_failures", "Questions to the LLM that got no usable answer", ["kind", "catalog"])
TOKENS = CatalogCounter("shunter_llm_tokens", "Tokens used, as the server reports them", ["direction", "catalog"])
CACHE_HITS = CatalogCounter(
    "shunter_llm_cache_hits", "Questions answered without a call of their own", ["source", "catalog"]
)
SECONDS = Histogram(
    "shunter_llm_seconds", "Duration of a call to the LLM", buckets=(0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)
)


def open_shared_chat(redis: Redis, settings: Settings, bundle_version: str) -> Chat | None:
    """Return the LLM that the settings name, or None if they name no server."""
    if not settings.llm_url:
        return None
    from shunter.llm.http_client import LlmClient

    return SharedChat(
        LlmClient(settings),
        AnswerCache(redis, settings),
        CircuitBreaker(redis, settings),
        bundle_version,
        settings.catalog_name,
    )


class SharedChat:
    """A `Chat` that looks in the shared cache first, and calls the server only if the breaker allows it."""

    def __init__(
        self,
        server: "LlmClient",
        cache: AnswerCache,
        breaker: CircuitBreaker,
        bundle_version: str,
        catalog: str | None = None,
    ) -> None:
        self.model = server.model
        self._server = server
        self._cache = cache
        self._breaker = breaker
        self._bundle_version = bundle_version
        self._catalog = catalog

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        question = orjson.dumps([self._bundle_version, self.model, self._server.own_fields, system, fold(user), schema])
        try:
            answer, source = self._cache.answer(
                question, deadline, lambda: self._call(system, user, schema, deadline, usable)
            )
        except LlmFailure as failure:
            FAILURES.of(self._catalog, failure.kind).inc()
            raise
        except RedisError:
            FAILURES.of(self._catalog, "redis").inc()
            raise LlmFailure("redis", "Redis could not count the call, so the LLM was not asked") from None
        if source != "llm":
            CACHE_HITS.of(self._catalog, source).inc()
        return answer

    def _call(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None) -> Answer:
        with llm_span(self._server):
            return RetryingChat(self.model, self._complete).ask(system, user, schema, deadline, usable)

    def _complete(self, system: str, user: str, schema: Schema, deadline: float) -> Completion:
        self._server.require_answerable(schema)
        self._breaker.admit()
        try:
            with SECONDS.time():
                completion = self._server.complete(system, user, schema, deadline)
        except LlmFailure as failure:
            CALLS.of(self._catalog, failure.kind).inc()
            self._breaker.report(failure)
            raise
        CALLS.of(self._catalog, "cut_off" if completion.cut_off else "ok").inc()
        TOKENS.of(self._catalog, "prompt").inc(completion.prompt_tokens)
        TOKENS.of(self._catalog, "completion").inc(completion.completion_tokens)
        record_tokens(completion)
        self._breaker.report(None)
        return completion
