"""Deliveries as another package would write them."""

from shunter.deliveries.protocol import Delivery, RedisQueue


class SortedSet(Delivery):
    def queue(self, destination):
        return RedisQueue(destination.queue, "zset", "ZCARD")

    def command(self, destination, decision, payload):
        return "ZADD", destination.queue, str(decision.meta["rank"]), payload
