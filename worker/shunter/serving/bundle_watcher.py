"""Keeps a worker on the bundle that is published for one catalogue."""

import logging
import time
from contextlib import suppress

from redis import Redis, RedisError

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle
from shunter.catalog.model import CODE_SCENE
from shunter.deliveries.protocol import RedisQueue
from shunter.errors import BundleError
from shunter.layers.fuzzy.shift import FOREIGN_WARNING
from shunter.router import Router
from shunter.serving import metrics
from shunter.serving.gate_watcher import GateWatcher
from shunter.serving.index_watcher import IndexWatcher
from shunter.serving.logs import log
from shunter.serving.shared_llm import open_shared_chat
from shunter.settings import Settings
from shunter.transport.agent_queues import ANNOUNCED_SECONDS, announce_queues, redis_queues, shared_queue_warnings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.fleet import CatalogState
from shunter.transport.keys import Keys

# A bundle that failed to load is tried again this often: it may have been repaired, or the disk may have room now.
_RETRY_REFUSED_SECONDS = 10
# The cache deletes bundles that go unused for days, so the one in service is marked as used this often.
_TOUCH_SECONDS = 3600


class BundleWatcher:
    """Loads the published bundle of the settings' catalogue whenever it changes.

    Attributes:
        name: The catalogue's name, or None for the unnamed one.
        registry: The catalogue's bundles in Redis.
        router: The router in service, or None until a bundle has loaded.
        queues: The queues in Redis that its catalogue delivers to.
        refused: The version of the published bundle, if it failed to load.
        gate: Checks the gate in service against the traffic and the audit, and tightens it.
    """

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._settings = redis, settings
        self.name = settings.catalog_name
        self._keys = Keys(settings.prefix, self.name)
        self.registry = BundleRegistry(redis, self._keys)
        self._cache = BundleCache(settings.home / "bundles", settings.cache_mb)
        self._bundle: Bundle | None = None
        self._indexes: IndexWatcher | None = None
        self._retry_at = self._touch_at = self._announce_at = 0.0
        self.router: Router | None = None
        self.queues: dict[str, RedisQueue] = {}
        self.refused: str | None = None
        self.gate = GateWatcher(redis, settings)

    def state(self) -> CatalogState:
        """Return what the worker's heartbeat says of this catalogue."""
        router, recent = self.router, metrics.recent_fallbacks[self.name].copy()
        shift = self.gate.shift.shift(router)
        return CatalogState(
            bundle=router.version if router else None,
            gate=self.gate.gate_status(router) if router else None,
            recent=len(recent),
            fallbacks=sum(recent),
            refused=self.refused,
            shift=shift.auc if shift else None,
            shift_warning=shift.warning if shift and shift.unlike else None,
            tightened=self.gate.description(router) if router else None,
            language_warning=FOREIGN_WARNING if self.gate.shift.is_foreign(router) else None,
        )

    def poll(self) -> None:
        """Switch to the published bundle if it has changed. If Redis has lost it, publish the one in service."""
        version = self.registry.current()
        if version is None:
            if self._bundle:
                self.registry.restore(self._bundle)
                log(logging.WARNING, "bundle_restored", bundle=self._bundle.version)
        elif self.router and self.router.version == version:
            self.refused = None
        elif version != self.refused or time.monotonic() >= self._retry_at:
            self._switch_to(version)
        if self._indexes:
            self._indexes.poll()
        if self.router:
            self.gate.poll(self.router)
        if self._bundle and time.monotonic() >= self._touch_at:
            self._touch_at = time.monotonic() + _TOUCH_SECONDS
            if self._cache.get(self._bundle.version) is None:
                # Another process evicted it, and it is needed if Redis loses its data.
                with suppress(BundleError, OSError):
                    self.registry.fetch(self._bundle.version, self._cache)
        if self._bundle and not self._settings.shadow and time.monotonic() >= self._announce_at:
            self._announce()

    def _announce(self) -> None:
        """Announce the queues. The first time for a bundle, also warn of deployments that share them."""
        announce_queues(self._redis, self._keys, self.queues)
        if not self._announce_at:
            for warning in shared_queue_warnings(self._redis, self._keys, self.queues):
                log(logging.WARNING, "queues_shared", error=warning)
        self._announce_at = time.monotonic() + ANNOUNCED_SECONDS / 3

    def _switch_to(self, version: str) -> None:
        """Load a bundle. If that fails and none is in service yet, load an earlier one, which other workers serve."""
        self.refused = None if self._load(version) else version
        self._retry_at = time.monotonic() + _RETRY_REFUSED_SECONDS
        if self.router is None:
            any(map(self._load, self.registry.earlier()))

    def _load(self, version: str) -> bool:
        try:
            bundle = self.registry.fetch(version, self._cache)
            chat = open_shared_chat(self._redis, self._settings, version)
            router = Router(bundle, chat, stopwatch=metrics.time_layer)
            router.warm_up()
            self.gate.poll(router)
            indexes = IndexWatcher(self._redis, self._keys, bundle, router)
            indexes.poll()
            queues = redis_queues(router.catalog)
        except RedisError:
            raise
        except Exception as error:  # Whatever is wrong with the new bundle, the old one keeps serving.
            metrics.BUNDLE_LOADS.of(self.name, "refused").inc()
            log(
                logging.ERROR,
                "bundle_refused",
                catalog=self.name,
                bundle=version,
                error=f"{type(error).__name__}: {error}",
            )
            return False
        outgoing = self.router.catalog.by_name if self.router else {}
        metrics.keep_scenes(self.name, {*outgoing, *router.catalog.by_name, CODE_SCENE})
        self._bundle, self._indexes, self.router, self.queues = bundle, indexes, router, queues
        self._announce_at = 0.0
        metrics.BUNDLE_LOADS.of(self.name, "loaded").inc()
        log(
            logging.INFO,
            "bundle_loaded",
            catalog=self.name,
            bundle=version,
            scenes=len(router.catalog.scenes),
            gate=router.gate.status,
        )
        if router.gate.warning:
            log(logging.WARNING, "calibration_lapsed", catalog=self.name, bundle=version, error=router.gate.warning)
        return True
