"""Top-1 on real tickets, and the processor time that routing one takes.

Top-1 is on the in-scope rows, with a standard error of about 2 points. The features were chosen on train and val.
"""

import argparse
import shutil
import time
from pathlib import Path

from benchmarks.data import read_split
from shunter import load_router
from shunter.catalog.loader import load_catalog
from shunter.catalog.writer import add_rows
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import summarise
from shunter.settings import Settings


def cost(folder, texts):
    """Return the processor seconds that routing one ticket takes. Set OMP_NUM_THREADS=1 for a worker's figure."""
    router = load_router(folder)
    router.route("a first request, which loads what is loaded lazily")
    started = time.process_time()
    for text in texts:
        router.route(text)
    return (time.process_time() - started) / len(texts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--timed", type=int, default=200, help="how many tickets to time")
    arguments, settings = parser.parse_args(), Settings()
    rows = read_split(arguments.data, "tickets", arguments.split)
    print("| Examples | Top-1 | A ticket |\n|---|---|---|")
    for size in ("train10", "train"):
        folder = settings.home / "benchmarks" / "tickets" / size
        shutil.rmtree(folder, ignore_errors=True)
        add_rows(folder, read_split(arguments.data, "tickets", size))
        top1 = summarise(EvaluationSet(load_catalog(folder), rows, settings)).top1
        seconds = cost(folder, [row.text for row in rows[: arguments.timed]])
        print(f"| {size} | {top1:.1%} | {seconds * 1000:.1f} ms |", flush=True)


if __name__ == "__main__":
    main()
