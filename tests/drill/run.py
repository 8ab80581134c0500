"""One run of the drill: traffic, each fault in turn, and the tally."""

from dataclasses import dataclass
from math import inf

from tests.drill.faults import FAULTS, await_tasks_on_every_worker
from tests.drill.rig import rig
from tests.drill.tally import Tally, reckon
from tests.serving.inline import STREAM
from tests.workers import eventually

# Requests a second: slow enough that the faults, which take about two minutes in all, fall within the traffic.
_SECONDS, _LEAST_RATE = 180, 50
# A worker's caches fill in the first half of a long run. After that it may grow by this share.
_GROWTH = 0.05


@dataclass(frozen=True)
class Outcome:
    """`megabytes` is the first worker's memory after each fault's share of the traffic."""

    tally: Tally
    kills: int
    crashes: list[str]
    megabytes: list[int]
    lasting_keys: list[str]

    @property
    def flat(self):
        return self.megabytes[-1] <= self.megabytes[len(self.megabytes) // 2] * (1 + _GROWTH)

    @property
    def passed(self):
        return self.flat and not (self.tally.lost or self.tally.doubled or self.tally.wrongly_dead or self.crashes)


def drill(requests, seed, say=print):
    """Sends `requests`, and more only if a fault is still under way when they run out."""
    megabytes = []
    with rig(seed, rate=max(requests / _SECONDS, _LEAST_RATE)) as running:
        producer, redis = running.producer, running.redis
        for number, fault in enumerate(FAULTS, 1):
            say(f"{len(producer.accepted):>9,}  {fault.__name__.replace('_', ' ')}")
            producer.quota = inf
            fault(running)
            running.crew.ready()
            await_tasks_on_every_worker(running)
            producer.quota = max(requests * number // len(FAULTS), len(producer.accepted) + _LEAST_RATE)
            eventually(lambda: len(producer.accepted) >= producer.quota, timeout=120 + requests / 100)
            megabytes.append(running.crew.megabytes(0))
        eventually(lambda: not redis.xlen(STREAM) and not redis.exists("shunter:plans:due"), timeout=300)
        eventually(lambda: not redis.keys("agents.*"))
        tally = reckon(
            redis, producer.accepted, running.unreplicated, running.agents.seen, running.doubled_before_failover
        )
        return Outcome(tally, running.crew.kills, running.crew.crashes, megabytes, _lasting_keys(redis))


def _lasting_keys(redis):
    keys = list(redis.scan_iter(count=5000))
    pipeline = redis.pipeline(transaction=False)
    for key in keys:
        pipeline.ttl(key)
    return sorted(key.decode() for key, seconds in zip(keys, pipeline.execute(), strict=True) if seconds == -1)
