"""Each page's commands and snippets, run in order as a reader would."""

import csv
import json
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
from tests.docs.pages import PAGES, ROOT, blocks
from tests.drill.traffic import PLACES
from tests.scripted_llm import ScriptedLlm, choose
from tests.workers import WORKER, Worker

TRAFFIC = {
    "what would it cost to ship three pallets from {} by air?": "quoting",
    "has the plane with our cargo landed in {} yet?": "flight_status",
    "recommend a novel set in {}": "none",
}
# These pages start from nothing. The others assume the catalogue `desk`, published.
FIRST_STEPS = ("README.md", "tutorial.md")
# For each agent's queue that a page serves, a request that goes there.
REQUESTS = {"agents.quoting": "quote sea freight to Oslo", "agents.billing": "you billed my card two times"}


@pytest.fixture
def folder(logistics, tmp_path, monkeypatch):
    """A working directory with the examples and the files of requests that the pages name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(ROOT / "examples", "examples")
    rows = {
        "requests.csv": [(row.text, row.scene or "none") for row in logistics.rows()],
        "traffic.csv": [(text.format(place), scene) for text, scene in TRAFFIC.items() for place in PLACES],
    }
    for name, labelled in rows.items():
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "scene"), *labelled])
    return tmp_path


def capable_llm(catalog):
    """A script that writes a scene's examples from this catalogue, and picks the scene by a telling word."""

    def answer(call):
        question = json.loads(call.user)
        if "other_scenes" in question:
            return {"examples": catalog.by_name[question["scene"]].examples[-10:], "near_misses": []}
        words = {"freight": "quoting", "ship": "quoting", "landed": "flight_status"}
        return choose(next((scene for word, scene in words.items() if word in call.request), None))

    return answer


class Reader:
    """Runs blocks. A worker is started where the page starts one, or else when a block first needs it."""

    def __init__(self, cli, redis, monkeypatch, running, llm):
        self._cli = cli
        self._redis = redis
        self._monkeypatch = monkeypatch
        self._running = running
        self._llm = llm
        self._worker = None
        monkeypatch.setattr(Agent, "run", self._in_the_background(Agent.run))

    def sh(self, block):
        for line, words in block.commands:
            if words[0] == "export":
                self._export(dict(word.split("=", 1) for word in words[1:]))
            elif words[:2] == ["shunter", "worker"]:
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
        if not self._worker and any(call in block.code for call in (".wait", "Agent(")):
            self._start_worker()
        exec(block.code, {"__name__": "__main__"})

    def _export(self, variables):
        """Set the variables, with the scripted LLM in place of the page's."""
        for name, value in variables.items():
            self._monkeypatch.setenv(name, self._llm.env.get(name, value))

    def _start_worker(self, *flags):
        self._worker = self._running.enter_context(Worker(command=(*WORKER, *flags))).ready()

    def _in_the_background(self, run):
        """Return a `run` that has the agent handle a request, and leaves it serving until the page ends."""

        def start(agent):
            queue = agent._consumer.queue
            thread = threading.Thread(target=run, args=(agent,))
            thread.start()
            self._running.callback(thread.join)
            self._running.callback(agent.stop)
            with Client() as client:
                assert client.ask(REQUESTS[queue], timeout=60).decision.queue == queue

        return start


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.runs for block in blocks(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, folder, logistics, settings, cli, redis, monkeypatch):
    if page.name not in FIRST_STEPS:
        shutil.copytree(logistics.folder, "desk")
        bundle = compile_catalog(load_catalog(folder / "desk"), settings)
        BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    with ExitStack() as running:
        llm = running.enter_context(ScriptedLlm(capable_llm(logistics)))
        reader = Reader(cli, redis, monkeypatch, running, llm)
        for block in blocks(page):
            if block.runs:
                getattr(reader, block.language)(block)
