"""Keeps a worker on every catalogue that is published."""

import logging
import threading
from collections.abc import Callable

from redis import Redis

from shunter.errors import UnknownCatalog
from shunter.router import Router
from shunter.serving import metrics
from shunter.serving.bundle_watcher import BundleWatcher
from shunter.serving.logs import log
from shunter.serving.recent_traffic import recent_traffic
from shunter.settings import Settings
from shunter.transport.bundle_registry import catalog_names
from shunter.transport.keys import Keys

# Returns the router in service for a catalogue's name, where None is the unnamed catalogue. Raises InvalidMessage.
RouterOf = Callable[[str | None], Router]


class CatalogWatcher:
    """Has a `BundleWatcher` for each catalogue. Their routers share an encoder wherever it is the same one.

    Attributes:
        watchers: The watchers by the name of their catalogue. It is replaced, never changed, so any thread may read it.
    """

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._settings = redis, settings
        self._loading = threading.Lock()
        self.watchers: dict[str | None, BundleWatcher] = {None: self._new_watcher(None)}

    @property
    def can_serve(self) -> bool:
        """Whether a catalogue is loaded. If the unnamed one is published, it must be that one."""
        unnamed = self.watchers[None]
        return bool(unnamed.router or (not unnamed.refused and any(each.router for each in self.watchers.values())))

    def router(self, name: str | None) -> Router:
        """Return a catalogue's router. One that was published since the last poll is loaded now.

        Raises InvalidMessage if the name is malformed, and UnknownCatalog if it is not published or does not load.
        """
        watcher = self.watchers.get(name) or self._new_watcher(name)
        if watcher.router is None:
            watcher.registry.require_published()
            watcher = self._poll(name)
        if watcher.router is None:
            which = f"the catalogue {name!r}" if name else "the unnamed catalogue"
            raise UnknownCatalog(f"a worker could not load {which}; its log says why")
        return watcher.router

    def poll(self) -> None:
        """Follow each catalogue's published bundle, load new catalogues, and drop those that were removed."""
        for name in dict.fromkeys([*self.watchers, *catalog_names(self._redis, Keys(self._settings.prefix))]):
            watcher = self._poll(name)
            if watcher.router:
                watcher.gate.shift.poll(watcher.router)

    def join(self) -> None:
        """Wait for the measurements that run in the background. They take turns, so all are hurried first."""
        for watcher in self.watchers.values():
            watcher.gate.shift.hurry()
        for watcher in self.watchers.values():
            watcher.gate.shift.join()

    def _poll(self, name: str | None) -> BundleWatcher:
        with self._loading:
            watcher = self.watchers.get(name) or self._new_watcher(name)
            if name and watcher.registry.was_removed():
                self.watchers = {other: each for other, each in self.watchers.items() if other != name}
                metrics.forget_catalog(name)
                recent_traffic.pop(name, None)
                log(logging.INFO, "catalog_removed", catalog=name)
            else:
                self.watchers = {**self.watchers, name: watcher}
                watcher.poll()
            return watcher

    def _new_watcher(self, name: str | None) -> BundleWatcher:
        return BundleWatcher(self._redis, self._settings.for_catalog(name))
