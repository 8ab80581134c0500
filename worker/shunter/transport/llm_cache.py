"""Caches the LLM's answers in Redis, for all workers.

Each question has one key. While a worker is asking, the key holds that worker's claim, and other workers wait. Then it
holds the failure, or the answer with the origin of the request, since an answer repeats some of its words.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from redis import Redis, RedisError

from shunter.errors import LlmFailure
from shunter.llm.chat import question_origin
from shunter.llm.reply import Answer
from shunter.origin import Origin
from shunter.settings import Settings
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys

Source = Literal["llm", "cache", "in_flight"]

FORMAT = "1"
# How often a waiting worker looks for the answer. It is short compared with a model's reply.
POLL_SECONDS = 0.025
# A failure is kept just long enough for every waiting worker to see it.
FAILURE_SECONDS = 0.5
# The longest that a claim lasts if the caller has no deadline. It is twice the default deadline.
LONGEST_CLAIM_SECONDS = 60
# For this long after `forget`, or two deadlines if that is longer, a call about the request may still be open.
BAR_SECONDS = 600


class AnswerCache:
    """Makes sure that the workers ask the LLM each question only once."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._keys = Keys(settings.prefix)
        self._store_unless_barred = load_script(redis, "llm_store")
        self._ttl = settings.llm_cache_ttl
        self._bar_seconds = max(BAR_SECONDS, 2 * settings.deadline)

    def answer(self, question: bytes, deadline: float, ask: Callable[[], Answer]) -> tuple[Answer, Source]:
        """Return the answer and its source. `ask` runs only if no worker has asked `question` or is asking it."""
        key = self._keys.key("llm", FORMAT, "answer", hashlib.sha256(question).hexdigest()[:32])
        claim = {"claim": uuid.uuid4().hex}
        source: Source = "cache"
        while (left := deadline - time.time()) > 0:
            # The claim lapses at the deadline, so a killed worker blocks the question no longer than that.
            pipeline = self._redis.pipeline(transaction=False)
            pipeline.set(key, json.dumps(claim), nx=True, px=_ms(min(left, LONGEST_CLAIM_SECONDS)))
            pipeline.get(key)
            state = json.loads(pipeline.execute()[1] or "{}")
            if state == claim:
                return self._ask_and_store(key, ask), "llm"
            if "answer" in state:
                return state["answer"], source
            if "failure" in state:
                raise LlmFailure(*state["failure"])
            source = "in_flight"
            time.sleep(POLL_SECONDS)
        raise LlmFailure("deadline", "no time was left to wait for the LLM")

    def bar(self, origin: Origin) -> None:
        """Keep out the answers that are still to come about requests with any of these hashes."""
        pipeline = self._redis.pipeline(transaction=False)
        for key in self._bar_keys(origin):
            pipeline.set(key, 1, px=_ms(self._bar_seconds))
        pipeline.execute()

    def _bar_keys(self, origin: Origin) -> list[str]:
        return [self._keys.key("llm", FORMAT, "barred", part) for part in origin]

    def _ask_and_store(self, key: str, ask: Callable[[], Answer]) -> Answer:
        try:
            answer = ask()
        except LlmFailure as failure:
            self._store(key, {"failure": [failure.kind, str(failure)]}, FAILURE_SECONDS)
            raise
        origin = question_origin.get()
        self._store(key, {"answer": answer, "origin": origin}, self._ttl, origin)
        return answer

    def _store(self, key: str, state: dict[str, Any], seconds: float, origin: Origin = ()) -> None:
        # The caller can still use the answer if Redis is full or down.
        with suppress(RedisError):
            self._store_unless_barred([key, *self._bar_keys(origin)], [json.dumps(state), _ms(seconds)])


def _ms(seconds: float) -> int:
    return int(seconds * 1000) + 1
