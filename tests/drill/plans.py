"""Run plans through progress, retries, rework, feedback, approval and cancelling while workers and Redis are killed."""

import argparse
import logging
import random
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass

from redis import RedisError

from shunter import Client, NotMine, Request, Rework
from shunter.messages import Limits
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.agents.running import running
from tests.drill.crew import Crew
from tests.serving.inline import dead_letters
from tests.serving.supervising import small_bundle
from tests.workers import eventually

# The second step reviews the first.
TEXT = "quote freight to Oslo and then work out the duty"
# What happens to each kind of request, and how many steps its agents should be handed.
KINDS = {"plain": 2, "slow": 2, "flaky": 3, "reworked": 4, "misrouted": 3, "approved": 2, "cancelled": 1}
TOKENS = 5000
_AGENTS_PER_QUEUE = 6


@dataclass(frozen=True)
class Tally:
    """Each count from `wrong_ending` on should be 0."""

    plans: int
    steps: int
    tokens: int
    wrong_ending: int
    not_ended_once: int
    wrong_steps: int
    doubled: int
    miscounted: int
    over_budget: int
    unapproved: int
    dead: int
    crashes: int

    @property
    def passed(self):
        return not any(list(asdict(self).values())[3:])


class Ledger:
    """The scripted agents and the operator, and their own record of what they did."""

    def __init__(self):
        self.deliveries, self.tokens, self.approved, self.unapproved = [], [], set(), []

    def handle(self, job):
        request, kind, step = job.decision.id, job.decision.meta["kind"], job.step
        self.deliveries.append((request, job.decision.delivery_id))
        if kind == "approved" and request not in self.approved:
            self.unapproved.append(request)
        self._spend(job, 100)
        if step.id == "part-1":
            self._first_step(job, kind)
        elif kind == "reworked" and step.attempt == 1:
            raise Rework("the rate is out of date")

    def operate(self, client):
        """Approve what waits, and cancel each plan of that kind once its agent has reported progress."""
        for run in client.plans(limit=10**6):
            if run.status == "awaiting_approval":
                self.approved.add(run.id)
                client.approve(run.id)
            elif run.decision.meta["kind"] == "cancelled" and run.steps[0].progress:
                client.cancel(run.id)

    def _first_step(self, job, kind):
        while job.elapsed < {"slow": 0.5, "cancelled": 120}.get(kind, 0):
            job.progress("asking carriers")
            time.sleep(0.1)
        self._spend(job, 10)
        if job.step.attempt == 1 and kind == "flaky":
            raise ConnectionError("the carrier did not answer")
        if job.step.attempt == 1 and kind == "misrouted":
            raise NotMine("email")
        job.attach("quote", "USD 2,100 " * 1000)

    def _spend(self, job, tokens):
        self.tokens.append((job.decision.id, tokens))
        job.spend(tokens=tokens)


def kill_every_worker(server, crew):
    kills = crew.kills + len(crew.workers)
    for worker in list(crew.workers):
        worker.kill()
    eventually(lambda: crew.kills == kills)


def kill_and_restart_redis(server, crew):
    server.kill()
    time.sleep(1)
    server.start()


FAULTS = [kill_every_worker, kill_and_restart_redis]


def drill(plans, seed, say=print):
    """Before each fault a share of the plans is submitted, and the fault strikes once agents are working on them."""
    chance, ledger, kinds = random.Random(seed), Ledger(), {}
    with ExitStack() as stack:
        server = stack.enter_context(PrivateRedis("appendonly yes", "appendfsync always"))
        settings = Settings(redis_url=server.url)
        redis = stack.enter_context(connect(settings, retries=100))
        BundleRegistry(redis, Keys(settings.prefix)).publish(small_bundle())
        crew = stack.enter_context(Crew(2, {"SHUNTER_REDIS_URL": server.url, "SHUNTER_DEADLINE": 3}, threading.Event()))
        client = stack.enter_context(Client(server.url))
        queues = [
            ("agents.quoting", "list"),
            ("agents.customs", "list"),
            ("agents.email", "stream"),
        ] * _AGENTS_PER_QUEUE
        agents = [stack.enter_context(running(q, ledger.handle, deliver=form, settings=settings)) for q, form in queues]
        # Stopping them all before waiting for any saves a second for each.
        stack.callback(lambda: [agent.stop() for agent in agents])

        def operate_until(done):
            def look():
                with suppress(RedisError):
                    ledger.operate(client)
                    return done()

            eventually(look, timeout=120 + plans)

        for fault in FAULTS:
            crew.ready()
            batch = [_request(len(kinds) + number) for number in range(plans // len(FAULTS))]
            chance.shuffle(batch)
            kinds |= {request.id: request.meta["kind"] for request in batch}
            enough = len(ledger.deliveries) + len(batch) // 2
            client.submit_many(batch)
            operate_until(lambda enough=enough: len(ledger.deliveries) >= enough)
            say(f"{len(kinds):>9,}  {fault.__name__.replace('_', ' ')}")
            fault(server, crew)
        operate_until(lambda: _is_idle(redis))
        return _reckon(redis, [client.plan(request) for request in kinds], kinds, ledger, crew)


def _request(number):
    kind = list(KINDS)[number % len(KINDS)]
    # The catalogue asks for approval above 5,000 seconds.
    budget = Limits(tokens=TOKENS, seconds=7200 if kind == "approved" else None)
    return Request(str(number), TEXT, budget=budget, meta={"kind": kind})


def _is_idle(redis):
    """Whether every plan has ended, no agent holds a message, and every result has been read."""
    waiting = redis.pipeline().xlen("shunter:requests").exists("shunter:plans:due").keys("agents.*:held:*")
    return not any(waiting.xlen("shunter:results").execute())


def _reckon(redis, runs, kinds, ledger, crew):
    endings = Counter(fields[b"id"].decode() for _, fields in redis.xrange("shunter:plans:ended"))
    steps, tokens = Counter(request for request, _ in set(ledger.deliveries)), Counter()
    for request, amount in ledger.tokens:
        tokens[request] += amount
    return Tally(
        plans=len(runs),
        steps=steps.total(),
        tokens=tokens.total(),
        wrong_ending=sum(run.status != ("cancelled" if kinds[run.id] == "cancelled" else "done") for run in runs),
        not_ended_once=sum(endings[run.id] != 1 for run in runs),
        wrong_steps=sum(steps[run.id] != KINDS[kinds[run.id]] for run in runs),
        doubled=len(ledger.deliveries) - steps.total(),
        miscounted=sum(run.spent.tokens != tokens[run.id] for run in runs),
        over_budget=sum(run.granted.tokens > TOKENS for run in runs),
        unapproved=len(ledger.unapproved),
        dead=len(dead_letters(redis)),
        crashes=len(crew.crashes),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.drill.plans", description=__doc__)
    parser.add_argument("--plans", type=int, default=700)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("shunter.agents").setLevel(logging.CRITICAL)
    tally = drill(arguments.plans, arguments.seed, say=lambda line: print(line, file=sys.stderr))
    for name, count in asdict(tally).items():
        print(f"{name.replace('_', ' '):<15} {count:,}")
    sys.exit(0 if tally.passed else 1)
