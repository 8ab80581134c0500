"""What is fitted for a repository: a weight for each ranking feature, and how often changes have each size."""

from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Field, PositiveFloat

from shunter.catalog.model import SelectorConfig
from shunter.messages import TopologyName, from_json
from shunter.migrations.selector_v2 import upgrade_weights

SIZES: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT")
# Sizes are counted apart for reports, for short requests about a fault, and for other short requests.
Form = Literal["report", "fix", "other"]
Shares = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Weights:
    """Everything that is fitted for a repository.

    Attributes:
        fitted_on: What it was fitted to, for a person to read.
        ranking: The weight of each feature by which files are ranked.
        sizes: For each form of request, the share of each of SIZES where the code graph did not settle it.
        reach_error: The root mean square of the log ratio of files changed to files that the code graph showed.
        changed: How many of the repository's past changes touched each path.
    """

    fitted_on: str
    ranking: dict[str, float]
    sizes: Annotated[dict[Form, Shares], Field(min_length=3)]
    reach_error: PositiveFloat
    changed: dict[str, int] = field(default_factory=dict)
    format: Literal[3] = 3


# Weights of any format. Validation turns them into Weights.
StoredWeights = Annotated[Weights, BeforeValidator(upgrade_weights)]


def read_weights(data: bytes) -> Weights:
    """Return the weights in a bundle's part."""
    return cast(Weights, from_json(cast(Any, StoredWeights), data, "weights"))


@cache
def default_weights() -> Weights:
    """Return the shipped weights, which `python -m benchmarks.topology --data DIR --refit` writes."""
    return read_weights((resources.files(__package__) / "weights.json").read_bytes())


def size_of(files: int, lines: int, config: SelectorConfig) -> TopologyName:
    """Return the topology that a change of this many files and lines needs."""
    if files > config.subagent_files:
        return "MULTIAGENT"
    return "FASTPATH" if files == 1 and lines <= config.fastpath_lines else "SUBAGENT"
