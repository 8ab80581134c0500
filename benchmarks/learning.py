"""What `shunter learn --follow` does to the LLM's share of the requests, and what a bad LLM costs.

No label is given. The traffic is shuffled and cut into equal parts. Each part is routed by the live bundle and sampled
as a worker does, in this process and under the published gate, and a round of the loop follows it. No student is
trained, since that takes minutes and changes only the speed.

- `banking77`, `tickets`: three parts, with the recorded answers. The first and the last third are compared, as the mean
  over `--draws` orders. A third of tickets has about 140 routes, so one draw's error is uncertain by two points.
- `clinc150`: a simulation on the training split, whose teacher answers from the labels and wrongly 5% of the time. The
  first and the last bundle are compared on the test split, of which 18% is out of scope.
- `wrong`, `half`: banking77 val with an LLM that is always wrong, or right half of the time, and always claims to be
  sure. Its mistakes are the hardest to notice: the best-ranked wrong scene. Top-1 is on the test split.
"""

import argparse
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import Memory
from benchmarks.budget.sets import SETS, DataSet, recorded_answers, write_catalog
from benchmarks.data import read_split
from shunter.bundle.cache import BundleCache
from shunter.compile.build import compile_catalog
from shunter.compile.publishing import publish_catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.evaluation.evaluation_set import EvaluationSet
from shunter.labels.store import store_path
from shunter.learning import follow
from shunter.router import Router
from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.audit_sample import AuditSample
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.traffic_sample import TrafficSample

CLINC = DataSet("clinc150", "train10", "train")
TEACHER_NOISE = 0.05
MAX_ERROR = 0.03


@dataclass
class Llm:
    """Answers with `script(request, offered)`, which returns a scene and whether it is sure."""

    script: Callable
    model: str = "scripted"

    def ask(self, system, user, schema, deadline, usable=None):
        question = json.loads(user)
        offered = [candidate["scene"] for candidate in question["candidates"]]
        scene, sure = self.script(question["request"], offered)
        return {"scene": scene if scene in offered else "none", "sure": sure}


def recorded(data, one, catalog, rows, settings):
    states = EvaluationSet(catalog, rows, settings).states
    pairs = zip(states, recorded_answers(data, one), strict=True)
    answers = {state.masked_text(catalog.redactor): (answer["scene"], answer["sure"]) for state, answer in pairs}
    return Llm(lambda request, _: answers[request])


def teacher(rows):
    labels = {row.text: row.scene for row in rows}

    def answer(request, offered):
        dice = random.Random(request)
        if dice.random() < TEACHER_NOISE:
            return dice.choice([scene for scene in (*offered, None) if scene != labels[request]]), True
        return labels[request], True

    return Llm(answer)


def misleading(catalog, rows, settings, right_share):
    answers = {}
    for row, state in zip(rows, EvaluationSet(catalog, rows, settings).states, strict=True):
        wrong = next((one.scene for one in state.fuzzy.candidates if one.scene != row.scene), None)
        is_right = random.Random(row.text).random() < right_share
        answers[state.masked_text(catalog.redactor)] = row.scene if is_right else wrong
    return Llm(lambda request, _: (answers[request], True))


def figures(rows, decisions):
    """Return the LLM's share, the coverage, the error rate and top-1, in percent."""
    pairs = list(zip(rows, decisions, strict=True))
    in_scope = sum(row.scene is not None for row in rows)
    asked = sum(one.llm is not None for one in decisions)
    routed = sum(one.layer != "fallback" for one in decisions)
    right = sum(row.scene is not None and one.scene == row.scene for row, one in pairs)
    best = (one.candidates[0].scene if one.candidates else one.scene for one in decisions)
    first = sum(row.scene is not None and scene == row.scene for row, scene in zip(rows, best, strict=True))
    shares = asked / len(rows), right / in_scope, 1 - right / max(routed, 1), first / in_scope
    return [100 * share for share in shares]


def replay(catalog, rows, llm, parts, settings, seed=0):
    """Yield the live bundle and the figures of each part of the traffic. A round follows each part but the last."""
    shuffled = random.Random(seed).sample(rows, len(rows))
    store_path(catalog.folder, settings).unlink(missing_ok=True)
    with PrivateRedis() as server, patch.object(follow, "needs_student", return_value=False):
        settings = settings.model_copy(update={"redis_url": server.url})
        redis = connect(settings)
        registry = BundleRegistry(redis, Keys(settings.prefix))
        follower = follow.Follower(catalog.folder, settings, redis, every=0)
        publish_catalog(catalog.folder, settings)
        for number in range(parts):
            if number:
                print(f"  {follower.run_round().summary}", flush=True)
            bundle = registry.fetch(registry.current(), BundleCache(settings.home / "bundles"))
            part = shuffled[number::parts]
            decisions = Router(bundle, llm).route_many([row.text for row in part])
            TrafficSample(redis, settings).record(decisions, catalog)
            AuditSample(redis, settings).record(decisions, MAX_ERROR)
            yield bundle, figures(part, decisions)


def run(case, data, settings, seed):
    """Return the figures at the start and at the end."""
    one = {"clinc150": CLINC, "tickets": SETS["tickets"]}.get(case, SETS["banking77"])
    catalog = write_catalog(data, one, settings, MAX_ERROR)
    rows = read_split(data, one.name, one.traffic)
    if case in SETS:
        llm = recorded(data, one, catalog, rows, settings)
        first, _, last = (part for _, part in replay(catalog, rows, llm, 3, settings, seed))
        return first, last
    test = read_split(data, one.name, "test")
    if case == "clinc150":
        llm = teacher([*rows, *test])
    else:
        llm = misleading(catalog, rows, settings, right_share=0.5 if case == "half" else 0)
    bundles = [bundle for bundle, _ in replay(catalog, rows, llm, 5, settings)]
    routers = (Router(bundle, llm if case == "clinc150" else None) for bundle in (bundles[0], bundles[-1]))
    return [figures(test, router.route_many([row.text for row in test])) for router in routers]


def main():
    cases = ["wrong", "half", "banking77", "tickets", "clinc150"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    settings = Settings()
    catalog = write_catalog(arguments.data, SETS["banking77"], settings, MAX_ERROR)
    with Memory(compile_catalog(catalog, settings), settings) as memory:
        prepare_encoder(catalog, settings).encode = memory.encode
        print("| Case | LLM's share | Coverage | Wrong | Top-1 |\n|---|---|---|---|---|")
        for case in arguments.cases:
            seeds = range(arguments.draws if case in SETS else 1)
            before, after = np.mean([run(case, arguments.data, settings, seed) for seed in seeds], axis=0)
            cells = (f"{old:.1f} → {new:.1f}" for old, new in zip(before, after, strict=True))
            print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
