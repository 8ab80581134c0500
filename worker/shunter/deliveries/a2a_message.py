"""`deliver: a2a`: a message to an agent that speaks the Agent2Agent protocol."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from shunter.deliveries.http_calls import url_problems
from shunter.deliveries.protocol import Delivery, Problem, StreamingSender
from shunter.settings import Settings

if TYPE_CHECKING:
    from shunter.catalog.section import Destination


class A2aDelivery(Delivery):
    keys = ("url", "secret_env")

    def problems(self, destination: "Destination") -> Iterator[Problem]:
        return url_problems(destination)

    def endpoint(self, destination: "Destination") -> str:
        return destination.url or ""

    def connect(self, destination: "Destination", settings: Settings) -> StreamingSender:
        # The SDK takes a second to import, which checking a catalogue should not wait for.
        from shunter.deliveries.a2a_sender import A2aSender

        return A2aSender(destination.url or "", settings)
