import gc
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.samples import sample_folder
from shunter.cli.app import main
from shunter.cli.console import out
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from tests.workers import Worker

# `make quick` leaves out the tests in these folders, those that may start a `Worker` or that fit on the public `data`,
# and those marked `slow`.
SLOW_FOLDERS = {"docs", "drill", "evaluation", "learning", "release", "review"}


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the commands that tests start and interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Without bytecode, each process that a test starts would compile the package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # With torch imported, a full collection goes through millions of objects. Python's default is 700.
    gc.set_threshold(50_000)


def pytest_itemcollected(item):
    starts_worker = "start_worker" in item.fixturenames or hasattr(item.module, "Worker")
    if starts_worker or "data" in item.fixturenames or item.path.parent.name in SLOW_FOLDERS:
        item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def home(request, tmp_path_factory):
    """A fresh SHUNTER_HOME, but for exported encoders, which take too long to make for every run."""
    home = tmp_path_factory.mktemp("home")
    (home / "encoders").symlink_to(request.config.cache.mkdir("encoders"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SHUNTER_")]:
            patch.delenv(name)
        patch.setenv("SHUNTER_HOME", str(home))
        patch.setenv("COLUMNS", "160")
        out.width = 160
        yield home


@pytest.fixture(scope="session")
def redis_server():
    with PrivateRedis() as server:
        yield server
        # Celery's results unsubscribe when they are collected, and retry for long if the server has gone.
        gc.collect()


@pytest.fixture
def settings(home, redis_server, monkeypatch):
    """Settings for an empty Redis. They are in the environment too, for commands and workers."""
    monkeypatch.setenv("SHUNTER_REDIS_URL", redis_server.url)
    settings = Settings()
    with connect(settings) as redis:
        redis.flushall()
    return settings


@pytest.fixture
def redis(settings):
    with connect(settings) as redis:
        yield redis


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}")
    return folder


@pytest.fixture(scope="session")
def logistics():
    return load_catalog(sample_folder("logistics"))


@pytest.fixture(scope="session")
def bundle(logistics, home):
    return compile_catalog(logistics, Settings())


@pytest.fixture(scope="session")
def router(bundle):
    return Router(bundle)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `shunter` in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["shunter", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=exit_.value.code or 0, out=printed.out, err=printed.err)

    return run


@pytest.fixture
def start_worker(settings):
    """Start a real worker, wait until it is ready, and kill it after the test."""
    with ExitStack() as workers:
        yield lambda catalog=None, **env: workers.enter_context(Worker(catalog, **env)).ready()
