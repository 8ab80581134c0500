"""How long a small catalogue's requests wait behind another catalogue's backlog, in a real worker.

The large catalogue's requests are added first, all at once. Then the small one sends up to 20 requests each time the
worker has made a random number of further decisions. A request's wait is the number of decisions from its arrival to
its own, divided by the size of a batch. So no clock is read, and other load does not matter.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np

from benchmarks.data import catalog_of, read_split
from shunter.compile.build import compile_catalog
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.history import History
from shunter.transport.history_query import START
from shunter.transport.keys import Keys
from tests.workers import Worker, eventually

KEYS = Keys("shunter")
MOST_AT_ONCE = 20


def send(redis, catalog, texts):
    """Add requests in one step, and return their ids and the number of decisions that had been made by then."""
    transaction = redis.pipeline()
    for text in texts:
        transaction.xadd(KEYS.requests, {"text": text, "catalog": catalog})
    *ids, decided = transaction.xlen(KEYS.history).execute()
    return [id.decode() for id in ids], decided


def places(redis):
    """Return each request's place among all decisions, from 1."""
    pages = History(redis, KEYS).pages_after(START, endless=False)
    return {record.id: place for place, record in enumerate((one for page in pages for one in page), 1)}


def measure(redis, texts, backlog, samples, batch_size):
    """Return the waits of the small catalogue's requests, in batches."""
    chance = random.Random(0)
    send(redis, "large", chance.choices(texts, k=backlog))
    arrivals = {}
    while len(arrivals) < samples:
        ids, decided = send(redis, "small", chance.choices(texts, k=chance.randint(1, MOST_AT_ONCE)))
        arrivals |= dict.fromkeys(ids, decided)
        due = decided + chance.randrange(batch_size // 2)
        while redis.xlen(KEYS.history) < due:
            time.sleep(0.01)
        time.sleep(chance.random() / 10)
    eventually(lambda: redis.exists(*map(KEYS.claim, arrivals)) == len(arrivals), timeout=3600)
    place = places(redis)
    return [(place[id] - decided) / batch_size for id, decided in arrivals.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--backlog", type=int, default=100_000, help="the large catalogue's requests")
    parser.add_argument("--samples", type=int, default=500, help="the small catalogue's requests")
    arguments = parser.parse_args()
    bundle = compile_catalog(
        catalog_of(read_split(arguments.data, "clinc150", "train10"), "clinc150-train10"), Settings()
    )
    texts = [row.text for row in read_split(arguments.data, "clinc150", "test")]
    with PrivateRedis() as server, connect(Settings(redis_url=server.url)) as redis:
        for name in ("large", "small"):
            BundleRegistry(redis, Keys(KEYS.prefix, name)).publish(bundle)
        with Worker(SHUNTER_REDIS_URL=server.url) as worker:
            worker.ready()
            waits = measure(redis, texts, arguments.backlog, arguments.samples, Settings().batch_size)
            left = redis.xlen(KEYS.requests)
    print(
        f"{len(waits):,} requests behind {arguments.backlog:,}, of which {left:,} were left at the end: "
        f"p50 {np.median(waits):.2f}, p99 {np.percentile(waits, 99):.2f}, most {max(waits):.2f} batches"
    )


if __name__ == "__main__":
    main()
