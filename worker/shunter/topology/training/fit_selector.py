"""Fitting the topology selector to changes of known size, and keeping the result in the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from pathlib import Path
from statistics import fmean
from typing import Literal, cast

import numpy as np

from shunter.catalog.files import write_together
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import TopologyName, adapter, from_json
from shunter.topology.chooser import measure_retrieval
from shunter.topology.inverted_index import Scores
from shunter.topology.size_features import DESCRIPTIONS, SizeFeatures, size_features
from shunter.topology.training.changes import Example
from shunter.topology.training.fit_ranking import fit_ranking
from shunter.topology.weights import SIZES, Column, Triple, Weights
from shunter.topology.weights_v1 import StoredWeights

SELECTOR_FILE = "selector.json"
# How hard weights are held to their starting point. Chosen on the benchmark's projects, where 3 to 8 did alike.
PENALTY = 5.0
# How common each size is differs most between projects, so those weights are held less.
BASE_RATE_PENALTY = 1.0
# The code graph is never taken as exact, since it finds uses by spelling and imports and not by types.
MIN_REACH_ERROR = 0.1


@dataclass(frozen=True, slots=True)
class _Saved:
    format: Literal[1, 2]
    repos: dict[str, StoredWeights]


def fit_weights(examples: Sequence[Example], fitted_on: str, start: Weights | None = None) -> Weights:
    """Fit the ranking, then the size model on what that ranking finds.

    Weights are regularised towards `start`, so a short history moves them little.
    """
    ranking = fit_ranking(examples, start.ranking if start else {})
    cases, sizes = [], []
    # The starting error counts as PENALTY changes.
    errors = [start.reach_error] * int(PENALTY) if start else []
    for example in examples:
        found = example.search.rank(example.matches, ranking)
        cases.append(size_features(found, measure_retrieval(example.search.index, found)))
        sizes.append(example.change.size)
        if found.settled:
            errors.append(log(len(example.change.files) / found.relevant))
    reach_error = max(round(sqrt(fmean(error**2 for error in errors or [0])), 3), MIN_REACH_ERROR)
    return Weights(fitted_on, ranking, *_fit_sizes(cases, sizes, start), reach_error)


def _fit_sizes(
    cases: Sequence[SizeFeatures], sizes: Sequence[TopologyName], start: Weights | None
) -> tuple[Triple, dict[str, Column]]:
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    names = list(DESCRIPTIONS)
    values = np.array([[case.get(name, np.nan) for name in names] for case in cases])
    means = np.array([start.sizes[name].mean for name in names]) if start else np.nanmean(values, axis=0)
    inputs = np.column_stack([np.ones(len(cases)), np.nan_to_num(values - means)])
    truth = np.eye(len(SIZES))[[SIZES.index(size) for size in sizes]]
    rows = [start.bias, *(start.sizes[name].weights for name in names)] if start else [(0, 0, 0)] * (len(names) + 1)
    origin = np.array(rows, float)
    penalties = np.array([[BASE_RATE_PENALTY if name in ("bias", "report") else PENALTY] for name in ("bias", *names)])

    def loss(flat: Scores) -> tuple[float, Scores]:
        shift = flat.reshape(origin.shape)
        logs = log_softmax(inputs @ (origin + shift), axis=1)
        gradient = inputs.T @ (np.exp(logs) - truth) + penalties * shift
        return (penalties * shift**2).sum() / 2 - (truth * logs).sum(), gradient.ravel()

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
