"""How well messages are split into requests, and what single requests pay for it.

The catalogue has 50 examples a scene from mixsnips train, and the estimated gate. A set is exact only if no part falls
back. The naive split cuts at the very phrases that mixsnips joins with, uses the same router, and drops any part that
falls back. The rules were chosen on val and on joined rows of train, so val flatters them.
"""

import argparse
import json
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.data import catalog_of, read_split
from shunter.catalog.model import Catalog, Row
from shunter.compile.build import compile_catalog
from shunter.layers.protocol import RunOptions, run_layers
from shunter.messages import Decision, Request
from shunter.router import Router
from shunter.settings import load_settings

EXAMPLES_PER_SCENE = 50
BATCH = 128
_NAIVE_CUT = re.compile(r"\band(?: then| also)?\b|,")


def draw(rows: Sequence[Row], seed: int) -> list[Row]:
    by_scene = defaultdict(list)
    for row in rows:
        by_scene[row.scene].append(row)
    return [row for scene in by_scene.values() for row in random.Random(seed).sample(scene, EXAMPLES_PER_SCENE)]


def read_mixed(data: Path, split: str) -> list[tuple[str, set[str]]]:
    with (data / "mixsnips" / f"{split}.jsonl").open(encoding="utf-8") as lines:
        return [(row["text"], set(row["scenes"])) for row in map(json.loads, lines)]


def open_router(catalog: Catalog) -> Router:
    return Router(compile_catalog(catalog, load_settings()))


def scenes_of(decision: Decision) -> set[str | None]:
    """A part that falls back counts as None, which makes the set wrong."""
    return {step.scene for step in decision.plan.steps} if decision.plan else {decision.scene}


def naive_scenes(router: Router, text: str) -> set[str | None]:
    """The baseline: cut at every "and" and comma, and keep the scenes that pass the gate."""
    parts = [part.strip() for part in _NAIVE_CUT.split(text) if part.strip()]
    states = run_layers(router.layers, [Request("", part) for part in parts], RunOptions(router.gate))
    return {state.verdict.scene for state in states} - {None}


def report_mixed(router: Router, rows: Sequence[tuple[str, set[str]]]) -> None:
    counts: Counter[str] = Counter()
    for (text, wanted), decision in zip(rows, router.route_many([text for text, _ in rows]), strict=True):
        found = scenes_of(decision)
        counts["exact set of scenes"] += found == wanted
        counts["a wrong scene in the set"] += bool(found - wanted - {None})
        counts["a part or the whole falls back"] += None in found
        counts["naive split, exact set"] += naive_scenes(router, text) == wanted
    for name, count in counts.items():
        print(f"mixsnips, {name}: {count / len(rows):.1%} of {len(rows)}")


def report_singles(name: str, router: Router, texts: Sequence[str]) -> None:
    split = sum(decision.layer == "composite" for decision in router.route_many(texts))
    print(f"{name}, split: {split / len(texts):.2%} of {len(texts)}")


def report_cost(catalog: Catalog, texts: Sequence[str]) -> None:
    """Two fresh routers take turns on each batch, so that both meet the same machine."""
    whole = catalog.model_copy(update={"config": catalog.config.model_copy(update={"split": False})})
    routers, seconds = [open_router(catalog), open_router(whole)], [0.0, 0.0]
    for start in range(0, len(texts), BATCH):
        for index, router in enumerate(routers):
            started = time.process_time()
            router.route_many(texts[start : start + BATCH])
            seconds[index] += time.process_time() - started
    print(f"clinc150, CPU time against `split: false`: {seconds[0] / seconds[1]:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--seed", type=int, default=0, help="which 50 examples of each scene are drawn")
    args = parser.parse_args()

    snips = open_router(catalog_of(draw(read_split(args.data, "mixsnips", "train"), args.seed), "mixsnips-50"))
    mixed = read_mixed(args.data, args.split)
    report_mixed(snips, mixed)
    if args.split == "test":
        singles = [row.text for row in read_split(args.data, "mixsnips", "single_test")]
    else:
        singles = [text for text, scenes in mixed if len(scenes) == 1]
    report_singles("mixsnips single requests", snips, singles)

    tickets = [row.text for row in read_split(args.data, "tickets", args.split)]
    for size in ("train10", "train"):
        catalog = catalog_of(read_split(args.data, "tickets", size), f"tickets-{size}")
        report_singles(f"tickets {size}", open_router(catalog), tickets)

    clinc = catalog_of(read_split(args.data, "clinc150", "train10"), "clinc150-train10")
    texts = [row.text for row in read_split(args.data, "clinc150", args.split)]
    report_singles("clinc150", open_router(clinc), texts)
    report_cost(clinc, random.Random(0).sample(texts, 10 * BATCH))


if __name__ == "__main__":
    main()
