"""The queues that a catalogue delivers to: how long they are, and whether another deployment uses them too."""

import time
from collections.abc import Mapping
from typing import Any

from redis import Redis

from shunter.catalog.model import CODE_SCENE, Catalog
from shunter.catalog.section import Destination
from shunter.deliveries.protocol import RedisQueue
from shunter.deliveries.registry import find_delivery
from shunter.transport.keys import Keys

# A deployment announces each of its queues with a key PREFIX:delivers-to:1:QUEUE. The queue is in the key's name
# because SCAN lists the names of keys that an ACL does not let this deployment read.
_ANNOUNCEMENT = ":delivers-to:1:"
# An announcement lapses after this long, so workers repeat it.
ANNOUNCED_SECONDS = 180
# The search for other deployments gives up after this long, which is enough for a few million keys.
_SCAN_SECONDS = 3


def all_destinations(catalog: Catalog) -> list[Destination]:
    """Return every destination that the catalogue can deliver to."""
    code = [catalog.destination(CODE_SCENE)] if catalog.config.repos else []
    by_meta = [rule for scene in catalog.scenes for rule in scene.queues]
    return [*catalog.scenes, *by_meta, *code, *catalog.config.topologies.values(), catalog.config.fallback]


def redis_queues(catalog: Catalog) -> dict[str, RedisQueue]:
    """Return the catalogue's queues in Redis, by name. Raises CatalogError if a delivery is not installed."""
    destinations = all_destinations(catalog)
    return {each.queue: queue for each in destinations if (queue := find_delivery(each.deliver).queue(each))}


def outside_queues(catalog: Catalog) -> list[str]:
    """Return the names of the catalogue's queues that are reached through the outbox."""
    return sorted({each.queue for each in all_destinations(catalog) if not find_delivery(each.deliver).queue(each)})


def queue_depths(redis: Redis, queues: Mapping[str, RedisQueue]) -> dict[str, int]:
    """Return the number of messages on each queue. A key of the wrong Redis type is left out."""
    pipeline: Any = redis.pipeline(transaction=False)
    for queue in queues.values():
        pipeline.execute_command(queue.length_command, queue.key)
    depths = zip(queues, pipeline.execute(raise_on_error=False), strict=True)
    return {name: depth for name, depth in depths if isinstance(depth, int)}


def announce_queues(redis: Redis, keys: Keys, queues: Mapping[str, RedisQueue]) -> None:
    """Record that this deployment delivers to these queues, for `shared_queue_warnings` in other deployments."""
    pipeline = redis.pipeline(transaction=False)
    for queue in queues.values():
        pipeline.set(f"{keys.prefix}{_ANNOUNCEMENT}{queue.key}", "", ex=ANNOUNCED_SECONDS)
    pipeline.execute()


def shared_queue_warnings(redis: Any, keys: Keys, queues: Mapping[str, RedisQueue]) -> list[str]:
    """Return a warning for each deployment under another prefix that delivers to some of the same queues."""
    own = {queue.key for queue in queues.values()}
    shared: dict[str, set[str]] = {}
    cursor, give_up = None, time.monotonic() + _SCAN_SECONDS
    while cursor != 0 and time.monotonic() < give_up:
        cursor, names = redis.scan(cursor or 0, f"*{_ANNOUNCEMENT}*", 10_000)
        for name in names:
            prefix, _, queue = name.decode(errors="replace").partition(_ANNOUNCEMENT)
            if prefix != keys.prefix and queue in own:
                shared.setdefault(prefix, set()).add(queue)
    return [
        f"the deployment under the prefix {prefix!r} also delivers to {_first_few(sorted(names))}, where agents "
        "cannot tell the two apart and may get one delivery_id twice; give each deployment's scenes their own queues"
        for prefix, names in sorted(shared.items())
    ]


def _first_few(names: list[str], shown: int = 10) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
