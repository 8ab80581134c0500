"""Workers that are started again when they exit, as a process supervisor would."""

import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

from tests.serving.inline import STREAM
from tests.tasks import faulty_worker
from tests.workers import Worker, eventually


class Crew(threading.Thread):
    """`crashes` holds the logs of workers that ended by themselves: the drill and its poison use SIGKILL."""

    def __init__(self, size, env, stop):
        super().__init__(daemon=True)
        self._env, self._stopping = env, stop
        self.workers = [self._hire() for _ in range(size)]
        self.kills, self.crashes = 0, []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        for worker in self.workers:
            worker.__exit__()

    def run(self):
        while not self._stopping.wait(0.1):
            for place, worker in enumerate(self.workers):
                if (status := worker.process.poll()) is not None:
                    if status == -signal.SIGKILL:
                        self.kills += 1
                    else:
                        self.crashes.append(worker.log)
                    self.workers[place] = self._hire()
                    worker.__exit__()

    def ready(self):
        eventually(lambda: all(worker.get("/readyz")[0] == 200 for worker in self.workers), timeout=300)

    def freeze_holding_requests(self, place, redis):
        """Stop a worker at a moment when it has read requests and not yet ended them."""
        process = self.workers[place].process

        def caught():
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.2)
            holders = redis.xpending(STREAM, "workers")["consumers"]
            if any(f"-{process.pid}-" in holder["name"].decode() for holder in holders):
                return True
            process.send_signal(signal.SIGCONT)
            return False

        eventually(caught)
        return process

    def megabytes(self, place):
        with suppress(psutil.NoSuchProcess):
            return round(psutil.Process(self.workers[place].process.pid).memory_info().rss / 1e6)

    def _hire(self):
        return Worker(command=(sys.executable, faulty_worker.__file__, "worker"), **self._env)
