"""Fitting the topology selector to changes of known size, and keeping the result in the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from pathlib import Path
from statistics import fmean
from typing import Literal, get_args

from shunter.catalog.files import write_together
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import TopologyName, adapter, from_json
from shunter.topology.training.changes import Example
from shunter.topology.training.fit_ranking import fit_ranking
from shunter.topology.weights import SIZES, Form, Shares, StoredWeights, Weights

SELECTOR_FILE = "selector.json"
# The starting shares of the sizes, and the starting error of the code graph, count as this many changes.
PRIOR_CHANGES = 5
# The code graph is never taken as exact, since it finds uses by spelling and imports and not by types.
MIN_REACH_ERROR = 0.1
_EVEN = (1 / 3, 1 / 3, 1 / 3)


@dataclass(frozen=True, slots=True)
class _Saved:
    format: Literal[1, 2, 3]
    repos: dict[str, StoredWeights]


def fit_weights(examples: Sequence[Example], fitted_on: str, start: Weights | None = None) -> Weights:
    """Fit the ranking, and count the sizes of the changes that the code graph does not settle.

    Everything is regularised towards `start`, so a short history moves it little.
    """
    ranking = fit_ranking(examples, start.ranking if start else {})
    errors = [start.reach_error] * PRIOR_CHANGES if start else []
    sizes: dict[Form, list[TopologyName]] = {form: [] for form in get_args(Form)}
    for example in examples:
        found = example.search.rank(example.matches, ranking)
        if found.settled:
            errors.append(log(len(example.change.files) / found.relevant))
        else:
            sizes[found.query.form].append(example.change.size)
    reach_error = max(round(sqrt(fmean(error**2 for error in errors or [0])), 3), MIN_REACH_ERROR)
    shares = {form: _shares(found, start.sizes[form] if start else _EVEN) for form, found in sizes.items()}
    return Weights(fitted_on, ranking, shares, reach_error)


def _shares(sizes: list[TopologyName], prior: Shares) -> Shares:
    counts = [sizes.count(size) + PRIOR_CHANGES * share for size, share in zip(SIZES, prior, strict=True)]
    small, medium, large = (round(count / sum(counts), 3) for count in counts)
    return small, medium, large


def saved_weights(folder: Path) -> dict[str, Weights]:
    file = folder / SELECTOR_FILE
    try:
        repos = from_json(_Saved, file.read_bytes(), str(file)).repos if file.exists() else {}
    except InvalidMessage as error:
        raise CatalogError(f"{error}; delete the file and run `shunter calibrate --repo NAME` again") from None
    return repos


def save_weights(folder: Path, repo: str, weights: Weights) -> None:
    saved = _Saved(3, {**saved_weights(folder), repo: weights})
    write_together({folder / SELECTOR_FILE: adapter(_Saved).dump_json(saved, indent=1).decode() + "\n"})
