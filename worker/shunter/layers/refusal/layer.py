"""The refusal layer: finds the scenes whose action a message declines, and routes the rest of the message."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shunter.layers.exclusion import without_scenes
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, run_layers
from shunter.layers.refusal.declined_clauses import Clause, find_clauses, is_negative_of, may_refuse
from shunter.messages import Request

# Takes a text and a scene, and gives the scene's nearest example and its similarity, or None if it has no example.
NearestExample = Callable[[str, str], tuple[str, float] | None]

# A clause that is this much nearer to a scene with its negation than without it is what that scene is for, as "I do
# not want any more mail" is for unsubscribing. Chosen on the train and val rows of banking77 and clinc150.
_NEGATION_GAIN = 0.05
# If the rest of a message has this many words and goes to the scene by itself, the refusal is only a detail.
_LONG_REST = 30
# Each declined clause costs up to five embeddings, so only this many are looked at.
_MAX_CLAUSES = 8


class RefusalLayer(Layer):
    """Routes each declined clause, reworded as a plain request, through `earlier_layers` to see whose action it is."""

    name = "refusal"

    def __init__(self, earlier_layers: Sequence[Layer], nearest_example: NearestExample) -> None:
        self._earlier_layers, self._nearest_example = earlier_layers, nearest_example

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        """An example goes to its own scene, however it is worded."""
        return state.request.repo is None and not (state.is_settled or state.held) and may_refuse(state.text)

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            clauses = find_clauses(state.text)
            declined = [clause for clause in clauses if clause.action][-_MAX_CLAUSES:]
            refused = {clause: scene for clause in declined if (scene := self._refused_scene(clause, state, options))}
            if state.conversation and state.conversation.turns:
                # "No, don't book it" is an answer to the agent that has the conversation, which must hear it.
                talking_to = state.conversation.turns[-1].scene
                refused = {clause: scene for clause, scene in refused.items() if scene != talking_to}
            chosen = {step.scene for step in state.steps} or {state.verdict.scene}
            if refused and not chosen.isdisjoint({None, *refused.values()}):
                rest = " ".join(clause.text for clause in clauses if clause not in refused)
                self._route_rest(state, rest, refused, options)

    def _refused_scene(self, clause: Clause, state: RequestState, options: RunOptions) -> str | None:
        """Return the scene that performs what the clause declines, if there is one."""
        assert clause.action
        asked, written = self._route(state, [clause.action, clause.text], options)
        likeliest = next((best.scene for best in asked.fuzzy.candidates), None)
        # An action that the gate is unsure of still counts if the message would otherwise go to its scene.
        scene = asked.verdict.scene or (
            likeliest if likeliest in (written.verdict.scene, state.verdict.scene) else None
        )
        if scene is None or clause.retracted:
            return scene
        if written.exact and written.exact.scene == scene and not asked.exact:
            return None
        if clause.command and self._route(state, [clause.command], options)[0].verdict.scene == scene:
            return None
        return None if self._handles_refusals_like(clause, scene) else scene

    def _handles_refusals_like(self, clause: Clause, scene: str) -> bool:
        """Return whether the scene's examples are more like the clause as it is than without its negation."""
        written, asked = (self._nearest_example(text, scene) for text in (clause.text, clause.action or ""))
        if written is None or asked is None:
            return False
        return written[1] - asked[1] >= _NEGATION_GAIN or is_negative_of(asked[0], clause.action or "")

    def _route_rest(self, state: RequestState, rest: str, refused: dict[Clause, str], options: RunOptions) -> None:
        """Replace the findings with those for the rest of the message, and keep it from the refused scenes."""
        [found] = self._route(state, [rest], options) if rest else [replace(state, steps=())]
        scenes = set(refused.values())
        if (
            (scene := found.verdict.scene)
            and scene in scenes
            and not found.steps
            and self._asks_anyway(rest, scene, refused)
        ):
            scenes.remove(scene)
        # Excluded scenes are not offered to the LLM.
        state.excluded = state.excluded | {scene: f"the request declines what {scene} does" for scene in scenes}
        state.exact, state.fuzzy = found.exact, without_scenes(found.fuzzy, scenes)
        state.verdict, state.steps = found.verdict, found.steps
        state.flags += ("refusal",)
        if not rest or scenes & {found.verdict.scene, *(step.scene for step in found.steps)}:
            detail = f"the request declines what {' and '.join(sorted(scenes))} does"
            state.verdict, state.steps = Verdict("fallback", reason="declined", detail=detail), ()

    def _asks_anyway(self, rest: str, scene: str, refused: dict[Clause, str]) -> bool:
        """Return whether the rest asks for the scene more clearly than any clause declines it.

        It does in "I don't need the order, cancel it", and not in "don't cancel the order, I still need it".
        """
        if len(rest.split()) >= _LONG_REST:
            return True
        clauses = [clause for clause in refused if refused[clause] == scene]
        if not rest or any(clause.forbids for clause in clauses):
            return False
        asked = self._nearest_example(rest, scene)
        declined = (self._nearest_example(clause.action or "", scene) for clause in clauses)
        return asked is not None and all(other and asked[1] > other[1] for other in declined)

    def _route(self, state: RequestState, texts: Sequence[str], options: RunOptions) -> list[RequestState]:
        requests = [Request(state.request.id, text, meta=state.request.meta) for text in texts]
        return run_layers(self._earlier_layers, requests, options)
