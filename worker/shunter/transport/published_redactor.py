"""The `redact` list of the published catalogue, for clients, which have no catalogue of their own."""

from redis import Redis

from shunter.catalog.redaction import DEFAULT_REDACTIONS, Redactor
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys

# Enough for the bundles of a few hundred catalogues.
_CACHED = 256
# A version is the hash of a bundle's content, so it means the same on every server.
_by_version: dict[str, Redactor] = {}


def published_redactor(redis: Redis, keys: Keys) -> Redactor:
    """Return the redactor of the bundle in service. If none is published, it is the default one."""
    registry = BundleRegistry(redis, keys)
    version = registry.current()
    if version is None:
        return Redactor(DEFAULT_REDACTIONS)
    redactor = _by_version.get(version)
    if redactor is None:
        if len(_by_version) > _CACHED:
            _by_version.clear()
        redactor = _by_version[version] = registry.catalog(version).redactor
    return redactor
