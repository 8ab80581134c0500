"""Takes messages from a queue under a lease, so that another agent gets the message if this one dies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import uuid4

from redis import Redis

from shunter.messages import Result
from shunter.transport.failed_messages import failed_key
from shunter.transport.keys import Keys
from shunter.transport.wire import result_fields

Form = Literal["list", "stream"]

# How long an idle agent blocks, and so how soon it notices a stop or a lapsed lease.
WAIT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Lease:
    """A message in an agent's hands: the key that holds it, and how many agents have taken it."""

    key: str
    message: bytes
    takes: int


class LeasedQueue:
    """One agent's access to a queue. A message that it takes stays in Redis until it calls `settle`."""

    def __init__(self, redis: Redis, keys: Keys, queue: str, deliver: Form, lease: float) -> None:
        self._redis, self._results = redis, keys.results
        self._queue, self._deliver, self._lease = queue, deliver, lease
        self._leases, self._next_key = f"{queue}:leases", _new_key(queue)
        self._held: set[str] = set()
        self._take = redis.register_script(Path(__file__).with_name("take.lua").read_text())
        self.failed = failed_key(queue)

    def take(self) -> Lease | None:
        """Return the next message, or None if the queue stays empty for a second. Call it from one thread at a time."""
        if taken := self._take([self._queue, self._leases, self._next_key], [self._deliver, self._lease]):
            # The key changes only now, so that a call whose reply was lost finds its message again.
            lease, self._next_key = Lease(self._next_key, taken[0], int(taken[1])), _new_key(self._queue)
            self._held.add(lease.key)
            return lease
        # A script cannot block, so wait with a command that leaves the queue as it is.
        if self._deliver == "list":
            self._redis.blmove(self._queue, self._queue, WAIT_SECONDS, "RIGHT", "RIGHT")
        else:
            self._redis.xread({self._queue: 0}, count=1, block=WAIT_SECONDS * 1000)
        return None

    def renew(self) -> None:
        """Extend the lease on each message that is not settled yet."""
        if keys := list(self._held):
            seconds, microseconds = self._redis.time()
            self._redis.zadd(self._leases, dict.fromkeys(keys, seconds + microseconds / 1e6 + self._lease), xx=True)

    def settle(self, lease: Lease, result: Result | None = None, failed: bool = False) -> None:
        """Delete a message. In the same transaction, report `result` or, if `failed`, add it to `QUEUE:failed`."""
        transaction = self._redis.pipeline()
        if result:
            transaction.xadd(self._results, result_fields(result))
        if failed:
            transaction.lpush(self.failed, lease.message)
        transaction.delete(lease.key)
        transaction.zrem(self._leases, lease.key)
        transaction.execute()
        self._held.discard(lease.key)


def _new_key(queue: str) -> str:
    return f"{queue}:held:{uuid4().hex}"
