"""Bundles on disk. A part is stored once under its digest, however many bundles share it."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from shunter.bundle.parts import Bundle, Parts, digest, read_manifest
from shunter.errors import BundleError

# What has not been used for this long is deleted, and compiled or fetched again if it is ever needed.
_KEEP_SECONDS = 7 * 24 * 3600


class BundleCache:
    """A folder of bundles that several processes may share. A bundle is found by a label that the caller chooses."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, bundle: Bundle, label: str) -> Bundle:
        """Store a bundle under a label, and return a copy that reads its parts from disk."""
        for name, key in bundle.digests.items():
            if not self.holds(key):
                self.put_part(bundle.parts[name])
        self._write(f"label-{label}", bundle.manifest)
        self._prune()
        return self.open(bundle.digests)

    def get(self, label: str) -> Bundle | None:
        """Return the bundle under a label, or None if it is missing or one of its parts is damaged."""
        try:
            manifest = self._read(f"label-{label}")
        except FileNotFoundError:
            return None
        digests = read_manifest(digest(manifest)[:12], manifest)
        return self.open(digests) if all(map(self.holds, digests.values())) else None

    def once(self, label: str, make: Callable[[], Parts]) -> Bundle:
        """Return the bundle under a label, making it if it is missing. Other processes wait while one makes it."""
        with FileLock(self._folder / f"lock-{label}"):
            return self.get(label) or self.put(Bundle.of(make()), label)

    def open(self, digests: Mapping[str, str]) -> Bundle:
        """Return a bundle that reads these parts from the cache when they are needed."""
        return Bundle(digests, _CachedParts(self, digests))

    def holds(self, key: str) -> bool:
        """Return whether the part with this digest is stored and undamaged."""
        try:
            return digest(self._read(key)) == key
        except FileNotFoundError:
            return False

    def put_part(self, data: bytes) -> None:
        self._write(digest(data), data)

    def _read(self, name: str) -> bytes:
        if not re.fullmatch(r"[\w-]+", name):
            raise BundleError(f"{name!r} is not the digest of a part")
        os.utime(self._folder / name)
        return (self._folder / name).read_bytes()

    def _write(self, name: str, data: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(data)
        Path(file.name).replace(self._folder / name)

    def _prune(self) -> None:
        for path in self._folder.iterdir():
            try:
                if path.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    path.unlink()
            except FileNotFoundError:
                continue  # Another process shares the folder.


class _CachedParts(Mapping[str, bytes]):
    def __init__(self, cache: BundleCache, digests: Mapping[str, str]) -> None:
        self._cache, self._digests = cache, digests

    def __getitem__(self, name: str) -> bytes:
        return self._cache._read(self._digests[name])

    def __contains__(self, name: object) -> bool:
        return name in self._digests

    def __iter__(self) -> Iterator[str]:
        return iter(self._digests)

    def __len__(self) -> int:
        return len(self._digests)
