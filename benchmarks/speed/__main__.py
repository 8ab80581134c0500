import argparse
import os
import random
from pathlib import Path

import numpy as np

from benchmarks import speed
from benchmarks.data import catalog_of, read_split
from benchmarks.speed.contenders import Plain, Released, Shunter
from benchmarks.speed.in_process import ours_per_second, rival_per_second
from benchmarks.speed.load import Bench
from shunter.encoders.student import STUDENT_FILE
from shunter.learning.student import train_student
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect

CATALOGUES = ("banking77-train10", "clinc150-train")
# The plain design is too slow for the whole split, and its cost per request hardly varies.
PLAIN_ROWS = 300
IDLE_ROWS = 150
WARM_UP_ROWS = 20
LOAD = 0.7


def with_student(catalog, requests, settings):
    folder = settings.home / "benchmarks" / "speed" / catalog.folder.name
    folder.mkdir(parents=True, exist_ok=True)
    catalog = catalog.model_copy(update={"folder": folder})
    if not (folder / STUDENT_FILE).exists():
        result = train_student(catalog, requests, "the training split", settings)
        assert result.kept, result
    return catalog


def compare(data, name, settings, cores, round_count):
    source, split = name.split("-")
    catalog = catalog_of(read_split(data, source, split), name)
    rows = list({row.text: row for row in read_split(data, source, "test")}.values())
    random.Random(0).shuffle(rows)
    texts = [row.text for row in rows]
    warm_up = [row.text for row in read_split(data, source, "val")[::50] if row.text not in texts][:WARM_UP_ROWS]
    queues = [catalog.destination(scene).queue for scene in [None, *catalog.by_name]]
    ours = Shunter(with_student(catalog, read_split(data, source, "train"), settings), settings)
    contenders = (Plain(catalog, settings), Released(catalog, settings), Shunter(catalog, settings), ours)
    benches = [Bench(contender, connect(settings), queues, warm_up) for contender in contenders]

    rounds = [one_round(*benches, rows, cores) for _ in range(round_count)]
    print(f"\n{name}, {len(rows):,} distinct requests, medians of {round_count} rounds")
    print(f"{'':50}{'baseline':>9}{'Shunter':>9}{'ratio':>8}  range")
    for figure in rounds[0]:
        show(figure, [found[figure] for found in rounds])
    in_process = rival_per_second(catalog, texts), ours_per_second(ours.bundle, texts)
    show("batch API, a CPU second (against semantic-router)", [in_process])


def show(figure, pairs):
    baselines, figures = np.transpose(pairs)
    ratios = figures / baselines
    medians = f"{np.median(baselines):9.1f}{np.median(figures):9.1f}{np.median(ratios):8.2f}"
    print(f"{figure:50}{medians}  {ratios.min():.2f} to {ratios.max():.2f}", flush=True)


def one_round(plain, release, studentless, ours, rows, cores):
    """Each figure beside its baseline. They are taken close together, since a shared machine's speed drifts."""
    texts = [row.text for row in rows]
    slow = plain.burst(texts[:PLAIN_ROWS], cores[:1])
    released, one, without = (bench.burst(texts, cores[:1]) for bench in (release, ours, studentless))
    two = ours.burst(texts, cores)
    idle = [1000 * np.median(bench.idle_latencies(texts[:IDLE_ROWS], cores[0])) for bench in (plain, ours)]
    loaded = [
        1000 * bench.loaded_latencies(texts, cores[0], LOAD * peak.per_second)
        for bench, peak in ((release, released), (ours, one), (ours, released))
    ]
    medians, tails = np.quantile(loaded, [0.5, 0.99], axis=1)
    accuracies = zip(accuracy(rows, released.messages), accuracy(rows, one.messages), strict=True)
    return {
        "requests a second, one core": (slow.per_second, one.per_second),
        "the same (against the last release)": (released.per_second, one.per_second),
        "the same (against itself without a student)": (without.per_second, one.per_second),
        "CPU µs a request (against the last release)": (released.cpu_microseconds, one.cpu_microseconds),
        "two workers (against one)": (one.per_second, two.per_second),
        "Redis's µs a request (against the worker's)": (1e6 / one.per_second, one.redis_microseconds),
        "memory, MB": (slow.megabytes, one.megabytes),
        "start to first decision, s": (slow.start_seconds, one.start_seconds),
        "idle latency, median ms": idle,
        "under load, median ms (against the last release)": medians[:2],
        "under load, p99 ms (against the last release)": tails[:2],
        "the same, both at the last release's rate": tails[::2],
        "top-1, % (against the last release)": next(accuracies),
        "coverage, % (against the last release)": next(accuracies),
        "wrong of routed, % (against the last release)": next(accuracies),
    }


def accuracy(rows, messages):
    """Top-1, coverage and error in percent. A request that was split is judged by its first step to arrive."""
    labels = [row.scene for row in rows]
    routes = [message["scene"] for message in messages]
    firsts = [message["scene"] or next(iter(message["candidates"]), {}).get("scene") for message in messages]

    def right(scenes):
        return sum(scene is not None and scene == label for scene, label in zip(scenes, labels, strict=True))

    in_scope = sum(map(bool, labels))
    error = 1 - right(routes) / sum(map(bool, routes))
    return 100 * right(firsts) / in_scope, 100 * right(routes) / in_scope, 100 * error


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--catalogues", nargs="+", default=CATALOGUES, metavar="SET-SPLIT")
    parser.add_argument("--rounds", type=int, default=5, help="each takes about two minutes for a catalogue")
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        parser.error("this needs two cores")
    # Redis and the load come from the cores that a single worker leaves free.
    os.sched_setaffinity(0, cores[1:])
    with PrivateRedis() as server:
        for name in arguments.catalogues:
            compare(arguments.data, name, Settings(redis_url=server.url), cores[:2], arguments.rounds)


main()
