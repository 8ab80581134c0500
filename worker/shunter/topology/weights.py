"""The fitted weights: one for each ranking feature, and a logistic regression from size features to sizes."""

from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from shunter.catalog.model import SelectorConfig
from shunter.messages import TopologyName, from_json
from shunter.topology.inverted_index import Scores
from shunter.topology.size_features import DESCRIPTIONS, SizeFeatures

SIZES: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT")
Triple = tuple[float, float, float]
# A feature that adds less than this to a logit moves a probability by about a point, and is not given as a reason.
_MIN_CONTRIBUTION = 0.05


@dataclass(frozen=True, slots=True)
class Column:
    """A size feature's mean over the training changes, and its weight for each size."""

    mean: float
    weights: Triple


@dataclass(frozen=True, slots=True)
class Weights:
    """Everything that is fitted for a repository.

    Attributes:
        fitted_on: What it was fitted to, for a person to read.
        ranking: The weight of each feature by which files are ranked.
        bias: The intercept of the regression for each size.
        sizes: The regression's columns. A feature that was not measured counts as its mean.
        reach_error: The root mean square of the log ratio of files changed to files that the code graph showed.
        changed: How many of the repository's past changes touched each path.
    """

    fitted_on: str
    ranking: dict[str, float]
    bias: Triple
    sizes: dict[str, Column]
    reach_error: PositiveFloat
    changed: dict[str, int] = field(default_factory=dict)
    format: Literal[2] = 2

    def probabilities(self, features: SizeFeatures) -> Scores:
        """Return the probability of each of SIZES."""
        odds = np.exp(sum(self._contributions(features).values(), np.array(self.bias)))
        probabilities: Scores = odds / odds.sum()
        return probabilities

    def reasons(self, features: SizeFeatures, size: int) -> list[str]:
        """Describe the features that are above their mean and favour this size, strongest first."""
        logits = {name: added[size] for name, added in self._contributions(features).items()}
        names = [n for n in logits if logits[n] > _MIN_CONTRIBUTION and features[n] > self.sizes[n].mean]
        return [DESCRIPTIONS[name] for name in sorted(names, key=lambda name: -logits[name])]

    def _contributions(self, features: SizeFeatures) -> dict[str, Scores]:
        return {
            name: (features[name] - column.mean) * np.array(column.weights)
            for name, column in self.sizes.items()
            if name in features
        }


@cache
def default_weights() -> Weights:
    """Return the shipped weights, which `python -m benchmarks.topology --data DIR --refit` writes."""
    return from_json(Weights, (resources.files(__package__) / "weights.json").read_bytes())


def size_of(files: int, lines: int, config: SelectorConfig) -> TopologyName:
    """Return the topology that a change of this many files and lines needs."""
    if files > config.subagent_files:
        return "MULTIAGENT"
    return "FASTPATH" if files == 1 and lines <= config.fastpath_lines else "SUBAGENT"
