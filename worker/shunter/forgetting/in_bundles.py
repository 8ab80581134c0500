"""Finds and deletes the bundles that hold a selected request: in Redis, and in this machine's cache of them."""

from collections import Counter
from collections.abc import Callable

from shunter.bundle.cache import BundleCache
from shunter.bundle.parts import Bundle
from shunter.catalog.model import Catalog
from shunter.messages import from_json
from shunter.router import CATALOG
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry


def published_catalogs(registry: BundleRegistry) -> dict[str, Catalog]:
    """Return the catalogue of each kept bundle by its version, the one in service first."""
    return {version: registry.catalog(version) for version in filter(None, [registry.current(), *registry.earlier()])}


def sweep_bundles(
    registry: BundleRegistry, settings: Settings, holds: Callable[[Catalog], bool], spared: str | None, delete: bool
) -> Counter[str]:
    """Count the bundles whose catalogue `holds` a selected request, and delete them if asked, except `spared`."""
    versions = [version for version, one in published_catalogs(registry).items() if version != spared and holds(one)]
    for version in versions if delete else ():
        registry.drop(version)

    def is_unwanted(bundle: Bundle) -> bool:
        return bundle.version != spared and holds(from_json(Catalog, bundle.parts[CATALOG], "catalogue"))

    cached = BundleCache(settings.home / "bundles").forget(is_unwanted, delete)
    return Counter({"earlier bundles": len(versions), "cached bundles": cached})
