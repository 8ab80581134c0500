"""Read a clone's commits with git, without running the programs that its configuration may name."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shunter.errors import ShunterError
from shunter.text import printable

# Older commits describe code that is no longer there.
MAX_COMMITS = 2000

# A repository's config can name programs to run for hooks, diffs, signatures, paging, watching files and fetching
# missing objects. Each of those is turned off.
_GIT = ("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_LOG = (
    *("log", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-merges", "--no-renames", "--relative"),
    *("--encoding=UTF-8", "--numstat", "-z", "--format=%x00%x00%B", f"--max-count={MAX_COMMITS}", "--", "."),
)
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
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


def run_git(folder: Path, *arguments: str) -> str:
    """Return what a git command prints in `folder`. It reaches no remote. Raises GitError."""
    if not shutil.which("git"):
        raise GitError("this needs git; install it, or put it on PATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        [*_GIT, *arguments], cwd=folder, env=inherited | _NO_FETCHING, capture_output=True, check=False
    )
    if done.returncode:
        raise GitError(f"git failed in {folder}: {printable(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout.decode(errors="replace")


def head_commit(root: Path) -> str | None:
    """Return the commit that is checked out, or None if `root` is no part of a commit in a git clone."""
    try:
        commit, _ = run_git(root, "rev-parse", "HEAD", "HEAD:./").split()
    except GitError:
        return None
    return commit


def read_history(root: Path) -> list[Commit]:
    """Return the latest commits that touch `root`, newest first. Raises GitError."""
    return [
        Commit(
            _NOT_THE_REQUEST.sub("", message).strip(),
            {path: int(added) + int(removed) for added, removed, path in _EDIT.findall(edits)},
        )
        for message, edits in _COMMIT.findall(run_git(root, *_LOG))
    ]
