from contextlib import contextmanager
from threading import Thread

from shunter import Agent


@contextmanager
def running(queue, handler, **options):
    agent = Agent(queue, handler, **options)
    thread = Thread(target=agent.run)
    thread.start()
    try:
        yield agent
    finally:
        agent.stop()
        thread.join()
