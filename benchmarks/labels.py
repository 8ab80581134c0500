"""Coverage and error after `shunter learn` on a few labelled rows, random or picked, with the gate as it is shipped.

Each figure is the mean over several draws, on rows that were not labelled. Picking is deterministic, so each of its
draws picks from a random nine tenths of the traffic.
"""

import argparse
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Memory
from benchmarks.data import read_split
from shunter.catalog.loader import load_catalog
from shunter.catalog.rows import read_unlabelled
from shunter.catalog.writer import add_rows, set_option
from shunter.compile.build import compile_catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import summarise
from shunter.labels.label import Label, given_now
from shunter.labels.provenance import TRAFFIC
from shunter.learning.learn import learn
from shunter.review.sheets.pick_sheet import export_picks
from shunter.settings import Settings

MAX_ERROR = 0.10


@dataclass(frozen=True)
class Case:
    """The splits that give the examples and the traffic. Without `scored`, the unlabelled traffic is scored."""

    name: str
    examples: str
    traffic: str
    labels: int
    picked: bool = False
    scored: str | None = None


CASES = {
    "chat": Case("sofmattress", "train", "test", 0),
    "chat-200": Case("sofmattress", "train", "test", 200),
    "chat-100": Case("sofmattress", "train", "test", 100),
    "chat-100-picked": Case("sofmattress", "train", "test", 100, picked=True),
    "sports-200": Case("powerplay11", "train", "test", 200),
    "tickets": Case("tickets", "train10", "train", 0, scored="test"),
    "tickets-200": Case("tickets", "train10", "train", 200, scored="test"),
}


def choose(case, traffic, catalog, settings, seed):
    """Return the indices of the rows to label."""
    shuffled = random.Random(seed).sample(range(len(traffic)), len(traffic))
    if not case.picked:
        return shuffled[: case.labels]
    pool, sheet = shuffled[: len(traffic) * 9 // 10], catalog.folder / "picked.jsonl"
    export_picks(sheet, [traffic[at] for at in pool], case.labels, catalog, settings)
    index = {traffic[at].masked(catalog.redactor).text: at for at in pool}
    return [index[row.text] for row in read_unlabelled(sheet)]


def draw(case, data, folder, settings, seed):
    """Return the coverage and the error rate after one draw of labels."""
    for name in ("learned.jsonl", "calibration.json", "picked.jsonl"):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(settings.home / "review", ignore_errors=True)
    catalog = load_catalog(folder)
    examples = {row.text for row in catalog.rows()} if case.scored else ()
    traffic = [row for row in read_split(data, case.name, case.traffic) if row.text not in examples]
    chosen = choose(case, traffic, catalog, settings, seed)
    if chosen:
        learn(folder, given_now(Label.of(traffic[at], TRAFFIC) for at in chosen), settings).save()
    rest = [row for at, row in enumerate(traffic) if at not in chosen]
    rows = read_split(data, case.name, case.scored) if case.scored else rest
    figures = summarise(EvaluationSet(load_catalog(folder), rows, settings))
    return figures.coverage, figures.error_rate or 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--draws", type=int, default=10)
    arguments = parser.parse_args()
    # A home of its own, since each draw deletes what is under review there.
    home = Settings().home / "benchmarks" / "labels"
    home.mkdir(parents=True, exist_ok=True)
    settings = Settings(home=home)
    print("| Set | Labels | Coverage | Wrong | Wrong, lowest and highest draw | Within 2 points |")
    print("|---|---|---|---|---|---|")
    for case in map(CASES.get, arguments.cases):
        folder = home / case.name
        shutil.rmtree(folder, ignore_errors=True)
        add_rows(folder, read_split(arguments.data, case.name, case.examples))
        set_option(folder, "max_error", MAX_ERROR)
        catalog = load_catalog(folder)
        with Memory(compile_catalog(catalog, settings), settings) as memory:
            prepare_encoder(catalog, settings).encode = memory.encode
            seeds = range(arguments.draws if case.labels else 1)
            coverage, error = np.array([draw(case, arguments.data, folder, settings, seed) for seed in seeds]).T
        labels = f"{case.labels} {'picked' if case.picked else 'random'}" if case.labels else "none"
        spread = f"{error.min():.1%} to {error.max():.1%}"
        held = f"{np.sum(error <= MAX_ERROR + 0.02)} of {len(error)}"
        print(
            f"| {case.name} | {labels} | {coverage.mean():.1%} | {error.mean():.1%} | {spread} | {held} |", flush=True
        )


if __name__ == "__main__":
    main()
