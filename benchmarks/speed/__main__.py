import argparse
import os
import random
from pathlib import Path

import numpy as np

from benchmarks import speed
from benchmarks.data import catalog_of, read_split
from benchmarks.speed.contenders import Plain, Shunter
from benchmarks.speed.load import Bench
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect

# The plain design is too slow for the whole split, and its cost per request hardly varies.
PLAIN_ROWS, IDLE_ROWS, WARM_UP_ROWS = 500, 300, 20
LOAD = 0.7
BURSTS = 3


def compare(data, split, settings, cores):
    catalog = catalog_of(read_split(data, "clinc150", split), f"clinc150-{split}")
    texts = list(dict.fromkeys(row.text for row in read_split(data, "clinc150", "test")))
    random.Random(0).shuffle(texts)
    warm_up = [row.text for row in read_split(data, "clinc150", "val")[::50] if row.text not in texts][:WARM_UP_ROWS]
    queues = [catalog.destination(scene).queue for scene in [None, *catalog.by_name]]
    plain, ours = (Bench(kind(catalog, settings), connect(settings), queues, warm_up) for kind in (Plain, Shunter))

    def median_burst(on):
        return sorted((ours.burst(texts, on) for _ in range(BURSTS)), key=lambda run: run.per_second)[BURSTS // 2]

    slow, one, two = plain.burst(texts[:PLAIN_ROWS], cores[:1]), median_burst(cores[:1]), median_burst(cores)
    slow_idle, idle = (1000 * np.median(bench.idle_latencies(texts[:IDLE_ROWS], cores[0])) for bench in (plain, ours))
    loaded = 1000 * ours.loaded_latencies(texts, cores[0], LOAD * one.per_second)
    print(f"\nclinc150 {split}, {len(texts):,} distinct requests")
    print(f"{'':42}{'plain':>9}{'Shunter':>9}{'ratio':>8}")
    for name, baseline, figure in [
        ("requests a second, one core", slow.per_second, one.per_second),
        ("idle latency, median ms", slow_idle, idle),
        (f"at {LOAD:.0%} load, median ms (plain: idle)", slow_idle, np.median(loaded)),
        (f"at {LOAD:.0%} load, p99 ms (plain: idle median)", slow_idle, np.quantile(loaded, 0.99)),
        ("memory, MB", slow.megabytes, one.megabytes),
        ("start to first decision, s", slow.start_seconds, one.start_seconds),
    ]:
        print(f"{name:42}{baseline:9.1f}{figure:9.1f}{figure / baseline:8.2f}")
    print(f"{'two workers (ratio to one)':51}{two.per_second:9.1f}{two.per_second / one.per_second:8.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogues", nargs="+", choices=["train10", "train"], default=["train10", "train"])
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("this needs two cores")
    # Redis and the load come from the cores that a single worker leaves free.
    os.sched_setaffinity(0, cores[1:])
    with PrivateRedis() as server:
        for split in arguments.catalogues:
            compare(arguments.data, split, Settings(redis_url=server.url), cores[:2])


main()
