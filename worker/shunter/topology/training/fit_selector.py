"""Fitting the topology selector to changes of known size, and keeping the result in the catalogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

import numpy as np

from shunter.catalog.files import write_together
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import Topology, TopologyName, adapter, from_json
from shunter.topology.chooser import measure_retrieval
from shunter.topology.code_index import Scores
from shunter.topology.search import Search
from shunter.topology.size_features import SizeFeatures, size_features
from shunter.topology.training.fit_ranking import fit_ranking
from shunter.topology.weights import SIZES, Column, Triple, Weights
from shunter.topology.weights_v1 import StoredWeights

SELECTOR_FILE = "selector.json"
# How hard weights are held to their starting point. Chosen on the benchmark's projects, where 3 to 8 did alike.
PENALTY = 5.0


@dataclass(frozen=True, slots=True)
class Change:
    """A change that was made: its message, the source files that it touched, and the topology that it needed."""

    repo: str
    text: str
    files: tuple[str, ...]
    size: TopologyName

    def recall(self, answer: Topology) -> float:
        """Return the share of the change's files that are among the answer's first five."""
        return len(set(answer.files[:5]).intersection(self.files)) / len(self.files)


@dataclass(frozen=True, slots=True)
class _Saved:
    format: Literal[1, 2]
    repos: dict[str, StoredWeights]


def fit_weights(
    searches: Mapping[str, Search], changes: Sequence[Change], fitted_on: str, start: Weights | None = None
) -> Weights:
    """Fit the ranking, then the size model on what that ranking finds.

    Weights are regularised towards `start`, so a short history moves them little.
    """
    ranking = fit_ranking(((searches[c.repo], c.text, c.files) for c in changes), start.ranking if start else {})
    retrievals = ((searches[c.repo].index, searches[c.repo].retrieve(c.text, ranking)) for c in changes)
    columns = [size_features(found, measure_retrieval(index, found)) for index, found in retrievals]
    return Weights(fitted_on, ranking, *_fit_sizes(columns, [change.size for change in changes], start))


def _fit_sizes(
    cases: Sequence[SizeFeatures], sizes: Sequence[TopologyName], start: Weights | None
) -> tuple[Triple, dict[str, Column]]:
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    names = list(cases[0])
    values = np.array([[case[name] for name in names] for case in cases])
    means = np.array([start.sizes[name].mean for name in names]) if start else values.mean(axis=0)
    inputs = np.column_stack([np.ones(len(cases)), values - means])
    truth = np.eye(len(SIZES))[[SIZES.index(size) for size in sizes]]
    rows = [start.bias, *(start.sizes[name].weights for name in names)] if start else [(0, 0, 0)] * (len(names) + 1)
    origin = np.array(rows, float)

    def loss(flat: Scores) -> tuple[float, Scores]:
        shift = flat.reshape(origin.shape)
        logs = log_softmax(inputs @ (origin + shift), axis=1)
        gradient = inputs.T @ (np.exp(logs) - truth) + PENALTY * shift
        return PENALTY / 2 * flat @ flat - (truth * logs).sum(), gradient.ravel()

    fitted = origin + minimize(loss, np.zeros(origin.size), jac=True, method="L-BFGS-B").x.reshape(origin.shape)
    columns = {
        name: Column(round(float(mean), 3), _triple(row))
        for name, mean, row in zip(names, means, fitted[1:], strict=True)
    }
    return _triple(fitted[0]), columns


def saved_weights(folder: Path) -> dict[str, Weights]:
    file = folder / SELECTOR_FILE
    try:
        repos = from_json(_Saved, file.read_bytes(), str(file)).repos if file.exists() else {}
    except InvalidMessage as error:
        raise CatalogError(f"{error}; delete the file and run `shunter calibrate --repo NAME` again") from None
    return cast(dict[str, Weights], repos)


def save_weights(folder: Path, repo: str, weights: Weights) -> None:
    saved = _Saved(2, {**saved_weights(folder), repo: weights})
    write_together({folder / SELECTOR_FILE: adapter(_Saved).dump_json(saved, indent=1).decode() + "\n"})


def _triple(row: Scores) -> Triple:
    small, medium, large = row.round(3).tolist()
    return small, medium, large
