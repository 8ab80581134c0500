"""Bundles on disk. A part is stored once under its digest, however many bundles share it."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from shunter.bundle.parts import Bundle, Parts, digest, read_manifest
from shunter.errors import BundleError

# What has not been used for this long is deleted, and compiled or fetched again if it is ever needed.
_KEEP_SECONDS = 7 * 24 * 3600
# A part that belongs to no bundle is kept this long, since another process may be storing the rest of its bundle.
_UNLABELLED_SECONDS = 3600


class BundleCache:
    """A folder of bundles that several processes may share. A bundle is found by a label that the caller chooses.

    Whatever is damaged counts as missing. Past `max_megabytes`, the bundles that were used longest ago are deleted.
    """

    def __init__(self, folder: Path, max_megabytes: float = float("inf")) -> None:
        self._folder = folder
        self._max_bytes = max_megabytes * 2**20

    def put(self, bundle: Bundle, label: str) -> Bundle:
        """Store a bundle under a label, and return a copy that reads its parts from disk."""
        for name, key in bundle.digests.items():
            if not self.holds(key):
                self.put_part(bundle.parts[name])
        self._write(f"label-{label}", bundle.manifest)
        self._prune(f"label-{label}")
        return self.open(bundle.digests)

    def get(self, label: str) -> Bundle | None:
        """Return the bundle under a label, or None if it is missing or damaged."""
        digests = self._digests(f"label-{label}")
        if not digests or not all(map(self.holds, digests.values())):
            return None
        with suppress(FileNotFoundError):
            os.utime(self._folder / f"label-{label}")
        return self.open(digests)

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

    def forget(self, matches: Callable[[Bundle], bool], delete: bool = True) -> int:
        """Return the number of bundles that match and, with `delete`, remove them and the parts that only they have."""
        bundles = {path: self._digests(path.name) for path in self._folder.glob("label-*")}
        unwanted = []
        for path, digests in bundles.items():
            with suppress(FileNotFoundError):
                if digests and matches(self.open(digests)):
                    unwanted.append(path)
        shared = {key for path, digests in bundles.items() if path not in unwanted for key in digests.values()}
        for path in unwanted if delete else ():
            for name in [*(set(bundles[path].values()) - shared), path.name]:
                (self._folder / name).unlink(missing_ok=True)
        return len(unwanted)

    def put_part(self, data: bytes) -> None:
        self._write(digest(data), data)

    def _digests(self, label_file: str) -> dict[str, str]:
        """Return the digest of each part that a label names, or nothing if its file is missing or damaged."""
        try:
            manifest = (self._folder / label_file).read_bytes()
            digests = read_manifest(digest(manifest)[:12], manifest)
            return digests if all(re.fullmatch("[0-9a-f]{64}", key) for key in digests.values()) else {}
        except (FileNotFoundError, BundleError, ValueError, LookupError, TypeError):
            return {}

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

    def _prune(self, newest: str) -> None:
        """Delete the bundles that are too old or past the size limit, but never the one labelled `newest`."""
        files, now = {}, time.time()
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another process shares the folder.
                files[path.name] = path.stat()
        labels = [name for name in files if name.startswith("label-")]
        kept: set[str] = set()
        evicted: set[str] = set()
        size = 0
        for label in sorted(labels, key=lambda name: (name != newest, -files[name].st_mtime)):
            added = {label, *self._digests(label).values()} - kept
            size += sum(files[name].st_size for name in added if name in files)
            fits = size <= self._max_bytes and now - files[label].st_mtime < _KEEP_SECONDS
            (kept if fits or label == newest else evicted).update(added)
        for name in files.keys() - kept:
            grace = _KEEP_SECONDS if name.startswith("lock-") else _UNLABELLED_SECONDS
            if name in evicted or now - files[name].st_mtime > grace:
                (self._folder / name).unlink(missing_ok=True)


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
