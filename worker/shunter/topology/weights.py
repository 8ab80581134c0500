"""What is fitted: a weight for each clue of retrieval, and a logistic regression from signs to sizes of change."""

from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import Literal

import numpy as np

from shunter.catalog.model import SelectorConfig
from shunter.messages import TopologyName, from_json
from shunter.topology.code_index import Scores
from shunter.topology.size_features import Signs

SIZES: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT")
Triple = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Sign:
    """The sign's mean over the changes fitted on, and its weight for each size."""

    mean: float
    weights: Triple


@dataclass(frozen=True, slots=True)
class Weights:
    """A sign that was not measured, as without a repository, counts as average."""

    fitted_on: str
    clues: dict[str, float]
    bias: Triple
    signs: dict[str, Sign]
    format: Literal[1] = 1

    def chances(self, signs: Signs) -> Scores:
        odds = np.exp(sum(self._pulls(signs).values(), np.array(self.bias)))
        chances: Scores = odds / odds.sum()
        return chances

    def reasons(self, signs: Signs, size: int) -> list[str]:
        """The signs that are present and favour this size, strongest first."""
        pulls = {name: pull[size] for name, pull in self._pulls(signs).items() if signs[name] > self.signs[name].mean}
        return sorted((name for name in pulls if pulls[name] > _WORTH_SAYING), key=lambda name: -pulls[name])

    def _pulls(self, signs: Signs) -> dict[str, Scores]:
        known = self.signs.items()
        return {name: (signs[name] - sign.mean) * np.array(sign.weights) for name, sign in known if name in signs}


# A smaller pull moves a chance by about a point.
_WORTH_SAYING = 0.05


@cache
def default_weights() -> Weights:
    """`python -m benchmarks.topology --data DIR --refit` writes this file."""
    return from_json(Weights, (resources.files(__package__) / "weights.json").read_bytes())


def size_of(files: int, lines: int, config: SelectorConfig) -> TopologyName:
    """The topology that a change of a known size needs."""
    if files > config.subagent_files:
        return "MULTIAGENT"
    return "FASTPATH" if files == 1 and lines <= config.fastpath_lines else "SUBAGENT"
