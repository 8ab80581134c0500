"""The probability that the LLM's answer is right, from that answer and the ranking of the scenes.

The fuzzy layer and the LLM err in different places, so a logistic model of both is surer than either. Where they
agree, the request's length counts as well: both can misread three words in the same way, but seldom a whole ticket. In
a conversation the ranking is the context layer's, so the earlier turns count too.
"""

import math
from dataclasses import dataclass, field

from shunter.layers.findings import FuzzyMatch
from shunter.messages import LlmAnswer

# What describes the pick of a scene, and what describes the answer "none".
_PICK_FEATURES = ("pick", "pick_share", "pick_is_best", "pick_is_sure", "best_pick_length")
_NONE_FEATURES = ("none", "none_best_share", "none_is_sure")
FEATURES = (*_PICK_FEATURES, *_NONE_FEATURES)
# Under these weights, a pick is as likely to be right as the ranking alone says.
NO_WEIGHT = dict.fromkeys(FEATURES, 0.0) | {"pick_share": 1.0}
# The log-odds of a share level off at this, which bounds them.
_SMALLEST_SHARE = 0.001
# The best scene's share counts as at most this much lower, in log-odds, than its probability. In a small catalogue it
# is far lower, since "no scene" has most of the rows.
_SHARE_GAP = 0.7
# A request's length counts within this range of characters, as the logarithm of its ratio to a usual length. The LLM
# that the shipped weights were fitted to read no further than about the upper end.
_SHORTEST, _USUAL_LENGTH, _LONGEST = 30, 40, 500


@dataclass(frozen=True, slots=True)
class Fusion:
    """How much the LLM's answers count.

    Args:
        weights: A weight for each of FEATURES.
        cutoff: The probability from which a pick is routed. It is None unless labels have chosen one.
        checks_below: The LLM also checks the fuzzy layer's routes of less confidence than this, if labels chose so.
        fingerprint: The model and prompt that the weights were fitted to. It is None for the shipped weights.
        fallback_rate: The share of the labelled requests that fell back with that LLM.
    """

    weights: dict[str, float] = field(hash=False)
    cutoff: float | None = None
    checks_below: float = 0.0
    fingerprint: str | None = None
    fallback_rate: float | None = None

    @property
    def is_ignored(self) -> bool:
        """Whether the LLM's answers count for nothing."""
        return self.weights == NO_WEIGHT

    def probability(self, match: FuzzyMatch, answer: LlmAnswer, text: str) -> float:
        """Return the probability that the LLM's answer about a text, a scene or none, is right."""
        values = zip(FEATURES, features(match, answer, text), strict=True)
        log_odds = sum(self.weights[name] * value for name, value in values)
        return round(1 / (1 + math.exp(-log_odds)), 6)

    def best_case(self, match: FuzzyMatch, text: str) -> float:
        """Return the highest probability that any pick of a scene could get."""
        answers = (LlmAnswer(candidate.scene, sure) for candidate in match.candidates for sure in (True, False))
        return max(self.probability(match, answer, text) for answer in answers)


def features(match: FuzzyMatch, answer: LlmAnswer, text: str) -> tuple[float, ...]:
    """Return the values of FEATURES. `match` must have a candidate."""
    best = match.candidates[0]
    if answer.scene is None:
        return *(0 for _ in _PICK_FEATURES), 1, _log_odds(best.confidence), answer.sure
    shares = {candidate.scene: candidate.confidence for candidate in match.candidates}
    # A scene that was not ranked has a smaller share than the last that was.
    share = shares.get(answer.scene, min(match.candidates[-1].confidence / 2, 1 - sum(shares.values())))
    support = _log_odds(share)
    is_best = answer.scene == best.scene
    if is_best:
        support = max(support, _log_odds(match.confidence or 0.0) - _SHARE_GAP)
    length = math.log(min(max(len(text), _SHORTEST), _LONGEST) / _USUAL_LENGTH)
    return 1, support, is_best, answer.sure, is_best * length, *(0 for _ in _NONE_FEATURES)


def _log_odds(share: float) -> float:
    return math.log(max(share, _SMALLEST_SHARE) / max(1 - share, _SMALLEST_SHARE))
