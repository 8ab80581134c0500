import threading
from contextlib import ExitStack

import httpx
import openai
import pytest

from shunter import Agent
from shunter.http.app import create_app
from shunter.router import Router
from shunter.web.server import listen, serving
from tests.deliveries.catalogs import with_destinations
from tests.serving.relaying import relaying
from tests.serving.supervising import small_bundle, supervising


@pytest.fixture
def running():
    """Ends what a test has entered."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def client(settings, running):
    """A client of a running deployment with the small catalogue of `supervising`."""
    return running.enter_context(supervising(settings))


@pytest.fixture
def deploy(settings, running):
    """Run a deployment and its relay with other destinations for some scenes, and return a client."""

    def start(bundle=None, delivery_timeout=30, **scenes):
        changed = with_destinations(bundle or small_bundle(), **scenes)
        running.enter_context(
            relaying(Router(changed), settings, delivery_attempts=3, delivery_timeout=delivery_timeout)
        )
        return running.enter_context(supervising(settings, changed))

    return start


@pytest.fixture
def http(settings, running):
    url = running.enter_context(
        serving(create_app(type(settings)(http_answer_timeout=60)), listen("127.0.0.1", 0, None, ""))
    )
    return running.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))


@pytest.fixture
def chat(http, running):
    """OpenAI's own client of the gateway."""
    return running.enter_context(openai.OpenAI(base_url=str(http.base_url.join("/v1")), api_key="none"))


@pytest.fixture
def agents(settings):
    """Run a handler on the queue of each named scene until the test ends."""
    started = []

    def start(**handlers):
        for scene, handler in handlers.items():
            agent = Agent(f"agents.{scene}", handler)
            thread = threading.Thread(target=agent.run)
            thread.start()
            started.append((agent, thread))

    yield start
    for agent, _ in started:
        agent.stop()
    for _, thread in started:
        thread.join()
