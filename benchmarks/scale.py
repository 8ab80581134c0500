"""How compiling and serving grow with the catalogue, up to 1,000 scenes with 100,000 generated examples.

The examples are short and easy, so this says nothing of accuracy. Times are processor time on one thread, and memory is
the process's peak. Compiling includes embedding every example.
"""

import argparse
import itertools
import os
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.data import catalog_of
from shunter.bundle.cache import BundleCache
from shunter.catalog.model import Catalog, Row
from shunter.router import Router
from shunter.settings import Settings

EXAMPLES, REQUESTS = 100, 1000
# Model-written. A scene is a verb and a thing, and its texts differ in how they start and end.
VERBS = """book cancel renew insure repair paint sell rent clean move weigh inspect return wrap label measure donate
store photograph replace lock test recycle borrow find""".split()  # noqa: SIM905
THINGS = """car boat piano sofa laptop bicycle ladder tent camera fridge guitar drone table printer oven mirror carpet
phone watch truck lamp desk bed drill kettle violin trailer canoe saddle clock helmet radio stove vase tractor crane
scooter freezer wardrobe telescope""".split()  # noqa: SIM905
STARTS = ["", "please", "kindly", "now", "just", "help", "go", "quickly", "also", "first", "finally", "do"]
ENDS = ["", "today", "tomorrow", "soon", "again", "tonight", "thanks", "later", "here", "cheaply", "monday", "friday"]


def generate(scenes):
    """Examples, and requests that are not among them."""
    chance, examples, requests = random.Random(0), [], []
    for verb, thing in chance.sample(list(itertools.product(VERBS, THINGS)), scenes):
        forms = chance.sample(list(itertools.product(STARTS, ENDS)), len(STARTS) * len(ENDS))
        rows = [Row(text=f"{start} {verb} {thing} {end}".strip(), scene=f"{verb}_{thing}") for start, end in forms]
        examples += rows[:EXAMPLES]
        requests += rows[EXAMPLES:]
    return examples, chance.sample(requests, min(REQUESTS, len(requests)))


def compile_cold(scenes, home):
    from shunter.compile.build import compile_catalog

    catalog, started = catalog_of(generate(scenes)[0], f"scale-{scenes}"), time.process_time()
    bundle = compile_catalog(catalog, Settings(home=home))
    seconds = time.process_time() - started
    BundleCache(home / "bundles").put(bundle, "scale")
    return seconds, _peak_megabytes()


def serve(requests, home):
    router, started = Router(BundleCache(home / "bundles").get("scale")), time.process_time()
    decisions = router.route_many([row.text for row in requests])
    micros = (time.process_time() - started) / len(requests) * 1e6
    right = sum(decision.scene == row.scene for decision, row in zip(decisions, requests, strict=True))
    return micros, _peak_megabytes(), 100 * right / len(requests)


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def _prepare_encoder():
    from shunter.encoders.prepare import prepare_encoder

    prepare_encoder(Catalog(), Settings())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, nargs="+", default=[30, 100, 1000])
    sizes = parser.parse_args().scenes
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    heads = ["examples", "compile s", "compile MB", "request µs", "serve MB", "routed right %"]
    print(*(f"{head:>16}" for head in heads))
    first = None
    # A process for each job, so that each peak of memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(_prepare_encoder).result()
        for scenes in sizes:
            with tempfile.TemporaryDirectory() as folder:
                home = Path(folder)
                (home / "encoders").symlink_to(Settings().home / "encoders")
                figures = [scenes * EXAMPLES, *pool.submit(compile_cold, scenes, home).result()]
                figures += pool.submit(serve, generate(scenes)[1], home).result()
            first = first or figures
            cells = (f"{figure:,.0f} ({figure / base:.1f}×)" for figure, base in zip(figures, first, strict=True))
            print(*(f"{cell:>16}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
