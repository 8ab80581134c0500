"""The refusal layer: finds the scenes whose action a message declines, and routes the rest of the message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shunter.catalog.redaction import Redactor
from shunter.kinds.classifier import likeliest, share_of
from shunter.kinds.llm_evidence import with_llm_evidence
from shunter.kinds.screen import DECLINING
from shunter.layers.exclusion import without_scenes
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, run_layers
from shunter.layers.questions import asker
from shunter.layers.refusal.stances import Stances, split_clauses
from shunter.llm.chat import Chat
from shunter.messages import Request

# Takes a text and a scene, and gives the scene's nearest example and its similarity, or None if it has no example.
NearestExample = Callable[[str, str], tuple[str, float] | None]

# A clause declines from this probability on, and the LLM is asked about one that is within _UNSURE of it.
_DECLINES, _UNSURE = 0.6, 0.2
# The rest of a message outweighs a refusal if it is this much nearer to the scene's examples: for a request, and for
# remarks such as "they have paid the invoice". Chosen on development wordings.
_REQUEST_LEAD, _REMARKS_LEAD = 0.1, 0.28
# A clause negates a scene's action if it is this much nearer to the scene's examples without its negation.
_AFFIRMED_LEAD = 0.025
# A clause asks for something if these stances have this probability. "Cancel it" does, for a scene that cancels.
_ASKING, _ASKS = ("request", "correction", "removal", "refusal"), 0.7
# A text of this many words is long. It asks for something however it is worded.
_LONG_WORDS = 30
# Each clause that is read costs up to three embeddings, so only this many are.
_MAX_CLAUSES = 8
# A retraction takes back at most this many clauses. After more, it is taken as a refusal of its own.
_MAX_TAKEN_BACK = 16


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause, its place in the message, and its stance."""

    position: int
    text: str
    stance: str


class RefusalLayer(Layer):
    """Takes each clause that declines through `earlier_layers`, to see whose action it is."""

    name = "refusal"

    def __init__(
        self,
        earlier_layers: Sequence[Layer],
        nearest_example: NearestExample,
        stances: Stances,
        chat: Chat | None,
        redact: Redactor,
    ) -> None:
        self._earlier_layers = earlier_layers
        self._nearest_example = nearest_example
        self._stances = stances
        self._chat = chat
        self._redact = redact

    def warm_up(self) -> None:
        """Read the scenes' examples now, and not during a request."""
        self._stances.warm_up()

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        """An example goes to its own scene, however it is worded."""
        if state.request.repo is not None or state.is_settled or state.held:
            return False
        return self._stances.has_cue(state.text) and bool(self._suspects(state))

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        screened = [(state, self._suspects(state)[-_MAX_CLAUSES:]) for state in states]
        self._stances.read_ahead((text, _likely_scenes(state)) for state, texts in screened for text in texts)
        for state, suspects in screened:
            clauses = self._read_clauses(state, suspects, options)
            if state.deferred_to or all(clause.stance == "remark" for clause in clauses):
                continue
            refused = self._refused_scenes(clauses, state, options)
            if state.conversation and state.conversation.turns:
                # "No, don't book it" is an answer to the agent that has the conversation, which must hear it.
                talking_to = state.conversation.turns[-1].scene
                refused = {clause: scene for clause, scene in refused.items() if scene != talking_to}
            chosen = {step.scene for step in state.steps} or {state.verdict.scene}
            if refused and not chosen.isdisjoint({None, *refused.values()}):
                self._route_rest(state, clauses, refused, options)

    def _suspects(self, state: RequestState) -> list[str]:
        scenes = _leading_scenes(state)
        return self._stances.suspects(state.text, scenes) if scenes else []

    def _read_clauses(self, state: RequestState, suspects: list[str], options: RunOptions) -> list[Clause]:
        """Return the clauses. The encoder reads only the `suspects`, and the others count as remarks."""
        texts = split_clauses(state.text)
        return [
            Clause(position, text, self._stance_of(text, state, options) if text in suspects else "remark")
            for position, text in enumerate(texts)
        ]

    def _stance_of(self, text: str, state: RequestState, options: RunOptions) -> str:
        stances = self._stances.read(text, _likely_scenes(state))
        # A removal is work for the scene whose examples it is like, unless it is negated or only a keyword matched.
        removal_declines = state.exact is not None or self._stances.is_negated(text)
        declining = (*DECLINING, "removal") if removal_declines else DECLINING
        ask_llm = asker(self._chat, state.request, self._redact, options.deadline)
        if ask_llm and abs(share_of(declining, stances) - _DECLINES) < _UNSURE:
            if options.defer_slow_layers:
                state.deferred_to = "analysis"
            else:
                stances = with_llm_evidence(stances, ask_llm, state.text, text)
        return likeliest(declining, stances) if share_of(declining, stances) >= _DECLINES else "remark"

    def _refused_scenes(self, clauses: list[Clause], state: RequestState, options: RunOptions) -> dict[Clause, str]:
        """Return the clauses that decline an action, or that are taken back, each with that action's scene."""
        taken_back = self._taken_back(clauses, state)
        declining = [clause for clause in clauses[len(taken_back) :] if clause.stance != "remark"]
        refused = {}
        for clause in taken_back + [_as_refusal(one) for one in declining]:
            alone = state if len(clauses) == 1 else self._route(state, clause.text, options)
            # A clause that says too little to be routed, such as "leave them alone", is about what the message is.
            # In a long message it could be about anything.
            if _is_long(state.text) and clause.stance != "retraction" and not alone.verdict.scene:
                continue
            scene = alone.verdict.scene or _likely_scenes(state)[0]
            if not self._asks_for(clause, scene):
                refused[clause] = scene
        return refused

    def _asks_for(self, clause: Clause, scene: str) -> bool:
        """Return whether a clause that seems to decline is a request for a scene that stops or ends things.

        "I don't want this card" asks to block it. "Don't block this card" is nearer to that scene without its negation.
        """
        if not self._stances.asks_for(clause.text, clause.stance, scene):
            return False
        if clause.stance == "keep" or not self._stances.is_negated(clause.text):
            return True
        return self._lead(self._stances.affirmed(clause.text), clause.text, scene) <= _AFFIRMED_LEAD

    def _lead(self, text: str, other: str, scene: str) -> float:
        """Return how much nearer `text` is to the scene's examples than `other`, or 0 if the scene has none."""
        own = self._nearest_example(text, scene)
        others = self._nearest_example(other, scene)
        return own[1] - others[1] if own and others else 0

    def _taken_back(self, clauses: list[Clause], state: RequestState) -> list[Clause]:
        """Return the clauses up to the last retraction, unless a correction or a long text follows it."""
        end = max((clause.position for clause in clauses if clause.stance == "retraction"), default=0)
        after = clauses[end + 1 :]
        if not 0 < end <= _MAX_TAKEN_BACK or _is_long(_joined(after)):
            return []
        if "correction" in self._likeliest_stances(after, state):
            return []
        # In "I paid twice by mistake, cancel that", the last clause is the request.
        follows_remarks = self._likeliest_stances(clauses[:end], state) == {"remark"}
        if follows_remarks and self._stances.asks_for(clauses[end].text, "refusal", _likely_scenes(state)[0]):
            return []
        return [replace(clause, stance="retraction") for clause in clauses[: end + 1]]

    def _route_rest(
        self, state: RequestState, clauses: list[Clause], refused: dict[Clause, str], options: RunOptions
    ) -> None:
        """Replace the findings with those for the rest of the message, and keep it from the refused scenes."""
        left_out = {clause.position for clause in refused}
        rest = [clause for clause in clauses if clause.position not in left_out]
        found = self._route(state, _joined(rest), options) if rest else replace(state, steps=())
        scenes = {scene for clause, scene in refused.items() if not self._asks_anyway(rest, found, clause, scene)}
        if not scenes:
            return
        # Excluded scenes are not offered to the LLM.
        state.excluded = state.excluded | {scene: f"the request declines what {scene} does" for scene in scenes}
        state.exact = found.exact
        state.fuzzy = without_scenes(found.fuzzy, scenes)
        state.verdict = found.verdict
        state.steps = found.steps
        state.flags += ("refusal",)
        state.declined = tuple(clause.text for clause in refused)
        if not rest or scenes & {found.verdict.scene, *(step.scene for step in found.steps)}:
            detail = f"the request declines what {' and '.join(sorted(scenes))} does"
            state.verdict = Verdict("fallback", reason="declined", detail=detail)
            state.steps = ()

    def _asks_anyway(self, rest: list[Clause], found: RequestState, refusal: Clause, scene: str) -> bool:
        """Return whether the rest of a message asks for the scene more clearly than a clause declines it.

        It does in "I don't need the item, refund it", and not in "don't cancel the order, I still need it".
        """
        is_routed = found.verdict.scene or found.steps
        if not rest or scene not in (_leading_scenes(found) if is_routed else _likely_scenes(found)):
            return False
        text = _joined(rest)
        is_request = self._has_request(rest, found)
        if is_request and found.verdict.scene == scene:
            return True
        least = _REQUEST_LEAD if is_request or _is_long(text) else _REMARKS_LEAD
        return refusal.stance != "retraction" and self._lead(text, refusal.text, scene) > least

    def _has_request(self, clauses: list[Clause], state: RequestState) -> bool:
        read = (self._stances.read(clause.text, _likely_scenes(state)) for clause in clauses[-_MAX_CLAUSES:])
        return any(share_of(_ASKING, stances) >= _ASKS for stances in read)

    def _likeliest_stances(self, clauses: list[Clause], state: RequestState) -> set[str]:
        read = (self._stances.read(clause.text, _likely_scenes(state)) for clause in clauses[-_MAX_CLAUSES:])
        return {likeliest(list(stances), stances) for stances in read}

    def _route(self, state: RequestState, text: str, options: RunOptions) -> RequestState:
        return run_layers(self._earlier_layers, [Request(state.request.id, text, meta=state.request.meta)], options)[0]


def _leading_scenes(state: RequestState) -> list[str]:
    """Return the scene of each step, or else the likeliest scene."""
    return _likely_scenes(state)[: len(state.steps) or 1]


def _likely_scenes(state: RequestState) -> list[str]:
    """Return the scenes that a request would go to, and then its first candidates."""
    chosen = [step.scene for step in state.steps] or [state.verdict.scene]
    return [*filter(None, chosen), *(candidate.scene for candidate in state.fuzzy.candidates[:2])]


def _as_refusal(clause: Clause) -> Clause:
    """A retraction with nothing before it to take back is an answer, or a refusal such as "cancel that"."""
    return replace(clause, stance="refusal") if clause.stance == "retraction" else clause


def _is_long(text: str) -> bool:
    return len(text.split()) >= _LONG_WORDS


def _joined(clauses: list[Clause]) -> str:
    return " ".join(clause.text for clause in clauses)
