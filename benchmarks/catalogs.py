"""The memory of a worker and of Redis with ten catalogues, against one.

Each catalogue gets 5,000 requests. They have clinc150's 150 scenes, share the encoder and share no example. The
worker's figure is its resident memory.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.data import catalog_of, read_split
from shunter import Client, Request
from shunter.compile.build import compile_catalog
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.serving.inline import STREAM
from tests.workers import Worker, eventually

CATALOGS = 10


def catalogs(data, distinct, examples):
    """Yield catalogues of clinc150's 150 scenes with their names. The first `distinct` share no example."""
    by_scene = defaultdict(list)
    for row in read_split(data, "clinc150", "train"):
        by_scene[row.scene].append(row)
    for number in range(CATALOGS):
        part = number % distinct
        rows = [row for rows in by_scene.values() for row in rows[part::CATALOGS][:examples]]
        yield f"brand-{number}", catalog_of(rows, f"clinc150-part{part}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--requests", type=int, default=5000, help="for each catalogue; 5,000 fill its cache")
    parser.add_argument("--distinct", type=int, default=CATALOGS, help="fewer compile faster, but flatter Redis")
    parser.add_argument("--examples", type=int, default=10, help="for each scene, up to 10")
    args = parser.parse_args()
    texts = [row.text for row in read_split(args.data, "clinc150", "test")][: args.requests]
    with PrivateRedis() as server, Worker(SHUNTER_REDIS_URL=server.url, SHUNTER_DECISION_TTL=0) as worker:
        settings = Settings(redis_url=server.url)
        redis, client, first = connect(settings), Client(server.url), None
        print("Catalogues  Worker, MB  Ratio  Redis, MB  Ratio   Both, MB  Ratio")
        for count, (name, catalog) in enumerate(catalogs(args.data, args.distinct, args.examples), 1):
            BundleRegistry(redis, Keys(settings.prefix, name)).publish(compile_catalog(catalog, settings))
            worker.ready()
            client.submit_many(Request("", text, catalog=name) for text in texts)
            eventually(lambda: not redis.xlen(STREAM), timeout=600)
            assert worker.metric("shunter_decisions_total", catalog=name) == len(texts)
            if count not in (1, CATALOGS):
                continue
            # A worker is at its lasting size only after it has measured the traffic shift, which is NaN until then.
            eventually(lambda name=name: worker.metric("shunter_traffic_shift", catalog=name) > 0, timeout=600)
            # Delivered messages and their ids depend on the traffic, and not on the number of catalogues.
            redis.delete(*redis.keys("agents.*"), *redis.keys("shunter:id:*"))
            used = psutil.Process(worker.process.pid).memory_info().rss, redis.info("memory")["used_memory"]
            used = (*used, sum(used))
            first = first or used
            columns = (f"{now / 1e6:10.0f} {now / before:6.2f}" for now, before in zip(used, first, strict=True))
            print(f"{count:10} ", *columns, flush=True)


if __name__ == "__main__":
    main()
