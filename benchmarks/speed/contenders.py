"""What the speed benchmark compares. Each contender can start a worker on a core, and queue requests for it."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import chromadb
import psutil

from shunter.catalog.writer import add_rows
from shunter.compile.build import compile_catalog
from shunter.deliveries.celery_task import task_message
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import example_vectors
from shunter.text import clean
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.release.released import COMMITS, LATEST, Release

_CHROMA_ROWS = 5000


class Shunter:
    """Default settings, so metrics, the cascade and the sample of fallbacks are all on."""

    name = "Shunter"

    def __init__(self, catalog, settings):
        self.command = [sys.executable, "-m", "shunter", "worker"]
        self.env = {"SHUNTER_REDIS_URL": settings.redis_url, "SHUNTER_METRICS_PORT": "0"}
        self.bundle = compile_catalog(catalog, settings)
        self._redis, self._keys = connect(settings), Keys(settings.prefix)

    def reset(self):
        self._redis.flushall()
        BundleRegistry(self._redis, self._keys).publish(self.bundle)

    def queue(self, redis, request_id, text):
        redis.xadd(self._keys.requests, {"id": request_id, "text": text})

    def backlog(self):
        return self._redis.xlen(self._keys.requests)


class Released(Shunter):
    """The released code, taken from git history, with a bundle that it compiles itself."""

    name = "the last release"

    def __init__(self, catalog, settings):
        self._folder = tempfile.TemporaryDirectory(prefix="shunter-release-")
        encoders = settings.home / "benchmarks" / f"encoders-{COMMITS[LATEST]}"
        encoders.mkdir(parents=True, exist_ok=True)
        self._release = Release(LATEST, Path(self._folder.name), encoders)
        self._catalog = Path(self._folder.name, "catalog")
        add_rows(self._catalog, list(catalog.rows()))
        self.command = [sys.executable, "-m", "shunter", "worker"]
        self.env = self._release.env | {"SHUNTER_REDIS_URL": settings.redis_url, "SHUNTER_METRICS_PORT": "0"}
        self._redis, self._keys = connect(settings), Keys(settings.prefix)

    def reset(self):
        self._redis.flushall()
        self._release.shunter("publish", "--catalog", self._catalog, **self.env)


class Plain:
    """Its store is filled from Shunter's, which saves embedding the examples twice and does not affect a query."""

    name = "plain"

    def __init__(self, catalog, settings):
        self._folder = tempfile.TemporaryDirectory(prefix="shunter-plain-")
        self._redis = connect(settings)
        quiet = ["--pool", "solo", "--without-mingle", "--without-gossip", "--without-heartbeat"]
        self.command = [sys.executable, "-m", "celery", "-A", "benchmarks.speed.plain", "worker", *quiet]
        self.env = {"PLAIN_REDIS_URL": settings.redis_url, "PLAIN_STORE": self._folder.name, "HF_HUB_OFFLINE": "1"}
        embed = example_vectors(catalog, prepare_encoder(catalog, settings), settings).embed
        rows = [row for row in catalog.rows() if row.scene]
        with chromadb.PersistentClient(self._folder.name, chromadb.Settings(anonymized_telemetry=False)) as store:
            examples = store.create_collection(
                "examples", configuration={"hnsw": {"space": "ip"}}, embedding_function=None
            )
            for start in range(0, len(rows), _CHROMA_ROWS):
                some = rows[start : start + _CHROMA_ROWS]
                ids = [str(start + place) for place in range(len(some))]
                examples.add(ids, embed([clean(row.text) for row in some]), [{"scene": row.scene} for row in some])

    def reset(self):
        self._redis.flushall()

    def queue(self, redis, request_id, text):
        redis.lpush("celery", task_message("route", "celery", [request_id, text], {}))

    def backlog(self):
        return self._redis.llen("celery")


@contextmanager
def worker(contender, core):
    """A process that has one core and one thread for arithmetic."""
    env = os.environ | contender.env | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = ["taskset", "--cpu-list", str(core), *contender.command]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()
