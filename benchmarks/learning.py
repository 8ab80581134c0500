"""How much `shunter learn` lowers the share of requests that need the LLM.

This is a simulation: no model is asked. A teacher answers from the labels, and wrongly 5% of the time.
"""

import argparse
import json
import random
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.data import read_split
from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows, set_option
from shunter.cli.learn_output import print_lesson
from shunter.compile.build import compile_catalog
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.evaluation.figures import summarise
from shunter.labels.store import store_path
from shunter.learning.calibrate import calibrate
from shunter.learning.learn import learn_waiting
from shunter.llm.chat import Schema
from shunter.llm.reply import Answer, Check
from shunter.progress import progress
from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.traffic_sample import TrafficSample

NOISE = 0.05
# At the default of 3%, calibration on val bans this teacher for its noise, and there is nothing to learn from.
MAX_ERROR = 0.05
# Out of scope is 3% of val and, by the set's design, 18% of test. Counted this many times, it is 19% of val.
STRAY_WEIGHT = 7
BATCH = 128


class Teacher:
    """Picks the label if it is offered and else none. For one text in twenty it gives any other answer instead."""

    model = "simulated teacher"

    def __init__(self, rows: Sequence[Row]) -> None:
        self._labels = {row.text: row.scene for row in rows}

    def ask(self, system: str, user: str, schema: Schema, deadline: float, usable: Check | None = None) -> Answer:
        text, options = json.loads(user)["request"], schema["properties"]["scene"]["enum"]
        right = self._labels[text] if self._labels[text] in options else "none"
        dice = random.Random(text)
        return {"scene": dice.choice(sorted(set(options) - {right})) if dice.random() < NOISE else right}


def score(folder: Path, rows: Sequence[Row], settings: Settings, teacher: Teacher) -> dict[str, float]:
    evaluation = EvaluationSet(load_catalog(folder), rows, settings, teacher)
    alone = evaluation.outcomes(evaluation.gate.without_llm())
    unsure = [state.fuzzy for state, outcome in zip(evaluation.states, alone, strict=True) if not outcome.routed]
    figures = summarise(evaluation)
    return {
        "Requests that need the LLM": sum(bool(match.candidates) for match in unsure) / len(rows),
        "Requests that the cheap layers leave, asked or not": len(unsure) / len(rows),
        "In scope and routed rightly": figures.coverage or 0,
        "The same without the LLM": sum(outcome.right for outcome in alone) / figures.in_scope,
        "Wrong, of all routed": figures.error_rate or 0,
    }


def replay_and_learn(folder: Path, rows: Sequence[Row], settings: Settings, teacher: Teacher) -> None:
    catalog = load_catalog(folder)
    router = Router(compile_catalog(catalog, settings), teacher)
    texts = [row.text for row in random.Random(0).sample(rows, len(rows))]
    with PrivateRedis() as server:
        redis = connect(settings.model_copy(update={"redis_url": server.url}))
        sample = TrafficSample(redis, settings)
        for start in progress(range(0, len(texts), BATCH), "Replaying"):
            sample.record(router.route_many(texts[start : start + BATCH]))
        if lesson := learn_waiting(folder, settings, redis):
            print_lesson(lesson)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data, settings = parser.parse_args().data, Settings()
    train10, train, val, test = (read_split(data, "clinc150", split) for split in ("train10", "train", "val", "test"))
    teacher = Teacher([*train, *val, *test])
    # The same path every time, so that Chroma still has the vectors.
    folder = settings.home / "benchmarks" / "learning"
    shutil.rmtree(folder, ignore_errors=True)
    store_path(folder, settings).unlink(missing_ok=True)
    add_rows(folder, train10)
    set_option(folder, "max_error", MAX_ERROR)
    val += [row for row in val if row.scene is None] * (STRAY_WEIGHT - 1)

    calibrate(load_catalog(folder), val, settings, teacher).save()
    before = score(folder, test, settings, teacher)
    replay_and_learn(folder, train, settings, teacher)
    calibrate(load_catalog(folder), val, settings, teacher).save()
    after = score(folder, test, settings, teacher)

    print(f"\n| clinc150 test, simulated teacher with {NOISE:.0%} noise | Before | After | Ratio |\n|---|---|---|---|")
    for name in before:
        print(f"| {name} | {before[name]:.1%} | {after[name]:.1%} | {after[name] / before[name]:.2f} |")


if __name__ == "__main__":
    main()
