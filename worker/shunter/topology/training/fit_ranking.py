"""Fit the weights of the ranking features to changes whose files are known, as a conditional logit."""

from collections.abc import Sequence

import numpy as np

from shunter.topology.inverted_index import Scores
from shunter.topology.training.changes import Example

# The L2 penalty on the distance from the starting weights. A few hundred changes outweigh it.
PENALTY = 1.0


def fit_ranking(examples: Sequence[Example], start: dict[str, float]) -> dict[str, float]:
    """Return the fitted weights. All changes count equally, however many files they touch."""
    from scipy.optimize import minimize

    names: list[str] = []
    tables, truths = [], []
    for example in examples:
        matches, changed = example.matches, example.change.files
        hits = np.array([example.search.index.paths[file] in changed for file in matches.files], float)
        if hits.any():
            names = list(matches.features)
            tables.append(np.column_stack([*matches.features.values()]))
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
        gradient = values.T @ (probabilities - truth) + PENALTY * shift
        return PENALTY / 2 * shift @ shift - truth @ np.log(probabilities), gradient

    fitted = origin + minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return start | dict(zip(names, fitted.round(3).tolist(), strict=True))
