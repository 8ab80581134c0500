import threading
from contextlib import ExitStack

import pytest

from shunter import Agent
from tests.serving.supervising import supervising


@pytest.fixture
def client(settings):
    """A client of a running deployment with the small catalogue of `supervising`."""
    with supervising(settings) as client:
        yield client


@pytest.fixture
def agents(settings):
    """Run a handler on the queue of each named scene until the test ends."""
    started = []

    def start(**handlers):
        for scene, handler in handlers.items():
            agent = Agent(f"agents.{scene}", handler, deliver="stream" if scene == "email" else "list")
            thread = threading.Thread(target=agent.run)
            thread.start()
            started.append((agent, thread))

    yield start
    with ExitStack() as stopping:
        for agent, thread in started:
            agent.stop()
            stopping.callback(thread.join)
