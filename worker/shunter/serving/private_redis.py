"""Starts a temporary Redis server on a free loopback port, for the demo, tests and benchmarks."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

from shunter.errors import ShunterError

_START_SECONDS = 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def redis_server() -> str:
    """Return the path of redis-server. Raises ShunterError if it is not installed."""
    path = shutil.which("redis-server")
    if path is None:
        raise ShunterError(
            "redis-server is not on the PATH. Install Redis 7 or later, as with `apt-get install redis-server` "
            "or `brew install redis`, and run this again"
        )
    return path


class PrivateRedis:
    """A Redis server for a `with` block. `config` holds lines of redis.conf. Its files survive `kill` and `start`."""

    def __init__(self, *config: str, sentinel: bool = False) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._folder = Path(tempfile.mkdtemp(prefix="shunter-redis-"))
        lines = [f"port {self.port}", "bind 127.0.0.1", *([] if sentinel else ['save ""']), *config]
        (self._folder / "redis.conf").write_text("\n".join(lines) + "\n")
        self._command = [redis_server(), "./redis.conf", *["--sentinel"] * sentinel]

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self) -> None:
        log = self._folder / "log"
        with log.open("wb") as output:
            # In its own process group, Ctrl-C leaves it running until its clients have stopped.
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, stdout=output, stderr=output, process_group=0
            )
        give_up = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < give_up:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        raise ShunterError(f"redis-server did not start:\n{log.read_text()[-1000:]}")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
