"""List the files of a checkout that are worth indexing, without following links or running programs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

# Past a megabyte, or with lines this long on average, a file is data or minified rather than written.
MAX_BYTES = 1 << 20
MAX_MEAN_LINE = 500

_ALWAYS_IGNORED = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", "node_modules/", "__pycache__/", ".venv/", ".tox/", "*.egg-info/", "*.dist-info/"),
        *("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*.min.js", "*.min.css", "*.map", "*.svg", "*.snap"),
        *("*_pb2.py", "*_pb2_grpc.py", "*.pb.go", ".env", ".env.*", "*.pem", "*.key"),
    ]
)
_GENERATED = re.compile(
    rb"^\W+(?:.*@generated|.*generated.*do not edit"
    rb"|(?:code |this file (?:is|was) )?(?:auto-?|automatically )generated\b)",
    re.IGNORECASE | re.MULTILINE,
)

Rules = tuple[tuple[str, GitIgnoreSpec], ...]


def walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the relative path and status of each regular file that git would not ignore."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    prefix, outer = _rules_above(top, root)
    pending = [(prefix, outer)]
    while pending:
        folder, inherited = pending.pop()
        rules = inherited + _rules(top / folder / ".gitignore", folder)
        for entry in _entries(top / folder):
            is_folder = entry.is_dir(follow_symlinks=False)
            path = folder + entry.name + "/" * is_folder
            if is_always_ignored(path.removeprefix(prefix)) or _ignored(path, rules):
                continue
            if is_folder:
                pending.append((path, rules))
            elif entry.is_file(follow_symlinks=False) and (stat := entry.stat()).st_size <= MAX_BYTES:
                yield path.removeprefix(prefix), stat


def is_always_ignored(path: str) -> bool:
    """Return whether the path is that of dependencies, build output, a lock file or secrets."""
    return _ALWAYS_IGNORED.match_file(path)


def is_source_text(content: bytes) -> bool:
    """Return whether the content is text that is neither binary, minified nor generated."""
    dense = len(content) > MAX_MEAN_LINE * (content.count(b"\n") + 2)
    return not (dense or b"\0" in content or _GENERATED.search(content[:400]))


def _rules_above(top: Path, root: Path) -> tuple[str, Rules]:
    """Return the root's path within its git clone, and the ignore rules of the folders above it.

    Rules that ignore the root itself are dropped, as the catalogue asks for it by name.
    """
    folder, rules = "", _rules(top / ".git/info/exclude", "")
    for name in root.relative_to(top).parts:
        rules += _rules(top / folder / ".gitignore", folder)
        folder += f"{name}/"
        rules = () if _ignored(folder, rules) else rules
    return folder, rules


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """Return a folder's readable entries, except those whose names are not printable and cannot go in a message."""
    with os.scandir(folder) as entries:
        return [entry for entry in entries if entry.name.isprintable() and os.access(entry, os.R_OK)]


def _rules(file: Path, folder: str) -> Rules:
    if file.is_symlink() or not file.is_file():
        return ()
    lines = file.read_text("utf-8-sig", errors="replace").splitlines()
    return ((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines), backend="simple")),)


def _is_pattern(line: str) -> bool:
    """Return whether a .gitignore line is well formed. Git skips one that is not, whereas pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True


def _ignored(path: str, rules: Rules) -> bool:
    """Return whether a path is ignored. The deepest .gitignore that matches it decides."""
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path[len(folder) :]).include) is not None:
            return verdict
    return False
