"""`deliver: list`: the decision's JSON, pushed on the left of a Redis list."""

from typing import TYPE_CHECKING

from shunter.deliveries.protocol import Command, Delivery, RedisQueue
from shunter.messages import Decision

if TYPE_CHECKING:
    from shunter.catalog.section import Destination


class ListDelivery(Delivery):
    def queue(self, destination: "Destination") -> RedisQueue:
        return RedisQueue(destination.queue, "list", "LLEN", urgent_first=True)

    def command(self, destination: "Destination", decision: Decision, payload: str) -> Command:
        return "LPUSH", destination.queue, payload
