"""Where the files to index come from: a folder as it is, or a commit of a git clone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shunter.topology.indexing.git import head_commit, list_blobs, read_blobs
from shunter.topology.indexing.walk import MAX_BYTES, is_always_ignored, walk


@dataclass(frozen=True)
class WorkingTree:
    """The files in `root` that git would not ignore, uncommitted edits included."""

    root: Path

    @property
    def cache_key(self) -> str:
        return str(self.root)

    @property
    def commit(self) -> str | None:
        return head_commit(self.root)

    def stamps(self) -> dict[str, str]:
        """Return a value for each path that changes with the file. The ctime catches an edit that hides its mtime."""
        return {path: f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}" for path, stat in walk(self.root)}

    def read(self, paths: Sequence[str]) -> Iterator[bytes]:
        return ((self.root / path).read_bytes() for path in paths)


@dataclass(frozen=True)
class CommitTree:
    """The files under `root` at `commit`. They are read from git's objects, so the checkout is not touched."""

    root: Path
    commit: str

    @property
    def cache_key(self) -> str:
        return str(self.root / ".git")

    def stamps(self) -> dict[str, str]:
        """Return the id of each path's content."""
        return self._blobs

    def read(self, paths: Sequence[str]) -> Iterator[bytes]:
        return read_blobs(self.root, [self._blobs[path] for path in paths])

    @cached_property
    def _blobs(self) -> dict[str, str]:
        return {
            path: blob
            for path, blob, size in list_blobs(self.root, self.commit)
            if size <= MAX_BYTES and path.isprintable() and not is_always_ignored(path)
        }


Source = WorkingTree | CommitTree
