"""Fitting the topology selector to a repository's own git history."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shunter.catalog.model import Catalog
from shunter.catalog.selector import SelectorConfig
from shunter.compile.encoder import prepare_encoder
from shunter.compile.index import checkout, repo_parts
from shunter.compile.index.parse import grammar_of
from shunter.compile.selector import SELECTOR_FILE, Case, fit_weights, save_weights, study
from shunter.console import progress
from shunter.errors import ShunterError
from shunter.settings import Settings
from shunter.text import printable
from shunter.topology.layer import open_search
from shunter.topology.search import Search, is_supporting
from shunter.topology.weights import SIZES, Weights, default_weights, size_of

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
    """`lines` has the lines added and removed in each text file."""

    message: str
    lines: dict[str, int]


def calibrate_selector(catalog: Catalog, repo: str, settings: Settings) -> str:
    """Fit, save in the catalogue, and say how the fit does on changes that it has not seen."""
    config = catalog.config.selector
    commits = read_history(checkout(catalog, repo))
    encoder = prepare_encoder(catalog, settings)
    search = open_search(repo_parts(catalog, repo, encoder, settings), repo, catalog, encoder)
    cases = _cases(commits, search, config)
    if len(cases) < MIN_CHANGES:
        raise ShunterError(
            f"the history of {repo!r} has {len(cases)} changes to source files, and fitting needs {MIN_CHANGES}; "
            "if the clone is shallow, run `git fetch --unshallow` in it"
        )
    defaults, quarter = default_weights(), len(cases) // 4
    newest, trial = cases[:quarter], fit_weights(cases[quarter:], repo, defaults)
    save_weights(catalog.folder, repo, fit_weights(cases, f"{len(cases)} changes to {repo}", defaults))
    sizes = Counter(case.size for case in cases)
    return (
        f"Fitted the selector to {len(cases)} changes to {repo} ({', '.join(f'{sizes[s]} {s}' for s in SIZES)}).\n"
        f"On the newest {quarter}, a fit to the older ones is {_accuracy(newest, trial, config):.0%} right, "
        f"and the default weights {_accuracy(newest, defaults, config):.0%}.\n"
        f"Saved in {catalog.folder / SELECTOR_FILE}; delete that file to go back to the defaults."
    )


def read_history(root: Path) -> list[Commit]:
    """The latest commits under `root`, newest first."""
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


def _cases(commits: Sequence[Commit], search: Search, config: SelectorConfig) -> list[Case]:
    """Tests and documents come along with a change of any size, so they are not counted."""
    indexed = set(search.index.paths)
    cases = []
    for commit in progress(commits, "Reading the history"):
        source = [path for path in commit.lines if (path in indexed or grammar_of(path)) and not is_supporting(path)]
        if source:
            size = size_of(len(source), sum(commit.lines[path] for path in source), config)
            cases.append(study(search, commit.message, size, config))
    return cases


def _accuracy(cases: Sequence[Case], weights: Weights, config: SelectorConfig) -> float:
    return sum(case.answer(weights, config) == case.size for case in cases) / len(cases)
