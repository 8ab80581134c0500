"""Queues the Celery tasks that run slow layers, so that one catalogue's burst does not hold up the others."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from redis import Redis, ResponseError

from shunter.deliveries.celery_task import task_message
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import Entry

_COUNTS_KEPT_SECONDS = 3600


def queue_tasks(redis: Redis, keys: Keys, work: str, entries: Sequence[Entry], deadline: float) -> None:
    """Queue the task `work` for each entry.

    A task goes to the front if it is urgent, or if its catalogue has added less than half as many as another since the
    queue was last empty. If Redis refuses a task, as it does when the key has another type, its entry stays pending
    and is decided at the deadline.
    """
    queue = keys.task_queue(work)
    counts_key = f"{queue}:added:1"
    reads: Any = redis.pipeline(transaction=False)
    try:
        waiting, stored = reads.llen(queue).hgetall(counts_key).execute()
    except ResponseError:
        return
    writes: Any = redis.pipeline(transaction=False)
    if not waiting:
        stored = {}
        writes.delete(counts_key)
    added = Counter({name.decode(): int(count) for name, count in stored.items()})
    new = Counter(entry.catalog or "" for entry in entries)
    added += new
    most = max(added.values())
    for name, count in new.items():
        writes.hincrby(counts_key, name, count)
    writes.expire(counts_key, _COUNTS_KEPT_SECONDS)
    for entry in entries:
        message = task_message(f"shunter.{work}", queue, [entry.id, deadline], {})
        if entry.urgent or 2 * added[entry.catalog or ""] < most:
            writes.rpush(queue, message)
        else:
            writes.lpush(queue, message)
    writes.execute(raise_on_error=False)
