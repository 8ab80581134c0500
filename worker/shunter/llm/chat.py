"""A question to an LLM, answered with a JSON object before a deadline or not at all."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from shunter.errors import LlmFailure
from shunter.llm.reply import Answer, Check, find_answer

Schema = dict[str, Any]

# Three tries about a second apart in all ride out a dropped connection. A longer outage is the breaker's job.
BACKOFF_SECONDS = (0.25, 0.75)
# No model answers faster, so with less time left a call would only be paid for.
SHORTEST_CALL_SECONDS = 0.1
# Rate limits are by the minute. A server that asks for longer is out of quota, even for a caller with no deadline.
LONGEST_PAUSE_SECONDS = 65
# For a caller with no deadline of its own: what a worker allows by default.
DEFAULT_SECONDS = 30


class Chat(Protocol):
    @property
    def model(self) -> str: ...

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        """The answer, or LlmFailure by `deadline`, a `time.time()`.

        An answer must pass `usable`, which by default wants the schema's required fields.
        """


class TransientFailure(LlmFailure):
    """A failure that another try may mend, after `retry_after` seconds if the server said so."""

    def __init__(self, kind: str, message: str, retry_after: float = 0) -> None:
        super().__init__(kind, message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class RetryingChat:
    """`complete(system, user, schema, deadline)` makes one call and gives the text of the reply."""

    model: str
    complete: Callable[[str, str, Schema, float], str]

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        reply = self._reply(system, user, schema, deadline)
        return find_answer(reply, usable or (lambda answer: answer.keys() >= set(schema.get("required", ()))))

    def _reply(self, system: str, user: str, schema: Schema, deadline: float) -> str:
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
