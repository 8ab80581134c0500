"""Fitting the topology selector to a repository's own git history."""

import logging
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import ShunterError
from shunter.messages import to_json
from shunter.settings import Settings
from shunter.text import printable
from shunter.topology.chooser import WEIGHTS, TopologyChooser, open_search
from shunter.topology.file_features import is_test_or_doc
from shunter.topology.indexing.parse import grammar_of
from shunter.topology.indexing.repos import checkout, repo_parts
from shunter.topology.search import Search
from shunter.topology.training.fit_selector import SELECTOR_FILE, Change, fit_weights, save_weights
from shunter.topology.weights import SIZES, Weights, default_weights, size_of

log = logging.getLogger(__name__)

# Fewer changes say too little to check a fit on; older ones describe code that is no longer there.
MIN_CHANGES, MAX_COMMITS = 40, 2000

# A repository's config can name programs to run for diffs, signatures, paging, watching files and fetching missing
# objects. Each of those is turned off.
_GIT_LOG = (
    *("git", "--no-pager", "-c", "core.fsmonitor=false", "log", "--no-ext-diff", "--no-textconv"),
    *("--no-show-signature", "--no-merges", "--no-renames", "--relative", "--encoding=UTF-8", "--numstat", "-z"),
    *("--format=%x00%x00%B", f"--max-count={MAX_COMMITS}", "--", "."),
)
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
_COMMIT = re.compile(r"\0\0([^\0]+)\0\n((?:[\d-]+\t[\d-]+\t[^\0]+\0)+)")
_EDIT = re.compile(r"(\d+)\t(\d+)\t([^\0]+)\0")
_NOT_THE_REQUEST = re.compile(r"^[\w-]+-(?:by|id): .*$|\(?#\d+\)?", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit's message, and the number of lines added and removed in each text file."""

    message: str
    lines: dict[str, int]


@dataclass(frozen=True, slots=True, order=True)
class _Score:
    right: float
    recall: float

    def __str__(self) -> str:
        return f"{self.right:.0%} right, file recall@5 {self.recall:.2f}"


def calibrate_selector(catalog: Catalog, repo: str, settings: Settings) -> str:
    """Fit the selector, save it unless the defaults do better on the newest changes, and return a summary."""
    commits = read_history(checkout(catalog, repo))
    encoder = prepare_encoder(catalog, settings)
    parts = repo_parts(catalog, repo, encoder, settings)
    searches = {repo: open_search(parts, repo, catalog, encoder)}
    changes = _changes(commits, repo, searches[repo])
    if len(changes) < MIN_CHANGES:
        raise ShunterError(
            f"the history of {repo!r} has {len(changes)} changes to source files, and fitting needs {MIN_CHANGES}; "
            "if the clone is shallow, run `git fetch --unshallow` in it"
        )
    log.info(f"Fitting to {len(changes):,} changes")
    defaults, quarter = default_weights(), len(changes) // 4

    def score(weights: Weights) -> _Score:
        layer = TopologyChooser({**parts, WEIGHTS.format(repo): to_json(weights)}, catalog, encoder)
        answers = [(change, layer.choose(change.text, repo)) for change in changes[:quarter]]
        right = fmean(answer.name == change.size for change, answer in answers)
        return _Score(right, fmean(change.recall(answer) for change, answer in answers))

    fitted, default = score(fit_weights(searches, changes[quarter:], repo, defaults)), score(defaults)
    if fitted < default:
        ending = "Not saved: the fit does worse than the defaults, so nothing was changed."
    else:
        weights = fit_weights(searches, changes, f"{len(changes)} changes to {repo}", defaults)
        save_weights(catalog.folder, repo, weights)
        ending = f"Saved in {catalog.folder / SELECTOR_FILE}; delete that file to go back to the defaults."
    sizes = Counter(change.size for change in changes)
    return (
        f"Fitted the selector to {len(changes)} changes to {repo} ({', '.join(f'{sizes[s]} {s}' for s in SIZES)}).\n"
        f"On the newest {quarter}:\n"
        f"  fitted to the older ones  {fitted}\n"
        f"  default weights           {default}\n{ending}"
    )


def read_history(root: Path) -> list[Commit]:
    """Return the latest commits that touch `root`, newest first."""
    if not shutil.which("git"):
        raise ShunterError("reading a repository's history needs git; install it, or put it on PATH")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(_GIT_LOG, cwd=root, env=inherited | _NO_FETCHING, capture_output=True, check=False)
    if done.returncode:
        cause = printable(done.stderr.decode(errors="replace"), 300)
        raise ShunterError(f"cannot read the history of {root}, which must be in a full git clone: {cause}")
    return [
        Commit(
            _NOT_THE_REQUEST.sub("", message).strip(),
            {path: int(added) + int(removed) for added, removed, path in _EDIT.findall(edits)},
        )
        for message, edits in _COMMIT.findall(done.stdout.decode(errors="replace"))
    ]


def _changes(commits: Sequence[Commit], repo: str, search: Search) -> list[Change]:
    """Return the commits as changes to source files. Tests and documents do not count towards a change's size."""
    indexed = set(search.index.paths)
    changes = []
    for commit in commits:
        source = [path for path in commit.lines if (path in indexed or grammar_of(path)) and not is_test_or_doc(path)]
        if source:
            size = size_of(len(source), sum(commit.lines[path] for path in source), search.config)
            changes.append(Change(repo, commit.message, tuple(source), size))
    return changes
