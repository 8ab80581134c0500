"""Real worker processes for tests, benchmarks and the drill."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from shunter.serving.private_redis import free_port

WORKER = (sys.executable, "-m", "shunter", "worker")


def eventually(look, timeout=60):
    """The first true result of `look`. The timeout only keeps a failure from hanging."""
    started = time.monotonic()
    while not (found := look()):
        waited = time.monotonic() - started
        assert waited < timeout, f"still {found!r} after {timeout} s"
        # Looking less often as time passes leaves the processor to the work that is waited for.
        time.sleep(min(0.01 + waited / 10, 0.5))
    return found


class Worker:
    def __init__(self, catalog=None, command=WORKER, **env):
        self.port = free_port()
        env = {**os.environ, "SHUNTER_METRICS_PORT": self.port, "SHUNTER_CATALOG": catalog or "", **env}
        with tempfile.NamedTemporaryFile(prefix="shunter-worker-", suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            environment = {name: str(value) for name, value in env.items()}
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.unlink(missing_ok=True)

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        def answers():
            assert self.process.poll() is None, self.log
            return self.get("/readyz")[0] == 200

        eventually(answers, timeout=300)
        return self

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the series with these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Ask it to finish, and return its exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)
