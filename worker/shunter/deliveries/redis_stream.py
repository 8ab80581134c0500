"""`deliver: stream`: an entry on a Redis stream, with the decision's JSON in the field `decision`."""

from typing import TYPE_CHECKING

from shunter.deliveries.protocol import Command, Delivery, RedisQueue
from shunter.messages import Decision

if TYPE_CHECKING:
    from shunter.catalog.section import Destination


class StreamDelivery(Delivery):
    def queue(self, destination: "Destination") -> RedisQueue:
        return RedisQueue(destination.queue, "stream", "XLEN")

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        return "XADD", destination.queue, "*", "decision", payload
