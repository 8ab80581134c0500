"""Updates the belief about a conversation's topic with the evidence of one turn.

A turn can stay with the topic, move to a new one, resume an earlier one, leave every scene, or go on without a topic.
Each such transition to each likely scene gets a linear score. Their softmax, summed by scene, is the new belief.
"""

import math
from collections.abc import Mapping
from functools import cache
from itertools import islice
from operator import itemgetter, mul
from pathlib import Path

import orjson

from shunter.layers.context.conversation import CHOSEN, Belief
from shunter.layers.context.evidence import TURN_FEATURES, Evidence, log_odds

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
# The kinds of transition, each with the names of the features that `transitions` gives it beside the turn's own.
TRANSITION_FEATURES = {
    "stay": (
        "belief",
        "share",
        "share_if_follow_up",
        "share_if_request",
        "best",
        "best_confidence",
        "reply_share",
        "reply_best",
    ),
    "move": ("share", "share_if_follow_up", "best", "best_confidence", "earlier", "no_topic", "no_topic_confidence"),
    "resume": ("earlier", "no_topic", "share", "reply_share"),
    "leave": ("topic",),
    "no_topic": ("no_topic",),
}
WEIGHT_NAMES = tuple(
    f"{kind}.{name}"
    for kind, own in TRANSITION_FEATURES.items()
    for name in (*(f"turn_{x}" for x in TURN_FEATURES), *own)
)
# The belief keeps at most this many scenes, and none that is less likely than this, which bounds its size and cost.
_SCENES_KEPT, _LEAST_KEPT = 4, 0.005
# A turn can move the topic to this many of its best scenes.
_MOVES = 3
# An earlier topic loses this factor with each turn, and is forgotten below the second figure, after some 20 turns.
_FADING, _LEAST_EARLIER = 0.9, 0.1

# A kind of transition, the scene that it leads to, and its features.
Transition = tuple[str, str | None, tuple[float, ...]]


@cache
def shipped_weights() -> dict[str, float]:
    """Return the weights that need no labelled conversation. `python -m benchmarks.conversations --refit` fits them."""
    weights: dict[str, float] = orjson.loads(WEIGHTS_FILE.read_bytes())["weights"]
    return weights


class BeliefModel:
    """Updates beliefs with one set of weights, which has a number for each of `WEIGHT_NAMES`."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        values = (weights[name] for name in WEIGHT_NAMES)
        self._of_turn, self._of_transition = {}, {}
        for kind, own in TRANSITION_FEATURES.items():
            self._of_turn[kind] = tuple(islice(values, len(TURN_FEATURES)))
            self._of_transition[kind] = tuple(islice(values, len(own)))

    def update(self, belief: Belief, evidence: Evidence) -> Belief:
        """Return the belief after a turn."""
        of_turn = {kind: sum(map(mul, weights, evidence.features)) for kind, weights in self._of_turn.items()}
        odds: dict[str | None, float] = {}
        for kind, scene, features in transitions(belief, evidence):
            score = of_turn[kind] + sum(map(mul, self._of_transition[kind], features))
            odds[scene] = odds.get(scene, 0.0) + math.exp(score)
        total = sum(odds.values())
        least = total * _LEAST_KEPT
        return _with_current(belief, {scene: round(x / total, 6) for scene, x in odds.items() if scene and x >= least})


def settled_on(belief: Belief, scene: str) -> Belief:
    """Return the belief after a turn whose scene was chosen by other means."""
    return _with_current(belief, {scene: CHOSEN})


def transitions(belief: Belief, evidence: Evidence) -> list[Transition]:
    """Return what a turn might do to the topic, with the features that `TRANSITION_FEATURES` names."""
    shares, replied = evidence.turn.log_shares, evidence.reply.log_shares
    best, reply_best = next(iter(shares), None), next(iter(replied), None)
    confidence, follows = log_odds(evidence.turn.confidence), evidence.follow_up_words
    topic = min(sum(belief.current.values()), 1.0)
    no_topic = 1 - topic
    log_no_topic = math.log(no_topic + _LEAST_KEPT)
    found: list[Transition] = [("no_topic", None, (log_no_topic,)), ("leave", None, (math.log(topic + _LEAST_KEPT),))]
    for scene, probability in belief.current.items():
        share, is_best = shares.get(scene, evidence.turn.other), scene == best
        in_turn = share, share * follows, share * max(-follows, 0), is_best, is_best * confidence
        in_reply = replied.get(scene, evidence.reply.other), (scene == reply_best) * evidence.reply.confidence
        found.append(("stay", scene, (math.log(probability), *in_turn, *in_reply)))
    for scene, share in islice(shares.items(), _MOVES):
        is_best, earlier = scene == best, belief.earlier.get(scene, 0.0)
        opening = no_topic, no_topic * confidence
        found.append(("move", scene, (share, share * follows, is_best, is_best * confidence, earlier, *opening)))
    for scene, earlier in belief.earlier.items():
        if (lost := earlier - belief.current.get(scene, 0.0)) >= _LEAST_EARLIER:
            in_texts = shares.get(scene, evidence.turn.other), replied.get(scene, evidence.reply.other)
            found.append(("resume", scene, (math.log(lost), log_no_topic, *in_texts)))
    return found


def _with_current(before: Belief, current: dict[str, float]) -> Belief:
    earlier = {scene: round(probability * _FADING, 3) for scene, probability in before.earlier.items()}
    earlier |= {scene: probability for scene, probability in current.items() if probability > earlier.get(scene, 0.0)}
    return Belief(_likeliest(current, _LEAST_KEPT), _likeliest(earlier, _LEAST_EARLIER))


def _likeliest(probabilities: dict[str, float], least: float) -> dict[str, float]:
    ranked = sorted(probabilities.items(), key=itemgetter(1), reverse=True)
    return {scene: probability for scene, probability in ranked[:_SCENES_KEPT] if probability >= least}
