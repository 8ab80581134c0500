"""A RabbitMQ of the test's own, on free loopback ports."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from kombu import Connection

from shunter.serving.private_redis import free_port
from tests.deploy.programs import program
from tests.workers import eventually

# Debian's command on the PATH is a wrapper that runs the system's own server as another user.
_DEBIAN = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")


class PrivateRabbitMq:
    """Its files survive `kill` and `start`."""

    def __init__(self):
        self._server = _DEBIAN if _DEBIAN.exists() else program("rabbitmq-server")
        self._folder = folder = Path(tempfile.mkdtemp(prefix="shunter-rabbitmq-"))
        self.port, epmd_port = free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}//"
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\nlog.console = true\n")
        (folder / "plugins").write_text("[].\n")
        (folder / "env.conf").touch()
        self._env = os.environ | {
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "+S 1 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false "
                "-kernel inet_dist_use_interface {127,0,0,1}"
            ),
            # With this set, the script becomes the server and does not start it as a child, so `kill` reaches it.
            "RUNNING_UNDER_SYSTEMD": "true",
        }

    def __enter__(self):
        self._process = self._epmd = subprocess.Popen([program("epmd")], env=self._env)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._epmd.kill()
        self._epmd.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def start(self):
        log = self._folder / "output"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [self._server], cwd=self._folder, env=self._env, stdout=output, stderr=output
            )

        def listens():
            assert self._process.poll() is None, log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listens, timeout=300)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def take(self, queue):
        """Remove and return the messages of a queue."""
        with Connection(self.url) as connection:
            return list(iter(lambda: connection.default_channel.basic_get(queue, no_ack=True), None))
