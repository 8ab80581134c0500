"""Stores published bundles in Redis. It keeps the last few of each catalogue, and workers serve the newest.

Parts are stored under their digests, so catalogues that have the same encoder share one copy of it.
"""

from typing import TYPE_CHECKING, Any

import orjson
from redis import Redis

from shunter.bundle.parts import Bundle, digest, read_manifest
from shunter.catalog.model import Catalog
from shunter.errors import BundleError, UnknownCatalog
from shunter.messages import from_json
from shunter.transport.connection import load_script
from shunter.transport.keys import Keys

if TYPE_CHECKING:
    from shunter.bundle.cache import BundleCache

KEPT = 5
_CATALOG = "catalog.json"
# Small enough to cross a slow link within the socket's timeout, and not to stall Redis. It leaves room
# for Redis's header, since a value just over 2 MiB is allocated 2.5 MiB.
CHUNK_BYTES = (2 << 20) - 64
# A part that no kept bundle uses expires after this long, so that a worker that is fetching it can finish.
_GRACE_SECONDS = 120
UPLOAD_SECONDS = 3600
# A removal is remembered this long, so that a worker that missed it does not take it for a loss of data.
_REMOVED_SECONDS = 7 * 24 * 3600


def catalog_names(redis: Redis, keys: Keys) -> list[str]:
    """Return the names under which catalogues are published, sorted. The unnamed catalogue is not among them."""
    names: Any = redis.smembers(keys.catalog_names)
    return sorted(name.decode() for name in names)


class BundleRegistry:
    """Publishes, fetches and rolls back the bundles of the catalogue that `keys` names."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys
        own = [keys.catalog_key("bundle", name) for name in ("history", "manifests", "seen", "pinned", "switched")]
        self._history, self._manifests = own[:2]
        self._removed = f"{keys.catalog_names}:removed:{keys.catalog or ''}"
        self._abandoned = keys.catalog_key("bundle", "abandoned")
        self._script_keys = [*own, keys.catalog_names, self._removed, self._abandoned]
        self._part_prefix = keys.key("bundle", "part", "")
        self._script = load_script(redis, "switch")

    def current(self) -> str | None:
        """Return the version that workers should serve, or None if none is published."""
        version = self._redis.lindex(self._history, 0)
        return version.decode() if version else None

    def require_published(self) -> None:
        """Raise UnknownCatalog unless the catalogue has a current bundle."""
        if self.current():
            return
        if (name := self._keys.catalog) is None:
            raise UnknownCatalog("no catalogue is published without a name; give `catalog`, or run `shunter publish`")
        # Producers read this, so it does not list the other tenants.
        raise UnknownCatalog(
            f"unknown catalogue {name!r}; check it in `shunter status`, or run `shunter publish --name`"
        )

    def was_removed(self) -> bool:
        """Return whether the catalogue was removed, and has not been published since."""
        return bool(self._redis.exists(self._removed))

    def earlier(self) -> list[str]:
        """Return the kept versions before the current one, newest first."""
        return [version.decode() for version in self._redis.lrange(self._history, 1, -1)]

    def switched(self) -> float | None:
        """Return when the current bundle became current, in seconds since the epoch."""
        stored = self._redis.get(self._keys.catalog_key("bundle", "switched"))
        return float(stored) if stored else None

    def abandoned(self) -> str | None:
        """Return the version that was last rolled back, unless a bundle has been published since."""
        version = self._redis.get(self._abandoned)
        return version.decode() if version else None

    def publish(self, bundle: Bundle) -> None:
        """Make this bundle the current one. All its parts are uploaded again, which repairs a damaged one."""
        self._switch_to(bundle, "publish")

    def offer(self, bundle: Bundle, edited: float) -> str:
        """Publish a starting worker's bundle, unless that would undo a later publish or rollback.

        `edited` is when its catalogue last changed. Return the version that is then current.
        """
        return self._switch_to(bundle, "offer", edited=edited)

    def succeed(self, live: str, bundle: Bundle) -> str:
        """Publish the bundle only if the version `live` is still current. Return the version that is then current."""
        return self._switch_to(bundle, "succeed", live=live)

    def restore(self, bundle: Bundle) -> None:
        """Publish the bundle only if none is published, as happens when Redis has lost its data."""
        self._switch_to(bundle, "restore")

    def rollback(self, live: str | None = None) -> str:
        """Go back to the previous bundle and return its version. Raises BundleError if there is none.

        If `live` is given and is no longer current, nothing changes.
        """
        abandoned = live or self.current()
        version = self._run(action="rollback", version=abandoned)
        if version is None or version == abandoned:
            raise BundleError("there is no earlier bundle to return to; use `shunter publish`")
        return version

    def remove(self) -> None:
        """Delete a named catalogue, with its bundles, samples, labels and indexes. Raises UnknownCatalog."""
        assert self._keys.catalog
        if not self.was_removed():
            self.require_published()
        self._run(action="remove", remembered=_REMOVED_SECONDS)
        for key in self._redis.scan_iter(self._keys.catalog_key("*"), 10_000):
            self._redis.unlink(key)

    def drop(self, version: str) -> None:
        """Delete an earlier bundle. Its parts go at once, unless another bundle has them too."""
        parts = [self._part_prefix + key for key in self._digests(version).values()]
        self._run(action="drop", version=version)
        for part in parts:
            # This shortens an expiry that the script has set, and gives none to a part that is in use.
            self._redis.pexpire(part, 0, xx=True)

    def fetch(self, version: str, cache: "BundleCache") -> Bundle:
        """Return a bundle, after downloading and verifying the parts that the local cache lacks."""
        digests = self._digests(version)
        for name, key in digests.items():
            if not cache.holds(key):
                cache.put_part(self._download(name, key))
        return cache.put(cache.open(digests), version)

    def catalog(self, version: str) -> Catalog:
        """Return the catalogue of a kept bundle, without downloading the rest of it."""
        return from_json(Catalog, self._download(_CATALOG, self._digests(version)[_CATALOG]), "catalogue")

    def _digests(self, version: str) -> dict[str, str]:
        return read_manifest(version, self._redis.hget(self._manifests, version) or b"")

    def _switch_to(self, bundle: Bundle, action: str, **details: float | str) -> str:
        for name, key in bundle.digests.items():
            if action == "publish" or not self._redis.hexists(self._part_prefix + key, "chunks"):
                self._upload(self._part_prefix + key, bundle.parts[name])
        version = self._run(action=action, version=bundle.version, manifest=bundle.manifest.decode(), **details)
        if version is None:
            raise BundleError("a part of the bundle vanished from Redis while it was being published; try again")
        return version

    def _run(self, **arguments: Any) -> str | None:
        arguments |= {"part_prefix": self._part_prefix, "kept": KEPT, "grace": _GRACE_SECONDS}
        arguments |= {"prefix": self._keys.prefix, "name": self._keys.catalog or ""}
        version: Any = self._script(self._script_keys, [orjson.dumps(arguments)])
        return version.decode() if version else None

    def _upload(self, key: str, data: bytes) -> None:
        """Store a part in chunks. The count is written last, to mark it complete. It expires unless published."""
        in_use = self._redis.ttl(key) == -1
        chunks = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
        for field, value in [*enumerate(chunks), ("chunks", len(chunks))]:
            write = self._redis.pipeline().hset(key, field, value)
            (write if in_use else write.expire(key, UPLOAD_SECONDS)).execute()

    def _download(self, name: str, key: str) -> bytes:
        stored = self._part_prefix + key
        chunks = range(int(self._redis.hget(stored, "chunks") or 0))
        data = b"".join(self._redis.hget(stored, index) or b"" for index in chunks)
        if digest(data) != key:
            raise BundleError(f"the part {name!r} is missing or damaged in Redis; publish the catalogue again")
        return data
