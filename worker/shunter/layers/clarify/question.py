"""The question layer: asks "Do you mean A or B?" about a turn that lies between two close scenes."""

import time
from collections.abc import Sequence

from shunter.catalog.clarify import ClarifyConfig
from shunter.catalog.model import Catalog
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions
from shunter.messages import Candidate, Question

# The fallbacks that are for want of certainty. The others, such as `llm_none` or `declined`, are verdicts.
_DOUBTS = ("ambiguous", "low_confidence", "llm_unavailable", "llm_invalid", "deadline")
# A scene is close to the best one if it has this part of its share. A fifth of banking77 val then gets a question.
CLOSE_RATIO = 0.1
# From this part on, even a turn that the gate would route gets a question. A small catalogue's gate routes such ties.
_TIE_RATIO = 0.2
# A request is out of scope unless the two scenes have this share together, and one has an example this similar. On
# banking77 val, a pair with less has the right scene in two of three cases, and one with more in five of six.
_LEAST_SHARE = 0.2
_LEAST_SIMILARITY = 0.35


class QuestionLayer(Layer):
    """Makes a turn a fallback with a question. It asks only in a conversation whose producer waits for an answer."""

    name = "question"

    def __init__(self, catalog: Catalog, config: ClarifyConfig) -> None:
        self._scenes = catalog.by_name
        self._config = config

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        conversation = state.conversation
        if conversation is None or not state.request.wants_answer or state.request.repo:
            return False
        has_just_asked = conversation.waiting or any(turn.asked for turn in conversation.turns[-1:])
        if has_just_asked or state.steps or state.declined:
            return False
        if state.verdict.scene:
            return state.verdict.layer == "fuzzy"
        return state.verdict.reason in _DOUBTS

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            pair = _pair_to_offer(state, options.gate)
            if pair and all(self._may_offer(one.scene, state) for one in pair):
                state.question = self._question(pair[0].scene, pair[1].scene)
                state.verdict = Verdict("fallback", reason="ambiguous", detail=state.verdict.detail)

    def _may_offer(self, name: str, state: RequestState) -> bool:
        """Return whether an answer could deliver the request there. A code scene would need a topology too."""
        return name in self._scenes and self._scenes[name].kind == "chat" and name not in state.excluded

    def _question(self, first: str, second: str) -> Question:
        text = self._config.wording(self._scenes[first].display_name, self._scenes[second].display_name)
        return Question(text, (first, second), round(time.time() + self._config.seconds, 3))


def _pair_to_offer(state: RequestState, gate: Gate) -> Sequence[Candidate] | None:
    """Return the two best scenes if they are close: by the turn's own words, or else with the conversation's topic."""
    if state.verdict.scene:
        pair = state.fuzzy.candidates[:2]
        return pair if _are_close(pair, gate, _TIE_RATIO) else None
    for match in (state.fuzzy_alone, state.fuzzy):
        pair = match.candidates[:2]
        if _are_close(pair, gate, CLOSE_RATIO) and _is_in_scope(pair):
            return pair
    return None


def _are_close(pair: Sequence[Candidate], gate: Gate, ratio: float) -> bool:
    if len(pair) < 2:
        return False
    first, second = pair
    if gate.status == "fixed":
        return first.confidence >= gate.cutoff and first.confidence - second.confidence < gate.margin
    return second.confidence >= ratio * first.confidence


def _is_in_scope(pair: Sequence[Candidate]) -> bool:
    share = sum(candidate.confidence for candidate in pair)
    similarity = max(candidate.similarity or 0.0 for candidate in pair)
    return share >= _LEAST_SHARE and similarity >= _LEAST_SIMILARITY
