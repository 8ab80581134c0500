"""Top-1 on real tickets, and the cost of routing one as a ratio to the first release's in the same run."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data import read_split
from shunter.catalog.loader import load_catalog
from shunter.catalog.writer import add_rows
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import summarise
from shunter.settings import Settings
from tests.release.released import COMMIT, Release

TIMING = Path(__file__).with_name("tickets_timing.py")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def costs(folder, texts, settings):
    """Return the seconds that one ticket costs now and at the release."""
    encoders = settings.home / "benchmarks" / f"encoders-{COMMIT}"
    encoders.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "texts.json")).write_text(json.dumps(texts), encoding="utf-8")
        now = subprocess.check_output([sys.executable, "-P", TIMING, folder, file], env=os.environ | ONE_THREAD)
        return float(now), float(Release(Path(scratch), encoders).python("-P", TIMING, folder, file, **ONE_THREAD))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--timed", type=int, default=200, help="how many tickets to time")
    arguments, settings = parser.parse_args(), Settings()
    rows = read_split(arguments.data, "tickets", arguments.split)
    print("| Examples | Top-1 | A ticket | At the release | Ratio |\n|---|---|---|---|---|")
    for size in ("train10", "train"):
        folder = settings.home / "benchmarks" / "tickets" / size
        shutil.rmtree(folder, ignore_errors=True)
        add_rows(folder, read_split(arguments.data, "tickets", size))
        top1 = summarise(EvaluationSet(load_catalog(folder), rows, settings)).top1
        now, then = costs(folder, [row.text for row in rows[: arguments.timed]], settings)
        print(f"| {size} | {top1:.1%} | {now * 1000:.1f} ms | {then * 1000:.1f} ms | {now / then:.2f} |", flush=True)


if __name__ == "__main__":
    main()
