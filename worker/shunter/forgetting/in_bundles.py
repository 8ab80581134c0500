"""Finds and deletes the bundles that hold a selected request: in Redis, and in this machine's cache of them."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog
from shunter.messages import from_json
from shunter.router import CATALOG
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys


def published_catalogs(registry: BundleRegistry) -> dict[str, Catalog]:
    """Return the catalogue of each kept bundle by its version, the one in service first."""
    return {version: registry.catalog(version) for version in filter(None, [registry.current(), *registry.earlier()])}


class BundlesWithVectors:
    """The bundles that may have been fitted on a learned row that has since been removed.

    A bundle has the vectors of its learned rows but not their texts, so nothing in it shows which rows those were.
    Every bundle from before a removal therefore counts. They are listed in Redis until they can be deleted.
    """

    def __init__(self, redis: Any, keys: Keys, dry_run: bool) -> None:
        self._redis = redis
        self._key = keys.catalog_key("bundle", "forgotten", "1")
        self._dry_run = dry_run
        self.versions: set[str] = {version.decode() for version in self._redis.smembers(self._key)}

    def add(self, versions: Collection[str]) -> None:
        self.versions.update(versions)
        if versions and not self._dry_run:
            self._redis.sadd(self._key, *versions)

    def keep_only(self, version: str | None) -> None:
        """Stop listing the other bundles, which have been deleted."""
        deleted = self.versions - {version}
        if deleted and not self._dry_run:
            self._redis.srem(self._key, *deleted)


def sweep_bundles(
    registry: BundleRegistry,
    settings: Settings,
    holds: Callable[[str, Catalog], bool],
    spared: str | None,
    delete: bool,
) -> Counter[str]:
    """Count the bundles whose version and catalogue `holds` accepts, and delete them if asked, except `spared`."""
    published = published_catalogs(registry)
    versions = [version for version, catalog in published.items() if version != spared and holds(version, catalog)]
    for version in versions if delete else ():
        registry.drop(version)

    def is_unwanted(bundle: Bundle) -> bool:
        catalog = from_json(Catalog, bundle.parts[CATALOG], "catalogue")
        return bundle.version != spared and holds(bundle.version, catalog)

    cached = BundleCache(settings.home / "bundles").forget(is_unwanted, delete)
    return Counter({"earlier bundles": len(versions), "cached bundles": cached})
