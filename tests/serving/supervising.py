"""A deployment in threads of the test's process: a small catalogue, and both of a worker's loops."""

import threading
from contextlib import contextmanager
from functools import cache

from shunter import Client
from shunter.catalog.model import Catalog, Config, Scene
from shunter.compile.build import compile_catalog
from shunter.messages import Decision, from_json
from shunter.router import Router
from shunter.serving.consumer_loop import ConsumerLoop
from shunter.serving.supervisor import Supervisor
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.serving.inline import consuming
from tests.workers import eventually

SCENES = (
    Scene(name="quoting", keywords=("freight",), reports=True),
    Scene(name="email", keywords=("email",), reports=True, deliver="stream"),
    Scene(name="customs", keywords=("duty",), reports=True),
    Scene(name="finance", keywords=("revenue",)),
    Scene(name="legal", keywords=("contract",)),
    Scene(name="claims", keywords=("damage",)),
)


@cache
def small_bundle():
    # Only a request with a budget of its own, or of several parts, is above the limit for approval.
    config = Config(plans={"retry_seconds": 0.2, "approve_above": {"seconds": 5000}})
    return compile_catalog(Catalog(config=config, scenes=SCENES), Settings())


@cache
def _small_router():
    return Router(small_bundle())


@contextmanager
def supervising(settings, bundle=None, **changes):
    """Publish the bundle, serve it, and give a client."""
    router = Router(bundle) if bundle else _small_router()
    bundle, settings, stop = bundle or small_bundle(), settings.model_copy(update=changes), threading.Event()
    with connect(settings) as redis, consuming(router, settings), Client() as client:
        registry = BundleRegistry(redis, Keys(settings.prefix))
        registry.publish(bundle)
        loop = ConsumerLoop(
            "shunter:results", Supervisor(redis, settings, lambda name: router), "inline", settings, stop
        )
        loop.start()
        try:
            yield client
        finally:
            stop.set()
            loop.join()


def take(redis, queue):
    """Take a message as an agent would that never says so."""
    return from_json(Decision, eventually(lambda: redis.rpop(queue)))


def answer(redis, message, status="done", **fields):
    """Send a result, and wait until it has been handled."""
    redis.xadd("shunter:results", {"delivery_id": message.delivery_id, "status": status, **fields})
    settled(redis)


def settled(redis):
    eventually(lambda: not redis.xlen("shunter:results"))
