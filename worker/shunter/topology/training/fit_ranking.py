"""Fit the weights of the ranking features to changes whose files are known, as a conditional logit."""

from collections.abc import Collection, Iterable

import numpy as np

from shunter.topology.code_index import Scores
from shunter.topology.ranking import best
from shunter.topology.search import Search

# How hard weights are held to their starting point. A few hundred changes outweigh it.
PENALTY = 1.0
# Only this many of a change's matches are compared, which bounds the memory that a large repository takes.
MAX_MATCHES = 300


def fit_ranking(changes: Iterable[tuple[Search, str, Collection[str]]], start: dict[str, float]) -> dict[str, float]:
    """Return weights fitted to `changes`, each a search, a text and the files changed. All changes count equally."""
    from scipy.optimize import minimize

    names: list[str] = []
    tables, truths = [], []
    for search, text, changed in changes:
        files, features = search.matcher.match(search.read(text))
        kept = best(features["text"] + features["defines"] + features["uses"] + 1, MAX_MATCHES)
        hits = np.array([search.index.paths[file] in changed for file in files[kept]], float)
        if hits.any():
            names = list(features)
            tables.append(np.column_stack([*features.values()])[kept])
            truths.append(hits / hits.sum())
    if not tables:
        return start
    values, truth = np.concatenate(tables), np.concatenate(truths)
    owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    origin = np.array([start.get(name, 0) for name in names])

    def loss(shift: Scores) -> tuple[float, Scores]:
        scores = values @ (origin + shift)
        odds = np.exp(scores - scores.max())
        probabilities = odds / np.bincount(owners, odds)[owners]
        return PENALTY / 2 * shift @ shift - truth @ np.log(probabilities), values.T @ (
            probabilities - truth
        ) + PENALTY * shift

    fitted = origin + minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return start | dict(zip(names, fitted.round(3).tolist(), strict=True))
