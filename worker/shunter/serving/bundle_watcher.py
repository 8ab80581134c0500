"""Keeps a worker on the bundle that is published."""

import logging
import time

from redis import Redis, RedisError

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle
from shunter.catalog.model import CODE_SCENE
from shunter.errors import BundleError
from shunter.router import Router
from shunter.serving import metrics
from shunter.serving.logs import log
from shunter.serving.shared_llm import open_shared_chat
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys

# A refused bundle may have been published again whole, or the disk may have room again.
_RETRY_REFUSED_SECONDS = 10
# The shelf deletes what nobody has used for days.
_TOUCH_SECONDS = 3600


class BundleWatcher:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._settings = redis, settings
        self._registry = BundleRegistry(redis, Keys(settings.prefix))
        self._shelf = BundleCache(settings.home / "bundles")
        self._bundle: Bundle | None = None
        self._retry_at = self._touch_at = 0.0
        self.router: Router | None = None
        self.refused: str | None = None

    def require_router(self) -> Router:
        if self.router is None:
            raise BundleError("no bundle is published; run `shunter publish --catalog DIR`")
        return self.router

    def poll(self) -> None:
        version = self._registry.current()
        if version is None:
            if self._bundle:
                self._registry.restore(self._bundle)
                log(logging.WARNING, "bundle_restored", bundle=self._bundle.version)
        elif self.router and self.router.version == version:
            self.refused = None
        elif version != self.refused or time.monotonic() >= self._retry_at:
            self._follow(version)
        if self._bundle and time.monotonic() >= self._touch_at:
            self._touch_at = time.monotonic() + _TOUCH_SECONDS
            self._shelf.get(self._bundle.version)

    def _follow(self, version: str) -> None:
        """A worker that starts under a broken bundle serves an earlier one, as its peers do."""
        self.refused = None if self._load(version) else version
        self._retry_at = time.monotonic() + _RETRY_REFUSED_SECONDS
        if self.router is None:
            any(map(self._load, self._registry.earlier()))

    def _load(self, version: str) -> bool:
        try:
            bundle = self._registry.fetch(version, self._shelf)
            chat = open_shared_chat(self._redis, self._settings, version)
            router = Router(bundle, chat, stopwatch=metrics.time_layer)
            router.warm_up()
        except RedisError:
            raise
        except Exception as error:  # Whatever is wrong with the new bundle, the old one keeps serving.
            metrics.BUNDLE_LOADS.labels("refused").inc()
            log(logging.ERROR, "bundle_refused", bundle=version, error=f"{type(error).__name__}: {error}")
            return False
        outgoing = self.router.catalog.by_name if self.router else {}
        metrics.keep_scenes({*outgoing, *router.catalog.by_name, CODE_SCENE})
        self._bundle, self.router = bundle, router
        metrics.BUNDLE_LOADS.labels("loaded").inc()
        log(logging.INFO, "bundle_loaded", bundle=version, scenes=len(router.catalog.scenes), gate=router.gate.status)
        if router.gate.warning:
            log(logging.WARNING, "calibration_lapsed", bundle=version, error=router.gate.warning)
        return True
