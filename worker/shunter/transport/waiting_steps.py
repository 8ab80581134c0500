"""Tells from an agent's queue whether a step is still in it. Not every agent says when it takes a step."""

from contextlib import suppress
from typing import Any

from redis import ResponseError

from shunter.deliveries.registry import find_delivery
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, from_json
from shunter.plans.attempts import delivery_id
from shunter.plans.state import PlanRun, StepRun
from shunter.transport.keys import Keys
from shunter.transport.outbox import Outbox

# Steps that two workers send within this many seconds of each other may enter a queue in either order.
_ORDER_SECONDS = 1


def steps_in_queue(redis: Any, keys: Keys, run: PlanRun, now: float) -> set[str]:
    """Return the ids of the steps that are due by `now` and that no agent appears to have taken."""
    due = [state for state in run.steps if state.queued and state.due <= now]
    return {state.step.id for state in due if _in_queue(redis, keys, run, state)}


def _in_queue(redis: Any, keys: Keys, run: PlanRun, state: StepRun) -> bool:
    """Queues are first in, first out, so a step has left once the queue is empty or its next message is newer."""
    try:
        queue = find_delivery(state.destination.deliver).queue(state.destination)
        if queue is None:
            return Outbox(redis, keys).holds(delivery_id(run, state))
        message = _next_message(redis, queue.key, queue.type)
    except (ShunterError, ResponseError):
        return False
    if message is None:
        return False
    with suppress(InvalidMessage):
        first = from_json(Decision, message)
        if first.step and first.step.sent and first.priority != "high":
            return first.step.sent <= state.released + _ORDER_SECONDS
    return True


def _next_message(redis: Any, key: str, redis_type: str) -> bytes | None:
    """Return the message that an agent would take next, or None if there is none or the type is unknown."""
    if redis_type == "list":
        oldest: bytes | None = redis.lindex(key, -1)
        return oldest
    if redis_type != "stream" or not redis.exists(key):
        return None
    # Entries that a consumer group has read stay on the stream until their agent has finished them.
    read = [group["last-delivered-id"].decode() for group in redis.xinfo_groups(key)]
    last_read = max(read, key=lambda entry_id: tuple(map(int, entry_id.split("-"))), default="0-0")
    entries = redis.xrange(key, f"({last_read}", "+", 1)
    return entries[0][1].get(b"decision", b"") if entries else None
