"""Takes messages from a queue under a lease, so that another agent gets the message if this one dies."""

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


class LeasedQueue:
    """One agent's access to a queue. A message that it takes stays in Redis until it calls `settle`."""

    def __init__(self, redis: Redis, keys: Keys, queue: str, deliver: Form, lease: float) -> None:
        self._redis, self._results = redis, keys.results
        self._queue, self._deliver, self._lease = queue, deliver, lease
        self._leases, self._hold = f"{queue}:leases", f"{queue}:held:{uuid4().hex}"
        self._take = redis.register_script(Path(__file__).with_name("take.lua").read_text())
        self.failed = failed_key(queue)

    def take(self) -> tuple[bytes, int] | None:
        """Return the next message and how many agents have taken it, or None if the queue stays empty for a second."""
        if taken := self._take([self._queue, self._leases, self._hold], [self._deliver, self._lease]):
            return taken[0], int(taken[1])
        # A script cannot block, so wait with a command that leaves the queue as it is.
        if self._deliver == "list":
            self._redis.blmove(self._queue, self._queue, WAIT_SECONDS, "RIGHT", "RIGHT")
        else:
            self._redis.xread({self._queue: 0}, count=1, block=WAIT_SECONDS * 1000)
        return None

    def renew(self) -> None:
        """Extend the lease on the current message, if there is one."""
        seconds, microseconds = self._redis.time()
        self._redis.zadd(self._leases, {self._hold: seconds + microseconds / 1e6 + self._lease}, xx=True)

    def settle(self, result: Result | None = None, failed: bytes | None = None) -> None:
        """Delete the current message. In the same transaction, report `result` and add `failed` to `QUEUE:failed`."""
        transaction = self._redis.pipeline()
        if result:
            transaction.xadd(self._results, result_fields(result))
        if failed is not None:
            transaction.lpush(self.failed, failed)
        transaction.delete(self._hold)
        transaction.zrem(self._leases, self._hold)
        transaction.execute()
