"""The lists `QUEUE:failed`, which hold the messages that an agent gave up on and that no supervisor will retry."""

from collections.abc import Iterable
from typing import Any

from redis import WatchError

from shunter.catalog.section import Destination
from shunter.deliveries.registry import find_delivery
from shunter.errors import InvalidMessage, ShunterError
from shunter.messages import Decision, from_json
from shunter.text import quoted, suggest
from shunter.transport.agent_queues import all_destinations
from shunter.transport.bundle_registry import BundleRegistry, catalog_names
from shunter.transport.keys import Keys


def failed_key(queue: str) -> str:
    """Return the key of the list of an agent queue's failed messages."""
    return f"{queue}:failed"


def failed_counts(redis: Any, queues: Iterable[str]) -> dict[str, int]:
    """Return the number of failed messages of each queue. A key of the wrong Redis type is left out."""
    names, pipeline = list(queues), redis.pipeline(transaction=False)
    for queue in names:
        pipeline.llen(failed_key(queue))
    counts = zip(names, pipeline.execute(raise_on_error=False), strict=True)
    return {queue: count for queue, count in counts if isinstance(count, int)}


def replay_failed(redis: Any, keys: Keys, name: str) -> int:
    """Deliver a queue's failed messages again, oldest first, and return how many. Any that is no decision stays."""
    destination = _destination(redis, keys, name.removesuffix(failed_key("")))
    delivery, key = find_delivery(destination.deliver), failed_key(destination.queue)
    queue, replayed, remaining = delivery.queue(destination), 0, redis.llen(key)
    if queue is None:
        raise ShunterError(f"{destination.queue} is outside Redis, so its failures are dead letters; replay those")
    if redis.type(queue.key).decode() not in ("none", queue.type):
        raise ShunterError(f"{queue.key} is not a {queue.type}; delete the key, or mend the scene's `deliver`")
    while remaining:
        with redis.pipeline() as transaction:
            transaction.watch(key)
            if (message := transaction.lindex(key, -1)) is None:
                break
            transaction.multi()
            try:
                command = delivery.command(destination, from_json(Decision, message), message.decode())
            except InvalidMessage:
                transaction.lmove(key, key, "RIGHT", "LEFT")
            else:
                transaction.execute_command(*command).rpop(key)
            try:
                replayed += len(transaction.execute()) > 1
            except WatchError:
                continue
            remaining -= 1
    return replayed


def _destination(redis: Any, keys: Keys, queue: str) -> Destination:
    known: dict[str, Destination] = {}
    for name in (*catalog_names(redis, keys), None):
        registry = BundleRegistry(redis, Keys(keys.prefix, name))
        if version := registry.current():
            known |= {each.queue: each for each in all_destinations(registry.catalog(version))}
    if queue not in known:
        raise ShunterError(f"the published catalogue has no queue {quoted(queue)}; {suggest(queue, known)}")
    return known[queue]
