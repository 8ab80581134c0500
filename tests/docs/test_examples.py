"""Each page's commands and snippets, run in order as a reader would."""

import csv
import os
import shlex
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from shunter import Agent, Client
from shunter.catalog.loader import load_catalog
from shunter.compile.build import compile_catalog
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.checkouts import SHOP, write_files
from tests.docs.pages import PAGES, blocks
from tests.drill.traffic import PLACES
from tests.workers import WORKER, Worker, eventually

TRAFFIC = {
    "what would it cost to ship three pallets from {} by air?": "quoting",
    "has the plane with our cargo landed in {} yet?": "flight_status",
    "recommend a novel set in {}": "none",
}


@pytest.fixture
def desk(logistics, settings, redis, tmp_path, monkeypatch):
    """The folder that docs/contributing.md describes, with its catalogue published."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(logistics.folder, "desk")
    with Path("desk/catalog.yaml").open("a") as config:
        config.write("repos: {shop: ../shop}\n")
    write_files(tmp_path / "shop", SHOP)
    rows = {
        "requests.csv": [(row.text, row.scene or "none") for row in logistics.rows()],
        "traffic.csv": [(text.format(place), scene) for text, scene in TRAFFIC.items() for place in PLACES],
    }
    for name, labelled in rows.items():
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "scene"), *labelled])
    BundleRegistry(redis, Keys(settings.prefix)).publish(compile_catalog(load_catalog(tmp_path / "desk"), settings))


class Reader:
    """Runs blocks. A worker is started where the page starts one, or else when a block first needs it."""

    def __init__(self, cli, redis, monkeypatch, running):
        self._cli, self._redis, self._running = cli, redis, running
        self._worker = None
        monkeypatch.setattr(Agent, "run", self._until_its_queue_is_empty(Agent.run))
        monkeypatch.setattr("signal.signal", lambda *_: None)

    def sh(self, block):
        for line, words in block.commands:
            if words[:2] == ["shunter", "worker"]:
                self._start_worker(*words[2:])
            elif words[0] == "shunter":
                if words[1] == "send" and not self._worker:
                    self._start_worker()
                done = self._cli(*words[1:])
                assert done.code == 0, f"{line}\n{done.err}"
            else:
                redis_cli = f"redis-cli -e -u {shlex.quote(os.environ['SHUNTER_REDIS_URL'])}"
                subprocess.run(["bash", "-c", line.replace("redis-cli", redis_cli)], check=True)

    def python(self, block):
        if not self._worker and any(call in block.code for call in (".wait", ".send_task", "Agent(")):
            self._start_worker()
        exec(block.code, {"__name__": "__main__"})

    def _start_worker(self, *flags):
        self._worker = self._running.enter_context(Worker(command=(*WORKER, *flags))).ready()

    def _until_its_queue_is_empty(self, run):
        def run_briefly(agent):
            client = Client()
            for text in ("quote sea freight to Oslo", "recommend a novel"):
                client.wait(client.submit(text))
            assert self._redis.llen(agent._consumer.queue)
            thread = threading.Thread(target=run, args=(agent,))
            thread.start()
            eventually(lambda: not self._redis.llen(agent._consumer.queue))
            agent.stop()
            thread.join()
            assert not self._redis.exists(f"{agent._consumer.queue}:failed")

        return run_briefly


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.runs for block in blocks(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, desk, cli, redis, monkeypatch):
    with ExitStack() as running:
        reader = Reader(cli, redis, monkeypatch, running)
        for block in blocks(page):
            if block.runs:
                getattr(reader, block.language)(block)
