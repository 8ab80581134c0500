"""The split layer: turns a message that holds several requests into ordered steps."""

from collections.abc import Sequence
from dataclasses import replace

from shunter.layers.findings import RequestState
from shunter.layers.gate import Gate
from shunter.layers.protocol import Layer, RunOptions, continue_layers, run_layers
from shunter.layers.split.clauses import may_split, pieces
from shunter.layers.split.long_messages import is_long, plain_requests, requests_in_long
from shunter.layers.split.requests import Part, WholeMessage, may_hold_several, requests_in
from shunter.layers.split.sentences import Piece
from shunter.messages import CANDIDATES_SHOWN, Request, Step

# A message with more requests than this stays whole.
MAX_STEPS = 12


class SplitLayer(Layer):
    """Cuts a message into pieces, takes each piece through `earlier_layers`, and makes a step of each request."""

    name = "split"

    def __init__(self, earlier_layers: Sequence[Layer]) -> None:
        self._earlier_layers = earlier_layers

    def accepts(self, state: RequestState, gate: Gate) -> bool:
        """Return whether the message may be split. A scene's example never is, nor a request that names a `repo`."""
        return state.request.repo is None and not (state.is_settled or state.held) and may_split(_body(state))

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        short = []
        for state in states:
            if is_long(state, _body(state)):
                self._split_long(state, options)
            else:
                short.append(state)
        self._split_short(short, options)

    def _split_long(self, state: RequestState, options: RunOptions) -> None:
        """Route only the pieces that plainly ask for something, and make steps if they go to different scenes."""
        found = _without_weak_cuts(pieces(_body(state)))
        if len(asking := plain_requests(state, _body(state), found)) < 2:
            return
        states = [RequestState(_request_for(piece, state), piece.text) for piece in found]
        continue_layers(self._earlier_layers, [states[at] for at in asking], options)
        state.steps = _steps(_ordered(requests_in_long(list(map(Part, found, states)))))

    def _split_short(self, states: Sequence[RequestState], options: RunOptions) -> None:
        wholes = [WholeMessage(state.fuzzy, state.verdict) for state in states]
        cuts = {row: found for row, state in enumerate(states) if len(found := pieces(_body(state))) > 1}
        cuts = {row: found for row, found in cuts.items() if may_hold_several(found, wholes[row])}
        messages = self._route_pieces(cuts, states, options)
        joined = {row: _rejoin_weak_cuts(parts) for row, parts in messages.items()}
        changed = {row: found for row, found in joined.items() if len(found) < len(messages[row])}
        messages = {row: parts for row, parts in messages.items() if row not in changed}
        messages |= self._route_pieces(changed, states, options)
        for row, parts in messages.items():
            requests = requests_in(parts, wholes[row])
            # In a conversation, a part that names no scene is a follow-up, and not a request for the fallback queue.
            if not states[row].in_context or all(part.scene for part in requests):
                states[row].steps = _steps(_ordered(requests))

    def _route_pieces(
        self, cuts: dict[int, list[Piece]], states: Sequence[RequestState], options: RunOptions
    ) -> dict[int, list[Part]]:
        """Route the pieces of each message that has several. Both dicts are keyed by position in `states`."""
        cuts = {row: found for row, found in cuts.items() if len(found) > 1}
        requests = [_request_for(piece, states[row]) for row, found in cuts.items() for piece in found]
        routed = iter(run_layers(self._earlier_layers, requests, options))
        return {row: [Part(piece, next(routed)) for piece in found] for row, found in cuts.items()}


def _body(state: RequestState) -> str:
    """Return the sender's own words, without the subject, which only sums them up."""
    return state.message.body if state.message else state.request.text


def _request_for(piece: Piece, state: RequestState) -> Request:
    return replace(state.request, text=piece.text, subject=None)


def _without_weak_cuts(found: list[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in found:
        if joined and piece.boundary == "weak":
            joined[-1] = joined[-1].followed_by(piece)
        else:
            joined.append(piece)
    return joined


def _rejoin_weak_cuts(parts: list[Part]) -> list[Piece]:
    """Join the pieces at each weak cut again, unless they were routed to two different scenes."""
    joined, scene = [parts[0].piece], parts[0].scene
    for part in parts[1:]:
        if part.piece.boundary != "weak" or (scene and part.scene and scene != part.scene):
            joined.append(part.piece)
            scene = part.scene
        else:
            joined[-1] = joined[-1].followed_by(part.piece)
            scene = scene or part.scene
    return joined


def _ordered(requests: list[Part]) -> list[Part]:
    """Return the requests in the order in which to do them: "B, but first A" becomes "A, then B"."""
    ordered: list[Part] = []
    for part in requests:
        if ordered and part.piece.link == "first":
            later = ordered.pop()
            ordered.append(replace(part, piece=replace(part.piece, link=later.piece.link)))
            ordered.append(replace(later, piece=replace(later.piece, link="then")))
        else:
            ordered.append(part)
    return ordered


def _steps(requests: list[Part]) -> tuple[Step, ...]:
    """Return a step for each request, or none if there are too few or too many.

    A request that is linked by "then" waits for all earlier steps.
    """
    if not 2 <= len(requests) <= MAX_STEPS:
        return ()
    steps: list[Step] = []
    for number, part in enumerate(requests, 1):
        awaited = {name for step in steps for name in step.after}
        after = tuple(step.id for step in steps if step.id not in awaited) if part.piece.link == "then" else ()
        step = Step(
            id=f"part-{number}",
            scene=part.scene,
            text=part.piece.text.rstrip(" ,،;؛"),
            after=after,
            confidence=part.state.verdict.confidence,
            layer=part.state.verdict.layer,
            reason=part.state.verdict.reason,
            candidates=part.state.fuzzy.candidates[:CANDIDATES_SHOWN],
            analysis=part.state.analysis,
        )
        steps.append(step)
    return tuple(steps)
