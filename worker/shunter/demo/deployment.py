"""Starting and stopping the demo's Redis, workers and agents."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from threading import Thread

import yaml

from shunter.agents.agent import Agent
from shunter.agents.job import Escalate, Job
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Catalog
from shunter.catalog.samples import create_catalog
from shunter.compile.build import compile_catalog
from shunter.errors import ShunterError
from shunter.labels.store import store_path
from shunter.messages import Request, TopologyName
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings, load_settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.fleet import Fleet
from shunter.transport.keys import Keys

log = logging.getLogger(__name__)

_SAMPLE = yaml.safe_load(files(__package__).joinpath("sample.yaml").read_text(encoding="utf-8"))
REQUESTS = [Request(f"demo-{number}", **fields) for number, fields in enumerate(_SAMPLE["requests"], 1)]
TURNS = [
    Request(f"demo-turn-{number}", text, conversation="demo") for number, text in enumerate(_SAMPLE["conversation"], 1)
]
QUESTION: str = _SAMPLE["question"]
TRAFFIC: list[str] = _SAMPLE["traffic"]
_CODERS = {"queue": "agents.code", "reports": True}
_TOPOLOGIES: tuple[TopologyName, ...] = ("FASTPATH", "SUBAGENT", "MULTIAGENT", "DEEPRESEARCH")
_WORKERS = 2
_SECONDS_PER_WORD = 0.04


@contextmanager
def run_deployment() -> Iterator[tuple[Settings, Path]]:
    """Run a private Redis, workers and agents, and yield the settings that connect to them and their catalogue."""
    with ExitStack() as running:
        settings = load_settings(redis_url=running.enter_context(PrivateRedis()).url)
        log.info("Compiling the logistics sample.")
        folder = Path(running.enter_context(tempfile.TemporaryDirectory())) / "logistics"
        running.callback(store_path(folder, settings).unlink, missing_ok=True)
        catalog = _write_catalog(folder, settings.home / "demo-shop")
        BundleRegistry(connect(settings), Keys(settings.prefix)).publish(compile_catalog(catalog, settings))
        log.info(f"Starting {_WORKERS} workers on a private Redis at {settings.redis_url}.")
        _start_workers(settings, running)
        reporting = (*catalog.scenes, *catalog.config.topologies.values())
        handlers = {destination.queue: _pretend_to_work for destination in reporting}
        for queue, handler in (handlers | {catalog.config.fallback.queue: _reply}).items():
            agent = Agent(queue, handler, settings=settings)
            Thread(target=agent.run, daemon=True).start()
            running.callback(agent.stop)
        yield settings, folder


def _write_catalog(folder: Path, shop: Path) -> Catalog:
    """Copy the logistics sample to `folder`, with agents that report results and a small repository in `shop`."""
    for name, source in _SAMPLE["shop"].items():
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text(source, encoding="utf-8")
    create_catalog(folder, "logistics")
    code = {"repos": {"shop": str(shop.resolve())}, "topologies": {name: dict(_CODERS) for name in _TOPOLOGIES}}
    additions = {folder / "catalog.yaml": code, **{path: {"reports": True} for path in folder.glob("scenes/*.yaml")}}
    for path, keys in additions.items():
        with path.open("a", encoding="utf-8") as file:
            yaml.safe_dump(keys, file)
    return load_catalog(folder)


def _start_workers(settings: Settings, running: ExitStack) -> None:
    env = {**os.environ, "SHUNTER_REDIS_URL": settings.redis_url, "SHUNTER_CATALOG": "", "SHUNTER_METRICS_PORT": ""}
    log = running.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
    workers = []
    for _ in range(_WORKERS):
        command = [sys.executable, "-m", "shunter", "worker"]
        workers.append(running.enter_context(subprocess.Popen(command, env=env, stdout=log, stderr=log)))
        running.callback(workers[-1].kill)
    fleet = Fleet(connect(settings), Keys(settings.prefix))
    while sum(beat.trouble is None for beat in fleet.workers()) < _WORKERS:
        if any(worker.poll() is not None for worker in workers) or any(beat.refused for beat in fleet.workers()):
            log.seek(0)
            raise ShunterError(f"a worker could not start:\n{log.read()[-2000:]}")
        time.sleep(0.1)


def _pretend_to_work(job: Job) -> None:
    """Act as an agent. To show retries and escalation, fail a second step once and escalate a FASTPATH step."""
    assert job.step
    job.spend(calls=1, tokens=400)
    if job.step.id == "part-2" and job.step.attempt == 1:
        raise TimeoutError("the accounts system did not answer")
    if job.step.id == "fastpath":
        raise Escalate("the typo is in other docstrings too")
    for later in job.decision.plan.steps if job.decision.plan else ():
        if job.step.id in later.after:
            for kind in later.needs:
                job.attach(kind, f"what {job.step.id} made")
    _reply(job)


def _reply(job: Job) -> None:
    """Stream a made-up reply word by word, as a model would, if the producer waits for one."""
    if job.decision.wants_answer:
        for word in f"The example agent on {job.decision.queue} would now deal with: {job.text}".split():
            job.stream(f"{word} ")
            time.sleep(_SECONDS_PER_WORD)
