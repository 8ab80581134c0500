"""Deliveries as another package would write them."""

from pathlib import Path

from shunter.deliveries.protocol import Delivery, RedisQueue


class SortedSet(Delivery):
    def queue(self, destination):
        return RedisQueue(destination.queue, "zset", "ZCARD")

    def command(self, destination, decision, payload):
        return "ZADD", destination.queue, str(decision.meta["rank"]), payload


class Journal(Delivery):
    def connect(self, destination, settings):
        return self

    def send(self, destination, decision, payload):
        with Path(destination.queue).open("a") as journal:
            journal.write(payload + "\n")
