"""The context layer: decides a turn by the belief about its conversation, and works out what to remember of it."""

from collections.abc import Container, Sequence
from dataclasses import replace

from shunter.catalog.redaction import Redactor
from shunter.layers.context.belief import BeliefModel, settled_on, shipped_weights
from shunter.layers.context.conversation import Belief, Conversation
from shunter.layers.context.evidence import Evidence, gather_evidence
from shunter.layers.context.follow_up_words import shipped_word_weights
from shunter.layers.findings import FuzzyMatch, RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, run_layers
from shunter.messages import Candidate, Request
from shunter.origin import origin_of

# As many as the fuzzy layer offers to the LLM.
_CANDIDATES = 5


class ContextLayer(Layer):
    """Replaces the fuzzy layer's ranking and verdict with the belief's, once a conversation has had a topic.

    Until then a turn is decided as it would be alone. `fuzzy` ranks the scenes for agents' replies.
    """

    name = "context"

    def __init__(self, scenes: Container[str], fuzzy: Layer) -> None:
        self._scenes, self._fuzzy = scenes, fuzzy
        self._shipped = BeliefModel(shipped_weights())

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        return state.conversation is not None

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        gate = options.gate
        model = BeliefModel(shipped_weights() | gate.context_weights) if gate.context_weights else self._shipped
        for state, evidence in zip(states, self.evidence(states, options), strict=True):
            assert state.conversation
            holder = state.conversation.held_by
            if holder is not None and (self._may_go_to(holder, state) or not holder):
                _give_to_holder(state, holder)
            elif state.verdict.scene is None or state.verdict.layer == "fuzzy":
                before = self._allowed(state.conversation.belief, state)
                state.belief = model.update(before, evidence)
                if before.earlier:
                    _decide_by_belief(state, state.belief, gate)

    def evidence(self, states: Sequence[RequestState], options: RunOptions) -> list[Evidence]:
        """Return the evidence of each turn. The layers before this one must have run, and no later one."""
        replies = [
            state.conversation.turns[-1].reply if state.conversation and state.conversation.turns else None
            for state in states
        ]
        ranked = iter(run_layers([self._fuzzy], [Request("reply", reply) for reply in replies if reply], options))
        words = shipped_word_weights()
        return [
            gather_evidence(state, next(ranked) if reply else None, words)
            for state, reply in zip(states, replies, strict=True)
        ]

    def _may_go_to(self, scene: str, state: RequestState) -> bool:
        """Return whether a scene is still in the catalogue, and the request's `meta` does not rule it out."""
        return scene in self._scenes and scene not in state.excluded

    def _allowed(self, belief: Belief, state: RequestState) -> Belief:
        """Return the belief without the scenes that the turn may not go to. Their share goes to "no topic"."""
        current, earlier = (
            {scene: probability for scene, probability in part.items() if self._may_go_to(scene, state)}
            for part in (belief.current, belief.earlier)
        )
        return Belief(current, earlier)


def conversation_after(state: RequestState, redact: Redactor | None = None) -> Conversation:
    """Return a turn's conversation as it stands once all layers have run.

    The belief follows a scene that was chosen by other means, such as a rule, a hold or the LLM. A turn that declines
    an action or gets a question leaves it as it was. The text is masked now, since a cut may leave too little to
    recognise later.
    """
    assert state.conversation
    verdict, belief = state.verdict, state.belief or state.conversation.belief
    scene = None if state.steps else verdict.scene
    if verdict.reason == "declined" or state.question:
        belief = state.conversation.belief
    elif scene and (state.held or verdict.layer not in ("fuzzy", "context") or "refusal" in state.flags):
        belief = settled_on(belief, scene)
    origin = origin_of(state.request.id, meta=state.request.meta)
    return state.conversation.with_turn(state.masked_text(redact) if redact else state.text, scene, belief, origin)


def _give_to_holder(state: RequestState, holder: str) -> None:
    state.held, state.exact, state.rule, state.fuzzy = True, None, None, FuzzyMatch()
    detail = "its agent holds the conversation"
    state.verdict = Verdict("context", holder, detail=detail) if holder else Verdict("fallback", None, None, "held")


def _decide_by_belief(state: RequestState, belief: Belief, gate: Gate) -> None:
    """Rank the scenes by the belief, and let the gate judge that. The layer stays `fuzzy` if it chose the same."""
    alone = {candidate.scene: candidate for candidate in state.fuzzy.candidates}
    ranked = belief.current | {scene: 0.0 for scene in (*belief.earlier, *alone) if scene not in belief.current}
    candidates = [
        Candidate(scene, probability, own.nearest, own.similarity)
        if (own := alone.get(scene))
        else Candidate(scene, probability)
        for scene, probability in ranked.items()
    ][:_CANDIDATES]
    state.fuzzy_alone = state.fuzzy
    state.fuzzy = FuzzyMatch(tuple(candidates), candidates[0].confidence if candidates else 0.0)
    verdict = gate.judge_context(state.fuzzy)
    agrees = verdict.scene and verdict.scene == state.verdict.scene
    state.verdict, state.in_context = replace(verdict, layer="fuzzy") if agrees else verdict, True
    if gate.lacks_conversations:
        state.flags += ("uncertified",)
