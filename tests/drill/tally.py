"""Agents that count what reaches them, and the reckoning at the end."""

import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from redis import RedisError

from shunter.transport.connection import connect
from tests.serving.inline import dead_letters


class Agents(threading.Thread):
    """`seen` is what agents outside Redis saw. Unlike the counts in Redis, a failover does not wind it back."""

    def __init__(self, settings, queues, stop):
        super().__init__(daemon=True)
        self.seen = Counter()
        self._take = connect(settings, retries=0).register_script(Path(__file__).with_name("take.lua").read_text())
        self._queues, self._stopping = sorted(queues), stop

    def run(self):
        while not self._stopping.wait(0.05):
            with suppress(RedisError):
                self.seen.update(self._take(self._queues))


@dataclass(frozen=True)
class Tally:
    accepted: int
    decided: int
    dead: Counter
    wrongly_dead: int
    lost: int
    doubled: int
    lost_in_failover: int
    doubled_in_failover: int
    bundles: int
    plans: Counter


def reckon(redis, accepted, unreplicated, seen, doubled_before_failover):
    """A request whose XADD did not return may have gone through. It cannot be lost, but it could be doubled."""
    deliveries = {name: int(times) for name, times in redis.hscan_iter("drill:deliveries", count=5000)}
    decided = {name.decode(): bundle for name, bundle in redis.hscan_iter("drill:decided", count=5000)}
    letters = dead_letters(redis)
    endings = Counter([*decided, *(letter.entry.request_id for letter in letters)])
    missing = accepted.keys() - endings.keys()
    return Tally(
        accepted=len(accepted),
        decided=len(accepted.keys() & decided.keys()),
        dead=Counter(letter.cause for letter in letters if letter.entry.request_id in accepted),
        wrongly_dead=sum(not _deserved(letter) for letter in letters),
        lost=len(missing - unreplicated) + list(deliveries.values()).count(0),
        doubled=sum(times > 1 for times in [*deliveries.values(), *endings.values()]) + doubled_before_failover,
        lost_in_failover=len(missing & unreplicated),
        doubled_in_failover=sum(times > deliveries.get(name, 1) for name, times in seen.items()),
        bundles=len(set(decided.values())),
        plans=Counter(fields[b"status"].decode() for _, fields in redis.xrange("shunter:plans:ended")),
    )


def _deserved(letter):
    """A request's id says whether it was sent as invalid or as poison."""
    if letter.cause == "undeliverable":
        return letter.error.startswith("agents.flight_status is a string")
    return letter.entry.request_id.partition("-")[0] == letter.cause
