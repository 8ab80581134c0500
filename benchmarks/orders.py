"""How often an order about code gets the wrong topology, on model-written orders over real repositories.

    python -m benchmarks.orders benchmarks/wordings/orders.jsonl [--baseline] [--misses]
    python -m benchmarks.orders --symbols flask==3.0.0      # lists symbols and their reach, to write orders about

Each line of the file is a JSON object:

    text      the order
    repo      a release: `flask==3.0.0` is a wheel on PyPI, and `rxjs@7.0.0` the src/ folder of a package on npm
    kind      one of the kinds below
    target    for `interface`, a symbol such as `parse` or `Cart.total`; for `sweep`, a folder of the release, or none
    language  such as "pt"; the default is "en"

| kind          | The order                                                      | Right topology       |
| interface     | changes a symbol's name, signature, result or place, or ends it | by its reach         |
| sweep         | changes every file of a folder, or of the repository           | by their number      |
| inside        | changes a symbol in a way that its users do not have to follow | FASTPATH or SUBAGENT |
| bug           | reports a definite fault                                       | FASTPATH or SUBAGENT |
| question      | asks about code that can be pointed at                         | SUBAGENT             |
| investigation | is open: a cause that is unknown, an audit, a choice of design | DEEPRESEARCH         |

One file needs FASTPATH or SUBAGENT, two or three SUBAGENT, and more MULTIAGENT. A symbol's reach is the number of
source files in which Pygments finds its name outside comments and strings, so it owes nothing to Shunter's index.
That also counts namesakes: write orders about symbols that are defined once. No LLM is set.
"""

import argparse
import json
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from pygments.lexers import get_lexer_for_filename
from pygments.token import Name

from benchmarks.topology_data import fetch_release
from benchmarks.versions import BASELINE, decisions_of, read_rows, share
from shunter.settings import Settings

SOURCE_SUFFIXES = (".py", ".js", ".jsx", ".ts", ".tsx")
SMALL = {"FASTPATH", "SUBAGENT"}
RIGHT = {"inside": SMALL, "bug": SMALL, "question": {"SUBAGENT"}, "investigation": {"DEEPRESEARCH"}}


def source_files(root: Path) -> list[Path]:
    return [path for path in sorted(root.rglob("*")) if path.suffix in SOURCE_SUFFIXES and path.is_file()]


@cache
def count_names(root: Path) -> tuple[Counter[str], Counter[str]]:
    """Return the number of files that use each name, and the number of its definitions, which only Python shows."""
    reach, definitions = Counter(), Counter()
    lexer_of = cache(get_lexer_for_filename)
    for path in source_files(root):
        tokens = lexer_of(f"file{path.suffix}").get_tokens(path.read_text(errors="replace"))
        names = [(kind, text) for kind, text in tokens if kind in Name]
        reach.update({part for _, text in names for part in text.lstrip("@").split(".")})
        definitions.update(text for kind, text in names if kind in (Name.Function, Name.Class))
    return reach, definitions


def right_topologies(order: dict[str, str], root: Path) -> set[str]:
    if order["kind"] in RIGHT:
        return RIGHT[order["kind"]]
    if order["kind"] == "sweep":
        files = len(source_files(root / (order.get("target") or "")))
    else:
        files = count_names(root)[0][order["target"].rpartition(".")[2]]
    if not files:
        raise SystemExit(f"{order['repo']} has no {order['target']!r}")
    if files > 3:
        return {"MULTIAGENT"}
    return SMALL if files == 1 else {"SUBAGENT"}


def report(orders: list[dict[str, str]], roots: dict[str, Path], commit: str | None, show_misses: bool) -> None:
    names = {release: f"repo{number}" for number, release in enumerate(roots)}
    with tempfile.TemporaryDirectory() as folder:
        repos = {names[release]: str(root.resolve()) for release, root in roots.items()}
        Path(folder, "catalog.yaml").write_text(json.dumps({"format": 1, "repos": repos}))
        decisions = decisions_of(Path(folder), [(order["text"], names[order["repo"]]) for order in orders], commit)
    groups: dict[str, list[bool]] = {}
    for order, decision in zip(orders, decisions, strict=True):
        right = right_topologies(order, roots[order["repo"]])
        is_wrong = decision["topology"] not in right
        language = "English" if order.get("language", "en") == "en" else "other languages"
        for group in ("all", order["kind"], language):
            groups.setdefault(group, []).append(is_wrong)
        if is_wrong and show_misses:
            print(f"{decision['topology']} for {' or '.join(sorted(right))}: {order['text']!r}")
    print(f"Misrouted by {commit or 'this checkout'}:")
    for group, wrong in sorted(groups.items()):
        print(f"  {group}: {share(wrong)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("orders", type=Path, nargs="?")
    parser.add_argument("--symbols", metavar="RELEASE", help="list the names in a release, with their reach")
    parser.add_argument("--baseline", action="store_true", help=f"also measure commit {BASELINE}")
    parser.add_argument("--misses", action="store_true", help="print each misrouted order")
    parser.add_argument("--cache", type=Path, default=Settings().home / "releases", help="where releases are kept")
    options = parser.parse_args()

    if options.symbols:
        root = fetch_release(options.symbols, options.cache)
        reach, definitions = count_names(root)
        print(f"Unpacked in {root}")
        for name, files in reach.most_common():
            if definitions[name] == 1 or not definitions:
                print(files, name)
        return
    orders = read_rows(options.orders)
    roots = {order["repo"]: fetch_release(order["repo"], options.cache) for order in orders}
    for commit in [None, BASELINE] if options.baseline else [None]:
        report(orders, roots, commit, options.misses)


if __name__ == "__main__":
    main()
