"""Read a clone's commits with git. Only a fetch may run programs that the clone's configuration names."""

import io
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from shunter.errors import ShunterError
from shunter.text import printable

log = logging.getLogger(__name__)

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


class UntrustedClone(GitError):
    """git refuses to read a clone that belongs to another user."""


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit's message, and the number of lines added and removed in each text file."""

    message: str
    lines: dict[str, int]


def head_commit(root: Path) -> str | None:
    """Return the commit that is checked out, or None if `root` is no part of a commit in a git clone."""
    try:
        commit, _ = _git(root, "rev-parse", "HEAD", "HEAD:./").split()
    except UntrustedClone as error:
        log.warning("going on without the commit and the history: %s", error)
        return None
    except GitError:
        return None
    return commit


def current_branch(root: Path) -> str:
    """Return the branch that is checked out, or HEAD if none is. Raises GitError."""
    return _git(root, "branch", "--show-current").strip() or "HEAD"


def fetch_upstream(root: Path, branch: str) -> None:
    """Fetch what the remote has for `branch`, if there is a remote. Raises GitError.

    It goes to a ref of Shunter's own, since bare, mirror and detached clones have no remote-tracking branch for it.
    """
    source = _remote_branch(root, branch)
    if source:
        remote, name = source
        options = ("--quiet", "--no-tags", "--no-recurse-submodules")
        _run(root, ("fetch", *options, "--", remote, f"+{name}:{_fetched_ref(branch)}"), remote=True)


def branch_tip(root: Path, branch: str) -> str:
    """Return the remote's commit of the branch if that has commits which the branch lacks, else the branch's own."""
    tip = ""
    for name in filter(None, (branch, _upstream(root, branch, "upstream"), _fetched_ref(branch))):
        commit = _resolve(root, name)
        if commit and (not tip or _git(root, "rev-list", "--max-count=1", f"{tip}..{commit}")):
            tip = commit
    if not tip:
        raise GitError(f"{root} has no commit on a branch named {printable(branch, 80)!r}")
    return tip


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


def _remote_branch(root: Path, branch: str) -> tuple[str, str] | None:
    """Return the remote that a branch comes from, and its name there. For HEAD that is the remote's default branch."""
    remotes = _git(root, "remote").split()
    tracked = _upstream(root, branch, "upstream:remotename")
    if tracked in remotes:
        return tracked, _upstream(root, branch, "upstream:remoteref")
    remote, slash, name = branch.partition("/")
    if slash and remote in remotes:
        return remote, name
    if not remotes:
        return None
    return ("origin" if "origin" in remotes else remotes[0]), branch


def _upstream(root: Path, branch: str, field: str) -> str:
    return _git(root, "for-each-ref", f"--format=%({field})", f"refs/heads/{branch}").strip()


def _fetched_ref(branch: str) -> str:
    return f"refs/shunter/{quote(branch, safe='')}"


def _resolve(root: Path, name: str) -> str:
    """Return the commit that a name refers to, or "" if there is none. Raises GitError."""
    found = _run(root, ("cat-file", "--batch-check=%(objectname)"), f"{name}^{{commit}}".encode()).strip()
    return found.decode() if found.isalnum() else ""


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
    if done.returncode and b"safe.directory" in done.stderr:
        raise UntrustedClone(
            f"git reports dubious ownership of {root}, which belongs to another user; run as that user, "
            "or trust the clone with `git config --global --add safe.directory PATH`"
        )
    if done.returncode:
        raise GitError(f"git failed in {root}: {printable(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout
