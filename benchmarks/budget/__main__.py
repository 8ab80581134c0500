"""Coverage and error on default settings, through a real worker, with no labels or a hundred.

Each set is routed with weights that were fitted on the other three. Its traffic is shuffled, and the first 150 requests
are sent and not scored. Once the worker has compared them with the examples, the rest are sent and scored. Labels come
from those first requests. The LLM is a mock that replays a capable model's recorded answers, or answers at random.
Each figure is the mean over the draws. `--refit` instead fits the shipped weights on all four sets.
"""

import argparse
import random
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import Memory
from benchmarks.budget.refit import fit_weights, score_sets, write_weights
from benchmarks.budget.sets import SETS, random_llm, recorded_llm, write_catalog
from benchmarks.data import read_split
from shunter import Client, Request
from shunter.catalog.loader import load_catalog
from shunter.compile.build import compile_catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.labels.label import Label, given_now
from shunter.labels.provenance import TRAFFIC
from shunter.layers import gate
from shunter.learning.learn import learn
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from tests.scripted_llm import ScriptedLlm
from tests.workers import Worker, eventually

UNSCORED = 150
# Requests are sent this many at a time, so that none waits past its deadline.
BURST = 50
# A worker puts what it has measured into force at its next poll.
POLL_SECONDS = 2
_numbers = count()


@dataclass(frozen=True)
class Case:
    title: str
    max_error: float
    llm: str | None = None
    labels: int = 0
    generated: bool = False


CASES = {
    "alone": Case("No LLM, no label, 3%", 0.03),
    "llm": Case("Recorded LLM, no label, 3%", 0.03, "recorded"),
    "random": Case("Random LLM, no label, 3%", 0.03, "random"),
    "labels": Case("Recorded LLM, 100 labels, 10%", 0.10, "recorded", labels=100),
    "generated": Case("Generated examples, recorded LLM, 10%", 0.10, "recorded", generated=True),
}


def serve(catalog, rows, worker, settings):
    """Publish the catalogue under a new name, and return the worker's decisions on the rows after the first 150."""
    name = f"draw-{next(_numbers)}"
    registry = BundleRegistry(connect(settings), Keys(settings.prefix, name))
    registry.publish(compile_catalog(catalog, settings))
    worker.ready()
    client = Client(settings.redis_url)
    decisions = []
    for start in range(0, len(rows), BURST):
        # Requests that were learned are not compared, so with labels the first 150 are too few to measure.
        if start == UNSCORED and not catalog.learned:
            eventually(lambda: worker.metric("shunter_traffic_shift", catalog=name) > 0, timeout=600)
            time.sleep(POLL_SECONDS)
        ids = client.submit_many(Request("", row.text, catalog=name) for row in rows[start : start + BURST])
        decisions += [client.wait(one, timeout=600) for one in ids]
    registry.remove()
    return decisions[UNSCORED:]


def draw(case, one, seed, data, worker, llm, settings):
    """Return the coverage, the error rate and the share of requests that the LLM was asked about, in percent."""
    catalog = write_catalog(data, one, settings, case.max_error, case.generated)
    rows = read_split(data, one.name, one.traffic)
    if case.llm:
        llm.script = recorded_llm(data, one, catalog, settings) if case.llm == "recorded" else random_llm
    random.Random(seed).shuffle(rows)
    if case.labels:
        labels = given_now(Label.of(row, TRAFFIC) for row in rows[: case.labels])
        with_llm = settings.model_copy(update={"llm_url": llm.url, "llm_model": "scripted"})
        learn(catalog.folder, labels, with_llm).save()
    decisions = serve(load_catalog(catalog.folder), rows, worker, settings)
    scenes = [row.scene for row in rows[UNSCORED:]]
    right = sum(scene is not None and one.scene == scene for one, scene in zip(decisions, scenes, strict=True))
    routed = sum(decision.layer != "fallback" for decision in decisions)
    asked = sum(decision.llm is not None for decision in decisions)
    in_scope = sum(scene is not None for scene in scenes)
    return 100 * right / in_scope, 100 * (routed - right) / max(routed, 1), 100 * asked / len(decisions)


def run_case(case, scored, arguments, settings):
    """Print a row for each set."""
    with PrivateRedis() as server, ScriptedLlm() as llm:
        settings = settings.model_copy(update={"redis_url": server.url})
        # The mock answers at once, so the requests come far faster than the default cap on calls allows.
        env = {**llm.env, "SHUNTER_LLM_CALLS_PER_MINUTE": 100_000} if case.llm else {}
        with Worker(SHUNTER_REDIS_URL=server.url, **env) as worker:
            for one in map(SETS.get, arguments.sets):
                if case.generated and not Path(arguments.data, one.name, "generated.jsonl").exists():
                    continue
                weights = fit_weights({name: own for name, own in scored.items() if name != one.name})
                with patch.object(gate, "shipped_weights", return_value=weights):
                    seeds = range(arguments.draws)
                    draws = [draw(case, one, seed, arguments.data, worker, llm, settings) for seed in seeds]
                coverage, error, asked = np.mean(draws, axis=0)
                print(f"| {case.title} | {one.name} | {coverage:.1f} | {error:.1f} | {asked:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--refit", action="store_true", help=f"write {gate.WEIGHTS_FILE.name}")
    arguments = parser.parse_args()
    settings = Settings()
    catalog = write_catalog(arguments.data, SETS["sofmattress"], settings, 0.03)
    with Memory(compile_catalog(catalog, settings), settings) as memory:
        prepare_encoder(catalog, settings).encode = memory.encode
        scored = score_sets(arguments.data, settings)
        if arguments.refit:
            write_weights(fit_weights(scored), gate.WEIGHTS_FILE)
            return
        print("| Case | Set | Coverage | Wrong | LLM asked |\n|---|---|---|---|---|")
        for name in arguments.cases:
            run_case(CASES[name], scored, arguments, settings)


if __name__ == "__main__":
    main()
