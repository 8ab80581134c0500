import argparse
import os
import random
from pathlib import Path

import numpy as np

from benchmarks import speed
from benchmarks.data import catalog_of, read_split
from benchmarks.speed.contenders import Plain, Released, Shunter
from benchmarks.speed.load import Bench
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect

# The plain design is too slow for the whole split, and its cost per request hardly varies.
PLAIN_ROWS, IDLE_ROWS, WARM_UP_ROWS = 300, 150, 20
LOADS = (0.2, 0.7)


def compare(data, split, settings, cores, round_count):
    catalog = catalog_of(read_split(data, "clinc150", split), f"clinc150-{split}")
    texts = list(dict.fromkeys(row.text for row in read_split(data, "clinc150", "test")))
    random.Random(0).shuffle(texts)
    warm_up = [row.text for row in read_split(data, "clinc150", "val")[::50] if row.text not in texts][:WARM_UP_ROWS]
    queues = [catalog.destination(scene).queue for scene in [None, *catalog.by_name]]
    kinds = (Plain, Released, Shunter)
    benches = [Bench(kind(catalog, settings), connect(settings), queues, warm_up) for kind in kinds]

    rounds = [one_round(*benches, texts, cores) for _ in range(round_count)]
    print(f"\nclinc150 {split}, {len(texts):,} distinct requests, medians of {round_count} rounds")
    print(f"{'':44}{'baseline':>9}{'Shunter':>9}{'ratio':>8}  range")
    for name in rounds[0]:
        baselines, figures = np.transpose([found[name] for found in rounds])
        ratios = figures / baselines
        medians = f"{np.median(baselines):9.1f}{np.median(figures):9.1f}{np.median(ratios):8.2f}"
        print(f"{name:44}{medians}  {ratios.min():.2f} to {ratios.max():.2f}", flush=True)


def one_round(plain, release, ours, texts, cores):
    """Each figure beside its baseline. They are taken close together, since a shared machine's speed drifts."""
    slow, released = plain.burst(texts[:PLAIN_ROWS], cores[:1]), release.burst(texts, cores[:1])
    one, two = ours.burst(texts, cores[:1]), ours.burst(texts, cores)
    slow_idle, idle = (1000 * np.median(bench.idle_latencies(texts[:IDLE_ROWS], cores[0])) for bench in (plain, ours))
    found = {
        "requests a second, one core": (slow.per_second, one.per_second),
        "the same (against the last release)": (released.per_second, one.per_second),
        "two workers (against one)": (one.per_second, two.per_second),
        "Redis's µs a request (against the worker's)": (1e6 / one.per_second, one.redis_microseconds),
        "memory, MB": (slow.megabytes, one.megabytes),
        "start to first decision, s": (slow.start_seconds, one.start_seconds),
        "idle latency, median ms": (slow_idle, idle),
    }
    for load in LOADS:
        latencies = 1000 * ours.loaded_latencies(texts[: int(load * len(texts))], cores[0], load * one.per_second)
        found[f"at {load:.0%} load, median ms (against plain idle)"] = (slow_idle, np.median(latencies))
        found[f"at {load:.0%} load, p99 ms (against plain idle)"] = (slow_idle, np.quantile(latencies, 0.99))
    found[f"at {load:.0%} load, p99 ms (against own idle)"] = (idle, np.quantile(latencies, 0.99))
    return found


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogues", nargs="+", choices=["train10", "train"], default=["train10", "train"])
    parser.add_argument("--rounds", type=int, default=5, help="each takes about 90 seconds for a catalogue")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("this needs two cores")
    # Redis and the load come from the cores that a single worker leaves free.
    os.sched_setaffinity(0, cores[1:])
    with PrivateRedis() as server:
        for split in arguments.catalogues:
            compare(arguments.data, split, Settings(redis_url=server.url), cores[:2], arguments.rounds)


main()
