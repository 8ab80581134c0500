"""Everything that the drill runs on loopback: Redis with a replica and a Sentinel, an LLM, workers and agents."""

import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

from shunter.compile.build import compile_catalog
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.drill.crew import Crew
from tests.drill.tally import Agents
from tests.drill.traffic import Producer, drill_catalog
from tests.scripted_llm import ScriptedLlm
from tests.workers import eventually

DEADLINE, TASK_THREADS = 3, 2
MASTER = "main"
_DURABLE = ("appendonly yes", "appendfsync always", "maxmemory-policy noeviction", "repl-diskless-sync-delay 0")


@contextmanager
def rig(seed, rate):
    with ExitStack() as stack:
        master = stack.enter_context(PrivateRedis(*_DURABLE))
        replica = stack.enter_context(PrivateRedis(*_DURABLE, f"replicaof 127.0.0.1 {master.port}"))
        eventually(lambda: in_step(replica))
        # Sentinel is patient at first, so that it lets the master restart.
        watch = f"sentinel monitor {MASTER} 127.0.0.1 {master.port} 1"
        patience = f"sentinel down-after-milliseconds {MASTER} 600000"
        sentinel = stack.enter_context(PrivateRedis(watch, patience, sentinel=True))
        settings = Settings(redis_url=f"sentinel://127.0.0.1:{sentinel.port}/{MASTER}")
        redis = stack.enter_context(connect(settings, retries=100))

        shop = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        catalogs = [drill_catalog(shop), drill_catalog(shop, quoting_queue="agents.prices")]
        first, second = (compile_catalog(catalog, settings) for catalog in catalogs)
        registry = BundleRegistry(redis, Keys(settings.prefix))
        registry.publish(first)

        llm, stop = stack.enter_context(ScriptedLlm()), threading.Event()
        env = {"SHUNTER_REDIS_URL": settings.redis_url, "SHUNTER_DEADLINE": DEADLINE}
        # The drills compare decisions with those of one process, whose gate does not tighten.
        env["SHUNTER_AUTO_TIGHTEN"] = "false"
        env |= {
            "SHUNTER_LLM_CONCURRENCY": TASK_THREADS,
            "SHUNTER_LLM_CACHE_TTL": 1,
            "SHUNTER_LLM_CALLS_PER_MINUTE": 9999,
        }
        crew = stack.enter_context(Crew(3, env | llm.env, stop))
        scenes = [*catalogs[0].by_name, "code", None]
        agents = Agents(settings, {catalog.destination(scene).queue for catalog in catalogs for scene in scenes}, stop)
        producer = Producer(settings, seed, rate, stop)
        agents.start()
        producer.start()
        crew.ready()
        yield SimpleNamespace(
            master=master,
            replica=replica,
            sentinel=sentinel,
            redis=redis,
            registry=registry,
            next_bundle=second,
            llm=llm,
            crew=crew,
            agents=agents,
            producer=producer,
            unreplicated=set(),
            doubled_before_failover=0,
        )


def direct(server):
    return connect(Settings(redis_url=server.url), retries=100)


def in_step(replica):
    with direct(replica) as redis:
        return redis.info("replication")["master_link_status"] == "up"
