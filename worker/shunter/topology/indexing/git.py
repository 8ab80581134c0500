"""Read a clone's commits with git. Only a fetch may run programs that the clone's configuration names."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.errors import ShunterError
from shunter.text import printable

# Older commits describe code that is no longer there.
MAX_COMMITS = 2000
_BLOBS_AT_ONCE, _FETCH_SECONDS = 200, 300

# A repository's config can name programs to run for hooks, diffs, signatures, paging, watching files and fetching
# missing objects. Each of those is turned off.
_GIT = ("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_LOG = (
    *("log", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-merges", "--no-renames", "--relative"),
    *("--encoding=UTF-8", "--numstat", "-z", "--format=%x00%x00%B", f"--max-count={MAX_COMMITS}", "--", "."),
)
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
# Variables that would point git at another clone, as they do inside a hook.
_OTHER_CLONE = re.compile(r"GIT_(?:DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|PREFIX|NAMESPACE)")
_COMMIT = re.compile(r"\0\0([^\0]+)\0\n((?:[\d-]+\t[\d-]+\t[^\0]+\0)+)")
_EDIT = re.compile(r"(\d+)\t(\d+)\t([^\0]+)\0")
_NOT_THE_REQUEST = re.compile(r"^[\w-]+-(?:by|id): .*$|\(?#\d+\)?", re.IGNORECASE | re.MULTILINE)


class GitError(ShunterError):
    """A git command failed, or git is not installed."""


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit's message, and the number of lines added and removed in each text file."""

    message: str
    lines: dict[str, int]


def head_commit(root: Path) -> str | None:
    """Return the commit that is checked out, or None if `root` is no part of a commit in a git clone."""
    try:
        commit, _ = _git(root, "rev-parse", "HEAD", "HEAD:./").split()
    except GitError:
        return None
    return commit


def current_branch(root: Path) -> str:
    """Return the branch that is checked out, or HEAD if none is. Raises GitError."""
    return _git(root, "branch", "--show-current").strip() or "HEAD"


def fetch_upstream(root: Path, branch: str) -> None:
    """Fetch from the remote that `branch` tracks or, as in `origin/main`, belongs to, if any. Raises GitError."""
    tracked = _git(root, "for-each-ref", "--format=%(upstream:remotename)", f"refs/heads/{branch}").strip()
    if (remote := tracked or branch.partition("/")[0]) in _git(root, "remote").split():
        _run(root, ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", remote), remote=True)


def branch_tip(root: Path, branch: str) -> str:
    """Return the commit of the branch's upstream if that has commits which the branch lacks, else the branch's own."""
    upstream = _git(root, "for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}").strip()
    tips = [_resolve(root, name) for name in (branch, upstream)]
    if not tips[0]:
        raise GitError(f"{root} has no commit on a branch named {printable(branch, 80)!r}")
    is_behind = tips[1] and _git(root, "rev-list", "--max-count=1", f"{tips[0]}..{tips[1]}")
    return tips[1] if is_behind else tips[0]


def list_blobs(root: Path, commit: str) -> Iterator[tuple[str, str, int]]:
    """Yield the path from `root`, the object id and the size of each regular file in a commit. Raises GitError."""
    listing = _run(root, ("ls-tree", "-r", "-z", "--long", commit)).decode(errors="surrogateescape")
    for details, _, path in (entry.partition("\t") for entry in listing.split("\0") if entry.startswith("100")):
        _, _, blob, size = details.split()
        if not size.isdigit():
            raise GitError(f"{root} lacks the content of {printable(path, 80)}; clone it without --filter")
        yield path, blob, int(size)


def read_blobs(root: Path, blobs: Sequence[str]) -> Iterator[bytes]:
    """Yield the content of each object. Raises GitError."""
    for start in range(0, len(blobs), _BLOBS_AT_ONCE):
        batch = blobs[start : start + _BLOBS_AT_ONCE]
        output = io.BytesIO(_run(root, ("cat-file", "--batch=%(objectsize)"), "\n".join(batch).encode()))
        for _ in batch:
            # A line with the size comes before the content, and a line break after it.
            yield output.read(int(output.readline()) + 1)[:-1]


def read_history(root: Path) -> list[Commit]:
    """Return the latest commits that touch `root`, newest first. Raises GitError."""
    return [
        Commit(
            _NOT_THE_REQUEST.sub("", message).strip(),
            {path: int(added) + int(removed) for added, removed, path in _EDIT.findall(edits)},
        )
        for message, edits in _COMMIT.findall(_git(root, *_LOG))
    ]


def _resolve(root: Path, name: str) -> str:
    """Return the commit that a name refers to, or "" if there is none."""
    try:
        return _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
    except GitError:
        return ""


def _git(root: Path, *arguments: str) -> str:
    return _run(root, arguments).decode(errors="replace")


def _run(root: Path, arguments: Sequence[str], stdin: bytes = b"", remote: bool = False) -> bytes:
    """Return the output of a git command. It can reach a remote only if `remote` is set. Raises GitError."""
    if not shutil.which("git"):
        raise GitError("this needs git; install it, or put it on PATH")
    inherited = {name: value for name, value in os.environ.items() if not _OTHER_CLONE.fullmatch(name)}
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            cwd=root,
            env=inherited | ({"GIT_TERMINAL_PROMPT": "0"} if remote else _NO_FETCHING),
            input=stdin,
            capture_output=True,
            check=False,
            timeout=_FETCH_SECONDS if remote else None,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish within {_FETCH_SECONDS} s in {root}") from None
    if done.returncode:
        raise GitError(f"git failed in {root}: {printable(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout
