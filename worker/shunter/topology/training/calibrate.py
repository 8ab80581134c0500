"""Fit the selector to a repository's own changes, check the fit on the newest of them, and save it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.errors import ShunterError
from shunter.kinds.compiled import code_classifier
from shunter.messages import Outcome, TopologyName
from shunter.settings import Settings
from shunter.text import counted
from shunter.topology.chooser import open_search
from shunter.topology.indexing.git import head_commit, read_history
from shunter.topology.indexing.repos import checkout, repo_parts
from shunter.topology.search import Search
from shunter.topology.training.changes import Change, examples_of, from_file, from_history, from_outcomes, with_history
from shunter.topology.training.fit_selector import SELECTOR_FILE, fit_weights, save_weights
from shunter.topology.training.scoring import Score, answer_all, baselines, score
from shunter.topology.weights import default_weights

log = logging.getLogger(__name__)

# Fewer changes say too little to check a fit on.
MIN_CHANGES = 40
# A fit is still saved if it costs this share more, or finds this share fewer files: the check is on few changes.
TOLERANCE = 0.05


@dataclass(frozen=True, slots=True)
class SelectorFit:
    """What `calibrate_selector` did.

    Attributes:
        source: What it was fitted to, such as "120 commits and 9 outcomes".
        sizes: How many of the changes needed each topology.
        checked: How many of the newest changes were kept out of a first fit, to score it.
        scores: The scores on those of that fit, of the default weights and of the baselines, by name.
        saved: The file that the fit to all changes was saved in, or None if the defaults do better.
    """

    source: str
    sizes: Counter[TopologyName]
    checked: int
    scores: dict[str, Score]
    saved: Path | None


def calibrate_selector(
    catalog: Catalog,
    repo: str,
    settings: Settings,
    files: Sequence[Path] = (),
    outcomes: Sequence[Outcome] = (),
    text_column: str = "text",
) -> SelectorFit:
    """Fit to the rows of `files` or, without any, to the git history and `outcomes`. All are read as oldest first."""
    root, encoder, config = checkout(catalog, repo), prepare_encoder(catalog, settings), catalog.config
    classifier = code_classifier(config, encoder, settings)
    search = open_search(repo_parts(catalog, repo, encoder, settings), repo, catalog, encoder, classifier)
    if files:
        sources = {"row": [change for file in files for change in from_file(file, config.selector, text_column)]}
    else:
        commits = read_history(root)[::-1] if head_commit(root) else []
        sources = {"commit": from_history(commits, search), "outcome": from_outcomes(outcomes, config.selector)}
    changes = [change for found in sources.values() for change in found]
    source = " and ".join(counted(len(found), noun) for noun, found in sources.items() if found)
    _require_enough(changes, repo, search)
    log.info("Fitting to %s", source)

    examples, defaults = with_history(examples_of(search, changes)), default_weights()
    split = len(examples) - len(examples) // 4
    answers = answer_all(examples[split:], fit_weights(examples[:split], repo, defaults), config)
    fitted, default = score(answers, config), score(answer_all(examples[split:], defaults, config), config)
    saved = None
    if fitted.tokens <= default.tokens * (1 + TOLERANCE) and (fitted.first or 0) >= (default.first or 0) - TOLERANCE:
        changed = Counter(path for change in changes for path in change.files)
        counts = {path: changed[path] for path in search.index.paths if path in changed}
        save_weights(
            catalog.folder, repo, replace(fit_weights(examples, f"{source} of {repo}", defaults), changed=counts)
        )
        saved = catalog.folder / SELECTOR_FILE
    scores = {"fitted to the older ones": fitted, "default weights": default, **baselines(answers, config)}
    return SelectorFit(source, Counter(change.size for change in changes), len(answers), scores, saved)


def _require_enough(changes: Sequence[Change], repo: str, search: Search) -> None:
    if len(changes) < MIN_CHANGES:
        raise ShunterError(
            f"{repo!r} has {counted(len(changes), 'change')} to learn from, and fitting needs {MIN_CHANGES}. They come "
            "from a file of rows or, without one, from reported outcomes and the history of a full git clone; "
            "run `git fetch --unshallow` in a shallow one"
        )
    if {path for change in changes for path in change.files}.isdisjoint(search.index.paths):
        raise ShunterError(
            f"none of the changed files, such as {changes[0].files[0]!r}, is in the index of {repo!r}; "
            "paths must be relative to the folder that `repos` names in catalog.yaml"
        )
