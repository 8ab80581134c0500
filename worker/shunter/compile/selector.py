"""Fitting the topology selector to changes of known size, and keeping the result in the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from shunter.catalog.files import write_together
from shunter.catalog.selector import SelectorConfig
from shunter.errors import CatalogError, InvalidMessage
from shunter.messages import TopologyName, adapter, from_json
from shunter.topology.evidence import Signs, code_signs, wording_signs
from shunter.topology.index import Scores
from shunter.topology.layer import measure_retrieval
from shunter.topology.search import Search
from shunter.topology.selector import choose_by_rule, choose_by_weights
from shunter.topology.weights import SIZES, Sign, Triple, Weights

SELECTOR_FILE = "selector.json"
# How hard weights are held to their starting point. Accuracy on the benchmark is flat from 3 to 8.
PENALTY = 5.0


@dataclass(frozen=True, slots=True)
class Case:
    """A change as the selector sees it. `ruled` is the answer of a rule, which no weights would alter."""

    signs: Signs
    ruled: TopologyName | None
    size: TopologyName

    def answer(self, weights: Weights, config: SelectorConfig) -> TopologyName:
        return self.ruled or choose_by_weights(self.signs, weights, config).name


@dataclass(frozen=True, slots=True)
class _Saved:
    format: Literal[1]
    repos: dict[str, Weights]


def study(search: Search, text: str, size: TopologyName, config: SelectorConfig) -> Case:
    found = search.retrieve(text)
    signs = wording_signs(found.query) | code_signs(found, measure_retrieval(search.index, found))
    ruled = choose_by_rule(found.query, found, config)
    return Case(signs, ruled.name if ruled else None, size)


def fit_weights(cases: Sequence[Case], fitted_on: str, start: Weights | None = None) -> Weights:
    """Weights are drawn towards `start`, so that a short history moves them only as far as it has evidence to."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    names = list(cases[0].signs)
    values = np.array([[case.signs[name] for name in names] for case in cases])
    means = np.array([start.signs[name].mean for name in names]) if start else values.mean(axis=0)
    inputs = np.column_stack([np.ones(len(cases)), values - means])
    truth = np.eye(len(SIZES))[[SIZES.index(case.size) for case in cases]]
    rows = [start.bias, *(start.signs[name].weights for name in names)] if start else [(0, 0, 0)] * (len(names) + 1)
    origin = np.array(rows, float)

    def loss(flat: Scores) -> tuple[float, Scores]:
        shift = flat.reshape(origin.shape)
        logs = log_softmax(inputs @ (origin + shift), axis=1)
        gradient = inputs.T @ (np.exp(logs) - truth) + PENALTY * shift
        return PENALTY / 2 * flat @ flat - (truth * logs).sum(), gradient.ravel()

    fitted = origin + minimize(loss, np.zeros(origin.size), jac=True, method="L-BFGS-B").x.reshape(origin.shape)
    signs = {
        name: Sign(round(float(mean), 3), _triple(row))
        for name, mean, row in zip(names, means, fitted[1:], strict=True)
    }
    return Weights(fitted_on, _triple(fitted[0]), signs)


def saved_weights(folder: Path) -> dict[str, Weights]:
    file = folder / SELECTOR_FILE
    try:
        return from_json(_Saved, file.read_bytes(), str(file)).repos if file.exists() else {}
    except InvalidMessage as error:
        raise CatalogError(f"{error}; delete the file and run `shunter calibrate --repo NAME` again") from None


def save_weights(folder: Path, repo: str, weights: Weights) -> None:
    saved = _Saved(1, {**saved_weights(folder), repo: weights})
    write_together({folder / SELECTOR_FILE: adapter(_Saved).dump_json(saved, indent=1).decode() + "\n"})


def _triple(row: Scores) -> Triple:
    small, medium, large = row.round(3).tolist()
    return small, medium, large
