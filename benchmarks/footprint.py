"""Redis memory per million requests, at each stage of their life.

The figures are scaled up from 50,000 requests of clinc150, with the train10 catalogue.
"""

import argparse
import random
from pathlib import Path

from benchmarks.data import catalog_of, read_split
from shunter import Client
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.serving.inline import STREAM, consuming
from tests.workers import eventually

REQUESTS, DISTINCT = 50_000, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    texts = random.Random(0).sample([row.text for row in read_split(data, "clinc150", "test")], DISTINCT)
    with PrivateRedis() as server:
        settings = Settings(redis_url=server.url, sample_size=0)
        bundle = compile_catalog(catalog_of(read_split(data, "clinc150", "train10"), "clinc150-train10"), settings)
        redis = connect(settings)

        def used():
            return redis.info("memory")["used_memory"]

        def free(pattern, what):
            before, keys = used(), redis.keys(pattern)
            redis.delete(*keys)
            print(f"{what:32}{(before - used()) / REQUESTS:6.0f} MB per million")

        empty = used()
        Client(server.url).submit_many(texts * (REQUESTS // DISTINCT))
        print(f"{'waiting in the backlog':32}{(used() - empty) / REQUESTS:6.0f} MB per million")
        with consuming(Router(bundle), settings):
            eventually(lambda: not redis.xlen(STREAM), timeout=600)
        free("agents.*", "waiting for an agent")
        free("shunter:outcome:*", "decisions kept for `wait`")
        free("shunter:id:*", "ids kept against repeats")
        before = used()
        BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
        print(f"{'the bundle':32}{(used() - before) / 1e6:6.0f} MB")


if __name__ == "__main__":
    main()
