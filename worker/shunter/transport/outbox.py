"""The outbox, where decisions for agents outside Redis wait until a relay has sent them.

settle.lua adds a message in place of pushing it to an agent's queue, so a request is still decided exactly once. These
keys follow `PREFIX:outbox:1:`.

    message:NUMBER      a hash: the decision, its destination and its attempts
    ready:ENDPOINT      the messages that relays may take, scored by when: at once, after a backoff or after a lease
    conversation:HASH   a conversation's messages in order, of which only the first is ready
    queue:NAME          all the messages for one queue of the catalogue, scored by when they were added
    error:NAME          why the latest attempt for that queue failed
    numbers             each message's number by its delivery id
    endpoints, count, wake
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from redis import Redis

from shunter.messages import Decision
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys


@dataclass(frozen=True, slots=True)
class OutboxMessage:
    """A message that a relay has taken under a lease.

    Attributes:
        number: Identifies it in the outbox.
        attempt: Which attempt to send it this is, from 1.
        endpoint: Identifies the server that it goes to.
        destination: Its destination when it was decided, as JSON.
        payload: The decision, as JSON.
    """

    number: str
    attempt: int
    endpoint: str
    destination: str
    payload: str


@dataclass(frozen=True, slots=True)
class OutboxBacklog:
    """The messages that wait for one queue: their number, the seconds that the oldest has waited, the latest error."""

    waiting: int
    age: float
    error: str | None


class Outbox:
    """Takes messages under a lease, and records how each attempt ended. Every call is safe to repeat."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        self._script = load_script(redis, "outbox")

    def wait(self, seconds: float) -> None:
        """Return when a message has been added, or after `seconds`."""
        self._redis.blpop(self._keys.outbox("wake"), seconds)

    def take(self, room: Mapping[str, int], default_room: int, lease: float) -> list[OutboxMessage]:
        """Lease due messages: as many for each endpoint as `room` says, and `default_room` for each other one."""
        taken = self._run("take", room=room, default_room=default_room, lease_ms=round(lease * 1000))
        return [OutboxMessage(number.decode(), attempt, *map(bytes.decode, rest)) for number, attempt, *rest in taken]

    def renew(self, messages: Collection[OutboxMessage], lease: float) -> None:
        """Extend the leases of messages that are still being sent."""
        self._run("renew", messages=list(map(_attempt, messages)), lease_ms=round(lease * 1000))

    def retry(self, message: OutboxMessage, delay: float, error: str) -> None:
        """Give a message back, to be taken again after `delay` seconds."""
        self._run("retry", **_attempt(message), delay_ms=round(delay * 1000), error=error)

    def finish(self, message: OutboxMessage, delivered: bool, result: Mapping[str, str] | None = None) -> None:
        """Remove a message, and in the same step report `result`, the fields of a result, to the supervisor."""
        self._finish(message, delivered, ["XADD", self._keys.results, "*", *_flat(result)] if result else [])

    def dead_letter(self, message: OutboxMessage, decision: Decision, error: str) -> bool:
        """Replace a message with a dead letter. Return False if another relay has taken the message over."""
        source = self._keys.redeliveries.rpartition(":")[2]
        letter = {"v": "1", "cause": "undeliverable", "error": error, "source": source, "entry": ""}
        letter |= {"id": decision.id, "text": decision.text}
        letter |= {"destination": message.destination, "decision": message.payload}
        return self._finish(message, False, ["XADD", self._keys.dead, "*", *_flat(letter)])

    def withdraw(self, number: str) -> None:
        """Remove a message without sending it. An attempt that has begun may still deliver it."""
        self._run("withdraw", number=number)

    def holds(self, delivery_id: str) -> bool:
        """Return whether a delivery is waiting or being sent."""
        return bool(self._redis.hexists(self._keys.outbox("numbers"), delivery_id))

    def backlogs(self, queues: Iterable[str]) -> dict[str, OutboxBacklog]:
        """Return what waits for each of these queues."""
        queues, pipeline = list(queues), self._redis.pipeline(transaction=False)
        for queue in queues:
            waiting = self._keys.outbox("queue", queue)
            pipeline.zcard(waiting).zrange(waiting, 0, 0, withscores=True).get(self._keys.outbox("error", queue))
        *replies, (seconds, micros) = pipeline.time().execute()
        now = seconds + micros / 1e6
        return {
            queue: OutboxBacklog(count, max(now - oldest[0][1] / 1000, 0) if oldest else 0, error and error.decode())
            for queue, count, oldest, error in zip(queues, replies[::3], replies[1::3], replies[2::3], strict=True)
        }

    def size(self, queue: str) -> int:
        """Return the bytes that a queue's messages take, estimated from the oldest."""
        waiting = self._keys.outbox("queue", queue)
        oldest = [self._keys.outbox("message", number.decode()) for number in self._redis.zrange(waiting, 0, 0)]
        return sum((self._redis.memory_usage(key) or 0) * self._redis.zcard(waiting) for key in oldest)

    def _finish(self, message: OutboxMessage, delivered: bool, command: Sequence[str]) -> bool:
        return bool(self._run("finish", **_attempt(message), delivered=delivered, command=command))

    def _run(self, action: str, **arguments: Any) -> Any:
        return self._script(args=[self._keys.outbox(""), action, orjson.dumps(arguments)])


def _attempt(message: OutboxMessage) -> dict[str, Any]:
    return {"number": message.number, "attempt": message.attempt}


def _flat(fields: Mapping[str, str]) -> list[str]:
    return [word for pair in fields.items() for word in pair]
