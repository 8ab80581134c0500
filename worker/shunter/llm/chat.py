"""The `Chat` protocol, which asks an LLM for a JSON object before a deadline, and its retrying implementation."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from shunter.errors import LlmFailure
from shunter.llm.reply import Answer, Check, find_answer, find_leading_answer
from shunter.origin import Origin

Schema = dict[str, Any]
# Takes a system prompt, a user's message and a JSON schema. Raises LlmFailure.
AskLlm = Callable[[str, str, Schema], Answer]

# Three tries about a second apart in all ride out a dropped connection. A longer outage is the breaker's job.
BACKOFF_SECONDS = (0.25, 0.75)
# No model answers faster, so a call with less time left would cost money and still fail.
SHORTEST_CALL_SECONDS = 0.1
# Rate limits are by the minute. A server that asks for longer is out of quota, even for a caller with no deadline.
LONGEST_PAUSE_SECONDS = 65
# For a caller with no deadline of its own: what a worker allows by default.
DEFAULT_SECONDS = 30
# The origin of the texts that this thread is asking about. The cache stores it with the answer.
question_origin: ContextVar[Origin] = ContextVar("question_origin", default=())
# The span of the request that this thread is asking about. The span of the call is its child.
question_traceparent: ContextVar[str | None] = ContextVar("question_traceparent", default=None)


class Chat(Protocol):
    """An LLM that answers questions with JSON objects."""

    @property
    def model(self) -> str: ...

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        """Return the LLM's answer, or raise LlmFailure by `deadline`, which is a `time.time()`.

        An answer must pass `usable`, which by default wants the schema's required fields.
        """


class TransientFailure(LlmFailure):
    """A failure that is worth retrying, after `retry_after` seconds if the server said so."""

    def __init__(self, kind: str, message: str, retry_after: float = 0) -> None:
        super().__init__(kind, message)
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class Completion:
    """The text of a reply, the tokens that the server counted, and whether the token limit cut the reply off."""

    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False


@dataclass(frozen=True)
class RetryingChat:
    """A `Chat` that retries transient failures. `complete` makes one call to the server."""

    model: str
    complete: Callable[[str, str, Schema, float], Completion]

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        reply = self._reply(system, user, schema, deadline)
        usable = usable or (lambda answer: answer.keys() >= set(schema.get("required", ())))
        return (find_leading_answer if reply.cut_off else find_answer)(reply.text, usable)

    def _reply(self, system: str, user: str, schema: Schema, deadline: float) -> Completion:
        last_start = deadline - SHORTEST_CALL_SECONDS
        if time.time() > last_start:
            raise LlmFailure("deadline", "no time was left to ask the LLM")
        for backoff in BACKOFF_SECONDS:
            try:
                return self.complete(system, user, schema, deadline)
            except TransientFailure as failure:
                pause = failure.retry_after + backoff * random.uniform(0.5, 1)
                if pause > LONGEST_PAUSE_SECONDS or time.time() + pause > last_start:
                    raise
                time.sleep(pause)
        return self.complete(system, user, schema, deadline)


def deadline_or_default(deadline: float | None) -> float:
    """Return `deadline`, or the default time from now for a caller that has none."""
    return time.time() + DEFAULT_SECONDS if deadline is None else deadline


@contextmanager
def asking_about(origin: Origin, traceparent: str | None = None) -> Iterator[None]:
    """Set `question_origin` and `question_traceparent` while the block runs."""
    origin_token = question_origin.set(origin)
    trace_token = question_traceparent.set(traceparent)
    try:
        yield
    finally:
        question_traceparent.reset(trace_token)
        question_origin.reset(origin_token)


def strict_object(**properties: Schema) -> Schema:
    """Return an object's schema with every field required and no others allowed, as strict servers demand."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
