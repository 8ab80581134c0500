"""The cost of an index as a repository grows, and of a code decision beside a chat decision.

A repository is made of copies of four of the releases that benchmarks.topology uses, so its files are real code.
"""

import argparse
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.data import catalog_of, read_split
from benchmarks.topology import table
from benchmarks.topology_data import KINDS, RELEASES, fetch_release, read_changes
from shunter.catalog.model import Catalog, SelectorConfig
from shunter.compile.build import compile_catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.kinds.compiled import code_classifier
from shunter.router import Router
from shunter.settings import Settings
from shunter.topology.chooser import measure_retrieval
from shunter.topology.code_index import CodeIndex
from shunter.topology.indexing.parse import grammar_of
from shunter.topology.indexing.sources import WorkingTree
from shunter.topology.indexing.structure import refresh_structure
from shunter.topology.search import Retrieval, Search
from shunter.topology.weights import default_weights

PROJECTS = KINDS["changes"]


def make_repository(root: Path, size: int, cache: Path) -> list[Path]:
    """Fewer files than the releases hold are taken evenly from all of them."""
    found = [file for project in PROJECTS for file in sorted(fetch_release(RELEASES[project], cache).rglob("*"))]
    sources = [file for file in found if grammar_of(file.name)]
    sample = sources[:: max(len(sources) // size, 1)]
    copies = ((file, root / f"copy{n}" / file.relative_to(cache)) for n in count() for file in sample)
    files = []
    for source, target in islice(copies, size):
        target.parent.mkdir(parents=True, exist_ok=True)
        files.append(shutil.copyfile(source, target))
    return files


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """Of processor time, which other programs on the machine disturb least. All the work timed is on one thread."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def median_ms(work: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> float:
    return 1000 * statistics.median(seconds(work, *arguments) for arguments in calls)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_size(size: int, cache: Path, texts: list[str]) -> list[str]:
    """Runs in a process of its own, so that the peak of memory is its own."""
    with tempfile.TemporaryDirectory() as name:
        root, home = Path(name, "repo"), Path(name, "home")
        files = make_repository(root, size, cache)
        idle = peak_megabytes()
        first = seconds(refresh_structure, WorkingTree(root), home)
        memory = peak_megabytes() - idle
        unchanged = seconds(refresh_structure, WorkingTree(root), home)
        files[0].write_text(files[0].read_text() + "\n\n")
        one_file = seconds(refresh_structure, WorkingTree(root), home)
        packed = refresh_structure(WorkingTree(root), home).packed
    catalog = Catalog()
    encoder = prepare_encoder(catalog, Settings())
    purposes = code_classifier(catalog.config, encoder, Settings())
    search = Search(CodeIndex.unpack(packed), SelectorConfig(), purposes)

    def retrieve(text: str) -> Retrieval:
        return search.rank(search.match(text), default_weights().ranking)

    vectors = [1000 * seconds(measure_retrieval, search.index, retrieve(text)) for text in texts]
    return [
        *(f"{size:,}", f"{first:.2f} s", f"{1000 * first / size:.1f} ms", f"{memory:.0f} MB"),
        *(f"{len(packed) / 1e6:.1f} MB", f"{unchanged:.2f} s", f"{one_file:.2f} s"),
        f"{median_ms(retrieve, zip(texts)):.2f} ms",
        f"{statistics.median(vectors):.2f} / {statistics.quantiles(vectors, n=100)[-1]:.2f} ms",
    ]


def report_latency(data: Path, cache: Path) -> None:
    """One router, one request at a time, each text seen once. A code decision includes its verified plan."""
    repos = {project: str(fetch_release(RELEASES[project], cache).resolve()) for project in PROJECTS}
    catalog = catalog_of(read_split(data, "sofmattress", "train"), "latency", repos=repos)
    router = Router(compile_catalog(catalog, Settings()))
    router.warm_up()
    chats = dict.fromkeys((row.text,) for row in read_split(data, "sofmattress", "test"))
    changes = dict.fromkeys((change.text, repo) for repo in PROJECTS for change in read_changes(data, repo))
    chat = median_ms(lambda text: router.route_many([text]), chats)
    code = median_ms(lambda text, repo: router.route_many([text], repo), changes)
    table(["Chat decision", "Code decision", "Ratio"], [[f"{chat:.2f} ms", f"{code:.2f} ms", f"{code / chat:.1f}"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, default=Settings().home / "releases", help="where releases are kept")
    parser.add_argument("--sizes", type=int, nargs="*", default=[200, 2000, 20000])
    options = parser.parse_args()

    texts = [change.text for project in PROJECTS for change in read_changes(options.data, project)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [pool.submit(measure_size, size, options.cache, texts).result() for size in options.sizes]
    costs = ["Files", "First index", "Per file", "Added memory", "In the bundle", "No change", "One file changed"]
    table([*costs, "Retrieval", "Vector, median / p99"], rows)
    report_latency(options.data, options.cache)


if __name__ == "__main__":
    main()
