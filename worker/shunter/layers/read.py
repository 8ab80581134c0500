"""The read layer: finds the text that later layers match on, and stops automatic replies and bounces."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from shunter.layers.excerpt import choose_excerpt
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.protocol import Layer, RunOptions, continue_layers
from shunter.reading.automatic import headers_in_meta
from shunter.reading.message import Message, read_message


class ReadLayer(Layer):
    """Reads each request as a mail, a ticket or plain prose.

    Wording alone discards nothing that can be routed. What only sounds like a courtesy, a signature or an automatic
    reply is offered to `matching_layers`, and is the sender's request if they find a scene for it.

    Args:
        fits: Says whether the encoder reads all of a text.
        route_automatic: Whether automatic replies and bounces are only flagged, and then routed like any request.
        matching_layers: The layers that find a scene for a text.
    """

    name = "read"

    def __init__(
        self, fits: Callable[[str], bool], route_automatic: bool = False, matching_layers: Sequence[Layer] = ()
    ) -> None:
        self._fits = fits
        self._route_automatic = route_automatic
        self._matching_layers = matching_layers

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            state.message = message = _read(state)
            if restored := self._routable(message.asides, state, options):
                state.message = message = _read(state, restored)
            text = message.text
            state.text = choose_excerpt(text, self._fits)
            if state.text is not text:
                state.flags += ("truncated",)
            signs = message.automatic
            if signs and not self._routable(signs.possible_requests, state, options):
                state.flags += (signs.kind,)
                if not self._route_automatic:
                    state.verdict = Verdict("fallback", reason=signs.kind)
                    state.final = True

    def _routable(self, texts: Sequence[str], state: RequestState, options: RunOptions) -> list[str]:
        """Return those of a request's texts that get a scene on their own.

        That only settles what is read, so a tightened gate does not apply. It still judges the whole request.
        """
        if not texts:
            return []
        trials = [RequestState(state.request, choose_excerpt(text, self._fits)) for text in texts]
        usual = replace(options.gate.made_usual(), least_confidence=0.0, least_by_scene={})
        continue_layers(self._matching_layers, trials, replace(options, gate=usual))
        return [text for text, trial in zip(texts, trials, strict=True) if trial.verdict.scene]


def _read(state: RequestState, restore: Sequence[str] = ()) -> Message:
    request = state.request
    return read_message(request.text, request.subject, headers_in_meta(request.meta), restore)
