"""Fits the context layer's weights to labelled conversations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array

from shunter.layers.context.belief import TRANSITION_FEATURES, WEIGHT_NAMES, BeliefModel, settled_on, transitions
from shunter.layers.context.conversation import Belief
from shunter.layers.context.evidence import Evidence

# Each turn is fitted on the belief that the weights of the round before lead to, so it takes a few rounds.
ROUNDS = 3
# How strongly the weights are pulled towards those they start from: the precision of a normal prior. With 15 to
# 100 conversations of the assembled support chats, the confidences are about as good from 4 to 16.
PRIOR_STRENGTH = 12.0
# One conversation in this many is also fitted as if a rule, the LLM or an agent had chosen each of its topics. Without
# that, rows on which the fuzzy layer is seldom sure would teach the weights to drop a topic that is certain.
_WITH_CHOSEN_TOPICS = 3


@dataclass(frozen=True, slots=True)
class LabelledTurn:
    """A turn's evidence and its right scene. `chosen` is the scene if a rule decides the turn instead."""

    evidence: Evidence
    scene: str | None
    chosen: str | None = None


def fit_context_weights(
    conversations: Sequence[Sequence[LabelledTurn]], prior: Mapping[str, float], strength: float = PRIOR_STRENGTH
) -> dict[str, float]:
    """Return the weights that make the labels most likely. With few turns they stay close to `prior`."""
    weights, centre = dict(prior), np.array([prior[name] for name in WEIGHT_NAMES])
    conversations = [*conversations, *map(_with_chosen_topics, conversations[::_WITH_CHOSEN_TOPICS])]
    for _ in range(ROUNDS):
        choices = _Choices(conversations, BeliefModel(weights))
        start = [weights[name] for name in WEIGHT_NAMES]
        fitted = minimize(choices.loss, start, (centre, strength), "L-BFGS-B", jac=True, tol=1e-6).x
        weights = dict(zip(WEIGHT_NAMES, fitted.round(4).tolist(), strict=True))
    return weights


def _with_chosen_topics(turns: Sequence[LabelledTurn]) -> list[LabelledTurn]:
    previous = [None, *(turn.scene for turn in turns)]
    pairs = zip(turns, previous, strict=False)
    return [turn if turn.scene == before else replace(turn, chosen=turn.scene) for turn, before in pairs]


class _Choices:
    """The transitions that were open at each turn, as rows of features, and which of them lead to its label."""

    def __init__(self, conversations: Sequence[Sequence[LabelledTurn]], model: BeliefModel) -> None:
        columns_of = {
            kind: [column for column, name in enumerate(WEIGHT_NAMES) if name.startswith(f"{kind}.")]
            for kind in TRANSITION_FEATURES
        }
        values: list[float] = []
        columns: list[int] = []
        row_ends, turn_of_row = [0], []
        right: list[bool] = []
        for conversation in conversations:
            belief = Belief()
            for turn in conversation:
                if turn.chosen:
                    belief = settled_on(belief, turn.chosen)
                    continue
                open_now = transitions(belief, turn.evidence)
                # If no transition reaches the label, every scene on offer is wrong, and so "no scene" is right.
                target = turn.scene if any(scene == turn.scene for _, scene, _ in open_now) else None
                turn_of_row += [len(right)] * len(open_now)
                for kind, scene, features in open_now:
                    values += (*turn.evidence.features, *features)
                    columns += columns_of[kind]
                    row_ends.append(len(values))
                    right.append(scene == target)
                belief = model.update(belief, turn.evidence)
        self._features = csr_array((values, columns, row_ends), (len(right), len(WEIGHT_NAMES)), float)
        self._turn = np.unique(np.array(turn_of_row, int), return_inverse=True)[1]
        self._right = np.array(right, bool)

    def loss(
        self, weights: NDArray[np.float64], centre: NDArray[np.float64], strength: float
    ) -> tuple[float, NDArray[np.float64]]:
        """Return the negative log-likelihood with the prior's penalty, and its gradient."""
        odds = np.exp((self._features @ weights).clip(-60, 60))
        total, right = np.bincount(self._turn, odds), np.bincount(self._turn, odds * self._right)
        slopes = odds / total[self._turn] - odds * self._right / right[self._turn]
        pull = strength * (weights - centre)
        return np.log(total / right).sum() + pull @ (weights - centre) / 2, self._features.T @ slopes + pull
