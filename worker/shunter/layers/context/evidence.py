"""What one turn, and the agent's reply before it, say about the topic. None of it depends on the belief."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from shunter.layers.context.follow_up_words import follow_up_score, read_words
from shunter.layers.findings import RequestState

# The names of `Evidence.features`.
TURN_FEATURES = (
    "bias",
    "confidence",
    "similarity",
    "follow_up_words",
    "request_words",
    "rest",
    "rest_if_request",
    "length",
    "digits",
    "question",
    "has_reply",
    "reply_question",
    "reply_confidence",
    "repeats_reply",
)
# Logarithms of shares and probabilities level off at this, which bounds them.
_SMALLEST = 0.002
# A fixed gate has similarities and no probabilities. A softmax with this scale turns them into shares, as it does
# the fuzzy layer's scores, with the second figure as the similarity of "no scene".
_SIMILARITY_SCALE, _UNRELATED = 12.0, 0.35
# These stand for the probability that a match is right if it passes that gate, and if it does not.
_PASSED, _FAILED = 0.95, 0.1
# Shorter words are mostly function words, which any two texts share.
_SHORTEST_CONTENT_WORD = 5


@dataclass(frozen=True, slots=True)
class SceneShares:
    """The fuzzy layer's ranking of one text read alone.

    `log_shares` has its candidates, best first, each with the logarithm of its share, and `other` is that figure for
    any other scene. `confidence` is the probability that the first candidate is right. `rest` is the share that no
    candidate has, which is high for a text like the catalogue's rejects.
    """

    log_shares: dict[str, float]
    other: float
    confidence: float
    rest: float


_NO_REPLY = SceneShares({}, 0.0, 0.0, 1.0)
# For a text that the fuzzy layer cannot rank, since the scenes have no examples or the encoder cannot read it: the
# medians of the turns with a confidence under 0.3 in the sets that the shipped weights are fitted on.
_UNRANKED, _UNRANKED_SIMILARITY = SceneShares({}, 0.07, 0.0, 1.0), 0.26


@dataclass(frozen=True, slots=True)
class Evidence:
    """The rankings of a turn and of the reply before it, and the values of `TURN_FEATURES`."""

    turn: SceneShares
    reply: SceneShares
    features: tuple[float, ...]

    @property
    def follow_up_words(self) -> float:
        """How much the turn is worded like a follow-up, from -1 to 1."""
        return self.features[3]


def gather_evidence(turn: RequestState, reply: RequestState | None, word_weights: Mapping[str, float]) -> Evidence:
    """Return the evidence of a turn and of the reply before it, which have both been through the fuzzy layer."""
    shares, words = _scene_shares(turn), read_words(turn.text)
    follows = math.tanh(follow_up_score(words, word_weights) / 6)
    best = turn.fuzzy.candidates[:1]
    features: tuple[float, ...] = (
        1.0,
        log_odds(shares.confidence) / 4,
        (best[0].similarity or 0.0) if best else _UNRANKED_SIMILARITY,
        follows,
        max(-follows, 0),
        shares.rest,
        shares.rest * max(-follows, 0),
        math.log1p(min(len(words), 20)) / 2,
        words.count("0") / max(len(words), 1),
        _is_question(turn.text),
    )
    if reply is None:
        return Evidence(shares, _NO_REPLY, (*features, 0.0, 0.0, 0.0, 0.0))
    reply_shares = _scene_shares(reply)
    repeated = any(len(word) >= _SHORTEST_CONTENT_WORD for word in {*words}.intersection(read_words(reply.text)))
    return Evidence(shares, reply_shares, (*features, 1.0, _is_question(reply.text), reply_shares.confidence, repeated))


def log_odds(probability: float) -> float:
    """Return the log-odds of a probability, kept finite."""
    return math.log(max(probability, _SMALLEST) / max(1 - probability, _SMALLEST))


def _is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "؟", "？"))


def _scene_shares(state: RequestState) -> SceneShares:
    match = state.fuzzy
    if not match.candidates:
        return _UNRANKED
    if match.confidence is None:
        odds = [math.exp((one.confidence - _UNRELATED) * _SIMILARITY_SCALE) for one in match.candidates]
        shares = [one / (1 + sum(odds)) for one in odds]
        confidence = _PASSED if state.verdict.scene else _FAILED
    else:
        shares = [candidate.confidence for candidate in match.candidates]
        confidence = match.confidence
    logs = {one.scene: math.log1p(share / _SMALLEST) for one, share in zip(match.candidates, shares, strict=True)}
    return SceneShares(logs, math.log1p(shares[-1] / 2 / _SMALLEST), confidence, 1 - sum(shares))
