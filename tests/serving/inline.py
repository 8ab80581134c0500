"""A worker's loop as a thread of the test's process: the real code, without the cost of starting Celery."""

import json
import threading
from contextlib import contextmanager

from shunter.serving.consumer_loop import ConsumerLoop
from shunter.serving.dispatcher import Dispatcher
from shunter.transport.connection import connect
from shunter.transport.dead_letters import DeadLetters
from shunter.transport.keys import Keys
from tests.workers import eventually

STREAM = "shunter:requests"
QUOTE = "what would it cost to ship three pallets from Porto to Toronto by air?"
FLIGHT = "has the plane with our cargo landed in Frankfurt yet?"


@contextmanager
def consuming(router, settings, name="inline", **changes):
    settings, stop = settings.model_copy(update=changes), threading.Event()
    with connect(settings) as redis:
        loop = ConsumerLoop(STREAM, Dispatcher(redis, settings, name, lambda name: router), name, settings, stop)
        loop.start()
        try:
            yield loop
        finally:
            stop.set()
            loop.join()


def drain(router, settings, **changes):
    with connect(settings) as redis, consuming(router, settings, **changes):
        eventually(lambda: redis.xlen(STREAM) == 0)


def delivered(redis, queue):
    return [json.loads(message) for message in reversed(redis.lrange(queue, 0, -1))]


def dead_letters(redis):
    return list(DeadLetters(redis, Keys("shunter")).oldest_first())
