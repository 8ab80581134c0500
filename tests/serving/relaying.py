"""A worker's relay as a thread of the test's process."""

import threading
from contextlib import contextmanager

from shunter.serving.relay import Relay
from shunter.transport.keys import Keys
from shunter.transport.outbox import Outbox
from tests.workers import eventually


@contextmanager
def relaying(router, settings, lease=10, **changes):
    stop = threading.Event()
    settings = settings.model_copy(update={"delivery_backoff": 0.01} | changes)
    relay = Relay(settings, lambda decision: router.catalog, stop, lease)
    relay.start()
    try:
        yield relay
    finally:
        stop.set()
        relay.join()


def outbox(redis):
    return Outbox(redis, Keys("shunter"))


def await_empty_outbox(redis):
    eventually(lambda: not redis.exists("shunter:outbox:1:numbers") and not redis.xlen("shunter:redeliveries"))
