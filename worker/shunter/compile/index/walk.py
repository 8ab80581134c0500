"""Which files of a checkout are worth indexing. Nothing here follows a link or runs a program."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

# Past a megabyte, or with lines this long on average, a file is data or minified rather than written.
MAX_BYTES = 1 << 20
MAX_MEAN_LINE = 500

_NEVER = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", "node_modules/", "__pycache__/", ".venv/", ".tox/", "*.egg-info/", "*.dist-info/"),
        *("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*.min.js", "*.min.css", "*.map", "*.svg", "*.snap"),
        *("*_pb2.py", "*_pb2_grpc.py", "*.pb.go", ".env", ".env.*", "*.pem", "*.key"),
    ]
)
_GENERATED = re.compile(
    rb"^\W+(?:.*@generated|(?:code |this file (?:is|was) )?(?:auto-?|automatically )generated\b|.*generated.*do not edit)",
    re.IGNORECASE | re.MULTILINE,
)

Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each regular file that git would not ignore, by its path from the root."""
    pending: list[tuple[str, Rules]] = [("", _rules(root / ".git/info/exclude", ""))]
    while pending:
        folder, inherited = pending.pop()
        rules = inherited + _rules(root / folder / ".gitignore", folder)
        for entry in _entries(root / folder):
            path = folder + entry.name
            if entry.is_dir(follow_symlinks=False):
                if not _ignored(f"{path}/", rules):
                    pending.append((f"{path}/", rules))
            elif entry.is_file(follow_symlinks=False) and not _ignored(path, rules):
                stat = entry.stat(follow_symlinks=False)
                if stat.st_size <= MAX_BYTES:
                    yield path, stat


def is_written(content: bytes) -> bool:
    """Whether this is text that a person wrote, and neither binary nor generated."""
    dense = len(content) > MAX_MEAN_LINE * (content.count(b"\n") + 2)
    return not (dense or b"\0" in content or _GENERATED.search(content[:400]))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """A name with a control character or undecodable bytes could not travel in a message."""
    with os.scandir(folder) as entries:
        return [entry for entry in entries if entry.name.isprintable()]


def _rules(file: Path, folder: str) -> Rules:
    if file.is_symlink() or not file.is_file():
        return ()
    lines = file.read_text("utf-8-sig", errors="replace").splitlines()
    return ((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines), backend="simple")),)


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed pattern, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True


def _ignored(path: str, rules: Rules) -> bool:
    """The deepest .gitignore with an opinion decides."""
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict or _NEVER.match_file(path)
    return _NEVER.match_file(path)
