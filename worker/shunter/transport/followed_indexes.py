"""Stores the index of each followed repository in Redis, apart from bundles and their history."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from redis import Redis

from shunter.bundle.parts import Bundle, Parts, digest, read_manifest
from shunter.transport.bundle_registry import CHUNK_BYTES, UPLOAD_SECONDS
from shunter.transport.keys import Keys


class FollowedIndexes:
    """Keeps one index for each repository: a hash with a `version`, a bundle's `manifest` and the parts in chunks."""

    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis: Any = redis
        self._keys = keys

    def version(self, repo: str) -> str | None:
        """Return the version of the stored index, or None if there is none."""
        version = self._redis.hget(self._key(repo), "version")
        return version.decode() if version else None

    def put(self, repo: str, parts: Parts) -> str:
        """Replace the stored index in one step, and return its version."""
        bundle, upload = Bundle.of(parts), self._keys.key("index-upload", uuid4().hex)
        fields: dict[str, Any] = {"version": bundle.version, "manifest": bundle.manifest}
        for name, data in parts.items():
            starts = range(0, len(data), CHUNK_BYTES)
            fields |= {f"{name}:{number}": data[start : start + CHUNK_BYTES] for number, start in enumerate(starts)}
        for field, value in fields.items():
            self._redis.pipeline().hset(upload, field, value).expire(upload, UPLOAD_SECONDS).execute()
        self._redis.pipeline().persist(upload).rename(upload, self._key(repo)).execute()
        return bundle.version

    def get(self, repo: str, version: str) -> Parts | None:
        """Return the parts of that version, or None if it was replaced meanwhile or is damaged."""
        stored, manifest = self._redis.hmget(self._key(repo), "version", "manifest")
        if stored != version.encode():
            return None
        parts = {}
        for name, expected in read_manifest(version, manifest or b"").items():
            chunks: list[bytes] = []
            while chunk := self._redis.hget(self._key(repo), f"{name}:{len(chunks)}"):
                chunks.append(chunk)
            parts[name] = b"".join(chunks)
            if digest(parts[name]) != expected:
                return None
        return parts

    def drop(self, repos: Iterable[str]) -> None:
        """Delete the stored indexes, so that workers search those of their bundle."""
        for repo in repos:
            self._redis.delete(self._key(repo))

    def _key(self, repo: str) -> str:
        return self._keys.catalog_key("index", repo)
