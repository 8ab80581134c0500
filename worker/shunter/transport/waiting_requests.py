"""The requests that wait for their user to answer a question. A conversation has one at most.

Each is a key without an expiry, listed in a sorted set by when it is due. The settlement of the next turn removes it,
and so does `release_due`. Either delivers it in the same step, so it reaches one agent once.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

from redis import Redis

from shunter.catalog.section import Destination
from shunter.errors import InvalidMessage
from shunter.messages import Decision, agent_json, from_json, to_json
from shunter.transport.keys import Keys

# The flag of a request that falls back after a question.
UNANSWERED = "unanswered"


@dataclass(frozen=True, slots=True)
class WaitingRequest:
    """The decision that asked the question, and the fallback queue that gets it without an answer."""

    decision: Decision
    fallback: Destination
    v: Literal[1] = 1


@dataclass(frozen=True, slots=True)
class WaitStart:
    """Stores a `WaitingRequest` under `key` until the time `due`, in the settlement of its own turn."""

    key: str
    request: str
    due: str


@dataclass(frozen=True, slots=True)
class WaitEnd:
    """Removes the request under `key`, in the settlement of the next turn, which is stale if the request is gone.

    If it goes to the fallback queue, `decision` replaces the one that is kept under `outcome`.
    """

    key: str
    outcome: str | None = None
    decision: str | None = None


def unanswered(asked: Decision) -> Decision:
    """Return the message for the fallback queue. The question was the producer's answer, so it awaits no other."""
    return replace(asked, question=None, wants_answer=False, flags=(*asked.flags, UNANSWERED))


def release_due(redis: Redis, keys: Keys, until: float, limit: int) -> list[Decision]:
    """Pass the requests that were due at the time `until` to the relay, for the fallback queue, and return them."""
    due: Any = redis.zrangebyscore(keys.due_questions, "-inf", until, start=0, num=limit)
    released = [_release(redis, keys, key, until) for key in due]
    return [decision for decision in released if decision]


def _release(connection: Any, keys: Keys, key: bytes, until: float) -> Decision | None:
    def move(pipeline: Any) -> Decision | None:
        due = pipeline.zscore(keys.due_questions, key)
        if due is None or due > until:
            return None
        stored = pipeline.get(key)
        pipeline.multi()
        pipeline.delete(key).zrem(keys.due_questions, key)
        if stored is None:
            return None
        try:
            waiting = from_json(WaitingRequest, stored)
        except InvalidMessage:  # The relay makes a dead letter of it.
            pipeline.xadd(keys.redeliveries, {"decision": stored})
            return None
        decision = unanswered(waiting.decision)
        message = agent_json(decision)
        fields = {"id": decision.id, "text": decision.text, "decision": message}
        pipeline.xadd(keys.redeliveries, {**fields, "destination": to_json(waiting.fallback)})
        pipeline.set(keys.outcome(decision.id), message, xx=True, keepttl=True)
        return decision

    released: Decision | None = connection.transaction(move, key, value_from_callable=True)
    return released
