"""Send requests to a flaky webhook and to RabbitMQ while relays, Redis and the broker are killed."""

import argparse
import json
import random
import sys
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from types import SimpleNamespace

from shunter import Client, Request
from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import sample_folder
from shunter.compile.build import compile_catalog
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.deliveries.catalogs import with_destinations
from tests.deliveries.endpoint import SECRET, Endpoint, Reply
from tests.deliveries.rabbitmq import PrivateRabbitMq
from tests.drill.crew import Crew
from tests.serving.inline import FLIGHT, QUOTE, STREAM, dead_letters
from tests.serving.relaying import outbox
from tests.workers import eventually

REMINDER = "nudge the customer about last month's overdue invoice"
AMQP_QUEUE, CELERY_QUEUE = "agents.flight_status", "agents.payment_follow_up"
_TURNS = 5
# Of every ten calls, the endpoint fails three in these ways.
_REPLIES = [Reply(500), Reply(None), Reply(429, headers={"Retry-After": 1}), *[Reply()] * 7]


@dataclass(frozen=True)
class Tally:
    """`repeats` are further copies that an agent accepted. `changed` counts requests whose copies differed at all."""

    accepted: int
    webhook: int
    amqp: int
    celery: int
    repeats: int
    lost: int
    changed: int
    out_of_order: int
    dead: int
    crashes: int

    @property
    def passed(self):
        return not (self.lost or self.changed or self.out_of_order or self.dead or self.crashes)


@contextmanager
def _rig(seed):
    chance = random.Random(seed)
    with ExitStack() as stack:
        server = stack.enter_context(PrivateRedis("appendonly yes", "appendfsync always"))
        rabbitmq = stack.enter_context(PrivateRabbitMq())
        endpoint = stack.enter_context(Endpoint(lambda call: chance.choice(_REPLIES)))
        settings = Settings(redis_url=server.url)
        redis = stack.enter_context(connect(settings, retries=100))
        bundle = with_destinations(
            compile_catalog(load_catalog(sample_folder("logistics")), settings),
            quoting={"deliver": "http", "url": endpoint.url},
            flight_status={"deliver": "amqp", "broker": "rabbit"},
            payment_follow_up={"deliver": "celery", "broker": "rabbit", "task": "remind"},
        )
        BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
        env = {"SHUNTER_REDIS_URL": server.url, "SHUNTER_DEADLINE": 3, "SHUNTER_DELIVERY_BACKOFF": 0.05}
        env |= {"SHUNTER_WEBHOOK_SECRET": SECRET, "SHUNTER_BROKER_RABBIT": rabbitmq.url}
        crew = stack.enter_context(Crew(2, env, threading.Event()))
        crew.ready()
        client = stack.enter_context(Client(server.url))
        yield SimpleNamespace(
            server=server, redis=redis, rabbitmq=rabbitmq, endpoint=endpoint, crew=crew, client=client, chance=chance
        )


@contextmanager
def _calls_in_flight(rig, send):
    """Send requests, and hold the endpoint's answers to them while the block runs."""
    script, held, answer = rig.endpoint.script, threading.Event(), threading.Event()
    rig.endpoint.script = lambda call: held.set() or (answer.wait(60) and Reply())
    send()
    assert held.wait(60)
    yield
    rig.endpoint.script = script
    answer.set()


def kill_every_relay_while_it_sends(rig, send):
    with _calls_in_flight(rig, send):
        kills = rig.crew.kills + len(rig.crew.workers)
        for worker in list(rig.crew.workers):
            worker.kill()
    eventually(lambda: rig.crew.kills == kills)


def kill_redis_while_relays_send(rig, send):
    with _calls_in_flight(rig, send):
        rig.server.kill()
    time.sleep(1)
    rig.server.start()


def kill_rabbitmq_while_it_takes_messages(rig, send):
    def backlog():
        return outbox(rig.redis).backlogs([AMQP_QUEUE])[AMQP_QUEUE]

    send(0.5)
    rig.rabbitmq.kill()
    send(0.5)
    eventually(lambda: backlog().error)
    rig.rabbitmq.start()


FAULTS = [kill_redis_while_relays_send, kill_every_relay_while_it_sends, kill_rabbitmq_while_it_takes_messages]


def drill(requests, seed, say=print):
    """Half of the requests are turns of conversations, and one in ten is urgent."""
    sent = []
    with _rig(seed) as rig:

        def send(share=1):
            batch = [_request(len(sent) + n, rig.chance) for n in range(int(share * requests / len(FAULTS)))]
            eventually(rig.redis.ping)
            sent.extend(rig.client.submit_many(batch))

        for fault in FAULTS:
            say(f"{len(sent):>9,}  {fault.__name__.replace('_', ' ')}")
            fault(rig, send)
            rig.crew.ready()
        eventually(lambda: not (rig.redis.xlen(STREAM) or rig.redis.exists("shunter:outbox:1:numbers")), timeout=900)
        return _reckon(rig, sent)


def _request(number, chance):
    group, priority = number // (2 * _TURNS), "high" if chance.random() < 0.1 else None
    if number % 2:
        return Request(str(number), (QUOTE, FLIGHT, REMINDER)[group % 3], conversation=f"c{group}", priority=priority)
    return Request(str(number), chance.choice((QUOTE, FLIGHT, REMINDER)), priority=priority)


def _reckon(rig, sent):
    """Each copy is the id that its transport gave it, and the decision."""
    webhook = [(decision["delivery_id"], decision) for decision in rig.endpoint.accepted]
    amqp = [(message.message_id, json.loads(message.body)) for message in rig.rabbitmq.take(AMQP_QUEUE)]
    celery = [(message.headers["id"], json.loads(message.body)[0][0]) for message in rig.rabbitmq.take(CELERY_QUEUE)]
    copies, turns = defaultdict(list), defaultdict(list)
    for copy in webhook + amqp + celery:
        decision = copy[1]
        if decision.get("conversation") and decision["id"] not in copies:
            turns[decision["conversation"], decision["queue"]].append(int(decision["id"]))
        copies[decision["id"]].append(copy)
    return Tally(
        accepted=len(sent),
        webhook=len(webhook),
        amqp=len(amqp),
        celery=len(celery),
        repeats=sum(len(each) - 1 for each in copies.values()),
        lost=len(set(sent) - copies.keys()),
        changed=sum(any(copy != each[0] for copy in each) for each in copies.values()),
        out_of_order=sum(numbers != sorted(numbers) for numbers in turns.values()),
        dead=len(dead_letters(rig.redis)),
        crashes=len(rig.crew.crashes),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.drill.outside", description=__doc__)
    parser.add_argument("--requests", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tally = drill(arguments.requests, arguments.seed, say=lambda line: print(line, file=sys.stderr))
    for name, count in asdict(tally).items():
        print(f"{name.replace('_', ' '):<13} {count:,}")
    sys.exit(0 if tally.passed else 1)
