"""What history costs: processor time in the worker and in Redis, and memory.

Two dispatchers, one with history and one without, take turns at the same batches of distinct requests, each with a
small `meta`. The one that goes first alternates. Only processor time is counted, so other load matters little.
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np

from benchmarks.data import catalog_of, read_split
from shunter.compile.build import compile_catalog
from shunter.router import Router
from shunter.serving.dispatcher import Dispatcher
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.keys import Keys
from shunter.transport.stream_reader import StreamReader

BATCH = 64


class Contender:
    """A worker's handling of the request stream, under a prefix of its own."""

    def __init__(self, bundle, settings):
        router = Router(bundle)
        router.warm_up()
        self.redis = connect(settings)
        self.keys = Keys(settings.prefix)
        self._reader = StreamReader(self.redis, self.keys.requests, "benchmark")
        self._dispatcher = Dispatcher(self.redis, settings, "benchmark", lambda name: router)
        self.seconds = []

    def route(self, rows):
        for number, row in enumerate(rows):
            meta = json.dumps({"customer": 10_000 + number, "channel": "web"})
            self.redis.xadd(self.keys.requests, {"text": row.text, "subject": row.subject or "", "meta": meta})
        before = self._clocks()
        self._dispatcher.handle(self._reader.read(len(rows), wait=False), overdue=False)
        self.seconds.append(self._clocks() - before)

    def _clocks(self):
        used = self.redis.info("cpu")
        return np.array([time.process_time(), used["used_cpu_sys"] + used["used_cpu_user"]])


def measure(data, name, split, most, url):
    bundle = compile_catalog(catalog_of(read_split(data, name, split), f"{name}-{split}"), Settings())
    rows = read_split(data, name, "test")
    rows = random.Random(0).sample(rows, min(most, len(rows)))
    off = Contender(bundle, Settings(redis_url=url, prefix=f"{name}-off", history_mb=0))
    on = Contender(bundle, Settings(redis_url=url, prefix=f"{name}-on"))
    for number, start in enumerate(range(0, len(rows), BATCH)):
        for contender in (off, on) if number % 2 else (on, off):
            contender.route(rows[start : start + BATCH])
    # The first batch also builds serialisers and loads scripts.
    without, with_history = (1e6 * np.sum(one.seconds[1:], axis=0) / (len(rows) - BATCH) for one in (off, on))
    records, size = History(on.redis, on.keys).size()
    print(
        f"{name} {split}, {len(rows):,} requests: worker {without[0]:,.0f} to {with_history[0]:,.0f} µs, "
        f"Redis {without[1]:.0f} to {with_history[1]:.0f} µs, together {with_history.sum() / without.sum() - 1:+.1%}; "
        f"{size / records:.0f} bytes a record"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogues", nargs="+", default=["clinc150/train10", "tickets/train"], help="SET/SPLIT")
    parser.add_argument("--requests", type=int, default=4000, help="the most requests of each test split")
    arguments = parser.parse_args()
    with PrivateRedis() as server:
        for catalogue in arguments.catalogues:
            measure(arguments.data, *catalogue.split("/"), arguments.requests, server.url)


if __name__ == "__main__":
    main()
