"""The read layer: finds the text that later layers match on, and stops automatic replies and bounces."""

from collections.abc import Callable, Sequence

from shunter.layers.excerpt import choose_excerpt
from shunter.layers.findings import RequestState, Verdict
from shunter.layers.protocol import Layer, RunOptions
from shunter.reading.automatic import automatic_by_headers, headers_in_meta
from shunter.reading.message import read_message


class ReadLayer(Layer):
    """Reads each request as a mail, a ticket or plain prose.

    Args:
        fits: Says whether the encoder reads all of a text.
        route_automatic: Whether automatic replies and bounces are only flagged, and then routed like any request.
    """

    name = "read"

    def __init__(self, fits: Callable[[str], bool], route_automatic: bool = False) -> None:
        self._fits, self._route_automatic = fits, route_automatic

    def run(self, states: Sequence[RequestState], options: RunOptions) -> None:
        for state in states:
            request = state.request
            state.message = message = read_message(request.text, request.subject)
            text = message.text
            state.text = choose_excerpt(text, self._fits)
            if state.text is not text:
                state.flags += ("truncated",)
            by_meta = automatic_by_headers(headers_in_meta(request.meta)) if request.meta else None
            if kind := by_meta or message.automatic:
                state.flags += (kind,)
                if not self._route_automatic:
                    state.verdict, state.final = Verdict("fallback", reason=kind), True
