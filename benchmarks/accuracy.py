"""Top-1, coverage and the estimated gate on public data, beside the fixed gate and semantic-router.

Each catalogue is a set's training split, with the same defaults for all, and every figure is on its test split.
`metatool-descriptions` has only each tool's description. Tuned models and vectors are kept under SHUNTER_HOME, so only
the first run is slow.

Top-1 is accuracy on in-scope rows with no gate. Coverage at 3% is at the best cut-off that keeps wrong routes, out-of-
scope rows included, within 3% of all. That cut-off is picked on test, and on the harder sets a few rows move it a long
way. The gate's error and coverage are those of the whole router under its published gate, with no LLM and no labels,
and before workers would tighten it.

semantic-router runs in its own environment on the very vectors that Shunter gets, with the best of its three
aggregations for each figure. Small changes in the encoder's rounding move top-1 by a few tenths.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.data import catalog_of, read_split
from benchmarks.rival import rival_python
from shunter.bundle.parts import Bundle
from shunter.catalog.model import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, Catalog, FixedGate, Scene
from shunter.compile.build import compile_catalog
from shunter.encoders.runtime import shared_encoder
from shunter.encoders.tuned import tuned_folder
from shunter.encoders.vector_store import example_vectors
from shunter.evaluation.evaluation_router import EvaluationRouter
from shunter.layers.fuzzy.matcher import QUICK
from shunter.messages import Request, from_json
from shunter.router import CATALOG
from shunter.settings import Settings
from shunter.text import clean
from shunter.training.tuning import tune

MAX_ERROR = 0.03

SETS = {
    "clinc150-train10": DEFAULT_ENCODER,
    "clinc150-train": DEFAULT_ENCODER,
    "banking77-train10": DEFAULT_ENCODER,
    "sofmattress-train": DEFAULT_ENCODER,
    "massive_pt-train10": MULTILINGUAL_ENCODER,
    "massive_fa-train10": MULTILINGUAL_ENCODER,
    "metatool-descriptions": DEFAULT_ENCODER,
}
COLUMNS = ("Set", "Router", "Top-1", "Coverage at 3%", "Gate's error", "Gate's coverage", "Quick tier")


@dataclass(frozen=True)
class Result:
    """Shares, in the order of COLUMNS. `error` and `routed` are those of the gate as it is shipped."""

    top1: float
    coverage: float
    error: float | None = None
    routed: float | None = None
    quick: float | None = None


class Memory:
    """Makes the routers of a bundle share vectors, with each other and with later runs."""

    def __init__(self, bundle, settings):
        self._encoder = shared_encoder(bundle)
        self._file = settings.home / "benchmarks" / "accuracy" / f"{self._encoder.id}.npz"
        self._encode, self._known = self._encoder.encode, {}

    def __enter__(self):
        if self._file.exists():
            with np.load(self._file) as saved:
                self._known = dict(zip(saved["texts"].tolist(), saved["vectors"], strict=True))
        self._encoder.encode = self.encode
        return self

    def __exit__(self, *_):
        self._encoder.encode = self._encode
        self._file.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(self._file, texts=list(self._known), vectors=list(self._known.values()))

    def encode(self, texts, tokens=None):
        new = list(set(texts) - self._known.keys())
        self._known.update(zip(new, self._encode(new), strict=True))
        return np.array([self._known[text] for text in texts])


def rank(rows, answers):
    """Top-1 with no gate, and coverage at the best cut-off within MAX_ERROR, from each row's best scene and score."""
    in_scope = sum(row.scene is not None for row in rows)
    right = np.array([scene is not None and scene == row.scene for row, (scene, _) in zip(rows, answers, strict=True)])
    # Rows with one score pass a cut-off together.
    _, places = np.unique([-score for _, score in answers], return_inverse=True)
    routed, rightly = np.bincount(places).cumsum(), np.bincount(places, right).cumsum()
    return right.sum() / in_scope, rightly[routed - rightly <= MAX_ERROR * routed].max(initial=0) / in_scope


def best_guess(state):
    """A fixed gate has two scores, similarity and margin, so their sum ranks its answers."""
    if state.exact or not state.fuzzy.candidates:
        return (state.exact.scene, np.inf) if state.exact else (None, -np.inf)
    best, second, *_ = state.fuzzy.candidates
    fitted = state.fuzzy.confidence
    return best.scene, 2 * best.confidence - second.confidence if fitted is None else fitted


def measure(bundle, rows):
    """Through the whole router. A message that it splits is right only if every step goes to the row's scene."""
    router, requests = (
        EvaluationRouter(bundle, from_json(Catalog, bundle.parts[CATALOG])),
        [Request("", row.text) for row in rows],
    )
    states = router.examine(requests, router.gate)
    verdicts = [
        ({step.scene for step in decision.plan.steps} if decision.plan else {decision.scene}) == {row.scene}
        for row, decision in zip(rows, map(router.decision, states), strict=True)
        if decision.layer != "fallback"
    ]
    # Only the full head looks up the runner-up's nearest example.
    quick = [state.fuzzy.candidates[1].nearest is None for state in states if state.fuzzy.candidates]
    return Result(
        *rank(rows, [best_guess(state) for state in states]),
        error=1 - np.mean(verdicts) if verdicts else None,
        routed=sum(verdicts) / sum(row.scene is not None for row in rows),
        quick=sum(quick) / len(rows) if QUICK in bundle.parts else None,
    )


def measure_rival(catalog, rows, memory, embed):
    """Each figure is that of the aggregation that is best at it."""
    scenes = {scene.name: [clean(text) for text in scene.examples] for scene in catalog.scenes}
    examples, texts = [text for own in scenes.values() for text in own], [clean(row.text) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        vectors = Path(folder, "vectors.npy")
        np.save(vectors, np.concatenate([embed(examples), memory.encode(texts)]))
        job = {"scenes": scenes, "texts": texts, "embedded": examples + texts, "vectors": str(vectors)}
        command = [rival_python(), "-P", Path(__file__).with_name("accuracy_rival.py")]
        printed = subprocess.check_output(command, input=json.dumps(job), text=True)
    return Result(*np.max([rank(rows, answers) for answers in json.loads(printed.splitlines()[-1])], axis=0))


def fitted_results(label, bundle, rows):
    yield label, measure(bundle, rows)
    if QUICK in bundle.parts:
        parts = {name: part for name, part in bundle.parts.items() if name != QUICK}
        yield f"{label}, no quick tier", measure(Bundle.of(parts), rows)


def untuned_results(catalog, rows, settings):
    bundle = compile_catalog(catalog, settings)
    fixed = catalog.model_copy(update={"config": catalog.config.model_copy(update={"gate": FixedGate()})})
    embed = example_vectors(catalog, shared_encoder(bundle), settings).embed
    with Memory(bundle, settings) as memory:
        yield "semantic-router", measure_rival(catalog, rows, memory, embed)
        yield "Shunter, fixed gate", measure(compile_catalog(fixed, settings), rows)
        yield from fitted_results("Shunter", bundle, rows)


def tuned_results(catalog, rows, settings):
    """The tuned model is kept for later runs; delete its folder to tune again."""
    folder = settings.home / "benchmarks" / "accuracy" / catalog.folder.name
    folder.mkdir(parents=True, exist_ok=True)
    catalog = catalog.model_copy(update={"folder": folder})
    kept = tuned_folder(catalog) or tune(catalog, settings).folder
    bundle = compile_catalog(catalog, settings)
    with Memory(bundle, settings):
        yield from fitted_results("Shunter, tuned" if kept else "Shunter, tuning not kept", bundle, rows)


def described_results(data, source, rows, settings):
    described = json.loads((data / source / "descriptions.json").read_text(encoding="utf-8"))["scenes"]
    scenes = [Scene(name=name, description=description) for name, description in sorted(described.items())]
    catalog = Catalog(folder=Path(f"{source}-descriptions"), scenes=scenes)
    yield "Shunter", measure(compile_catalog(catalog, settings), rows)


def main():
    kinds = {"untuned": untuned_results, "tuned": tuned_results}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--only", choices=kinds, help="tuning takes minutes a set")
    arguments = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for name in arguments.sets:
        source, split = name.split("-")
        rows = read_split(arguments.data, source, "test")
        if split == "descriptions":
            results = described_results(arguments.data, source, rows, Settings())
        else:
            catalog = catalog_of(read_split(arguments.data, source, split), name, encoder=SETS[name])
            chosen = [arguments.only] if arguments.only else kinds
            results = (found for kind in chosen for found in kinds[kind](catalog, rows, Settings()))
        for label, result in results:
            shares = ("" if share is None else f"{100 * share:.1f}" for share in vars(result).values())
            print("|", " | ".join([name, label, *shares]), "|", flush=True)


if __name__ == "__main__":
    main()
