"""Publishing a catalogue: compile it, check the bundle, and make it the one that workers serve."""

import logging
from dataclasses import dataclass
from pathlib import Path

from redis import Redis

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.settings import Settings
from shunter.transport.agent_queues import announce_queues, redis_queues, shared_queue_warnings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.followed_indexes import FollowedIndexes
from shunter.transport.keys import Keys
from shunter.transport.server_stats import require_supported

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Published:
    """The bundle that became current: its version, its number of scenes and the status of its gate."""

    version: str
    scenes: int
    gate: str


def publish_catalog(folder: Path, settings: Settings, unless_overruled: bool = False) -> Published | None:
    """Publish the catalogue in `folder`.

    With `unless_overruled`, as a starting worker asks, change nothing and return None if its bundle is already
    current or if someone has published or rolled back since the catalogue was last edited.
    """
    redis = connect(settings)
    require_supported(redis)
    keys = Keys(settings.prefix, settings.catalog_name)
    registry = BundleRegistry(redis, keys)
    bundle = compile_catalog(load_catalog(folder), settings)
    if unless_overruled and registry.current() == bundle.version:
        return None
    router = Router(bundle)
    router.warm_up()
    if router.gate.warning:
        log.warning(router.gate.warning)
    if not unless_overruled:
        registry.publish(bundle)
        # A follower that is still running sends its index again.
        FollowedIndexes(redis, keys).drop(router.catalog.config.repos)
    elif (current := registry.offer(bundle, last_edit(folder))) != bundle.version:
        log.info("Keeping bundle %s, which was chosen after this catalogue. `shunter publish` replaces it.", current)
        return None
    announce(router.catalog, redis, settings)
    return Published(bundle.version, len(router.catalog.scenes), router.gate.status)


def announce(catalog: Catalog, redis: Redis, settings: Settings) -> None:
    """Record the queues of a catalogue that was just published, and warn of those that others use too."""
    if settings.shadow:
        return
    keys = Keys(settings.prefix, settings.catalog_name)
    queues = redis_queues(catalog)
    announce_queues(redis, keys, queues)
    for warning in shared_queue_warnings(redis, keys, queues):
        log.warning(warning)


def last_edit(folder: Path) -> float:
    """Return when a file of the catalogue last changed."""
    return max(path.stat().st_mtime for path in [*folder.glob("*"), *folder.glob("scenes/**/*")] if path.exists())
