"""Score the choice of topology and the ranking of files on changes of known size, beside trivial baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from shunter.catalog.model import Config
from shunter.messages import Topology, TopologyName
from shunter.topology.chooser import topology_of
from shunter.topology.costs import plan_tokens, research_tokens, tokens_granted
from shunter.topology.training.changes import Example
from shunter.topology.weights import SIZES, Weights


@dataclass(frozen=True, slots=True)
class Score:
    """Means over changes. A baseline has no confidence and finds no files.

    Attributes:
        tokens: The tokens of every plan that is granted until one is large enough.
        right: The share whose first topology is the one that they needed.
        confidence: The stated probability of that.
        first: The share whose first file is one that changed.
        in_five: The share with a changed file among the first five.
    """

    tokens: float
    right: float
    confidence: float | None = None
    first: float | None = None
    in_five: float | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """The topology that was chosen for an example."""

    example: Example
    topology: Topology

    def tokens(self, start: TopologyName, config: Config) -> float:
        """Return what the change would cost from `start`. Research changes nothing, so the right plan follows it."""
        plans, needed = plan_tokens(config, len(self.topology.groups)), SIZES.index(self.example.change.size)
        if start == "DEEPRESEARCH":
            return research_tokens(config) + float(plans[needed])
        return tokens_granted(plans, SIZES.index(start), needed)

    def finds(self, within: int) -> bool:
        """Return whether one of the first `within` files is one that changed."""
        return not set(self.topology.files[:within]).isdisjoint(self.example.change.files)


def answer_all(examples: Sequence[Example], weights: Weights, config: Config) -> list[Answer]:
    return [
        Answer(one, topology_of(one.search.index, one.search.rank(one.matches, weights.ranking), weights, config))
        for one in examples
    ]


def score(answers: Sequence[Answer], config: Config) -> Score:
    return Score(
        tokens=fmean(answer.tokens(answer.topology.name, config) for answer in answers),
        right=fmean(answer.topology.name == answer.example.change.size for answer in answers),
        confidence=fmean(answer.topology.confidence for answer in answers),
        first=fmean(answer.finds(1) for answer in answers),
        in_five=fmean(answer.finds(5) for answer in answers),
    )


def baselines(answers: Sequence[Answer], config: Config) -> dict[str, Score]:
    """Return the scores of always starting at one topology, and of knowing each change's size."""
    scores = {
        f"always {size}": Score(
            fmean(answer.tokens(size, config) for answer in answers),
            fmean(answer.example.change.size == size for answer in answers),
        )
        for size in SIZES
    }
    least = fmean(answer.tokens(answer.example.change.size, config) for answer in answers)
    return scores | {"knowing the size": Score(least, 1)}
