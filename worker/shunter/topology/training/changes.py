"""Changes of known size, from git history, from outcomes or from a file, and the examples made of them."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shunter.catalog.model import SelectorConfig
from shunter.catalog.rows import read_records
from shunter.errors import CatalogError
from shunter.messages import Outcome, TopologyName
from shunter.text import counted, is_blank, printable
from shunter.topology.indexing.git import Commit
from shunter.topology.indexing.parse import grammar_of
from shunter.topology.paths import is_test_or_doc
from shunter.topology.query import request_text
from shunter.topology.search import Matches, Search
from shunter.topology.weights import SIZES, size_of

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Change:
    """A change that was made: its request, the source files that it touched, and the topology that it needed."""

    text: str
    files: tuple[str, ...]
    size: TopologyName


@dataclass(frozen=True, slots=True)
class Example:
    """A change, and what a search of its repository matches for it."""

    change: Change
    search: Search
    matches: Matches


def examples_of(search: Search, changes: Iterable[Change]) -> list[Example]:
    return [Example(change, search, search.match(change.text)) for change in changes]


def with_history(examples: Sequence[Example]) -> list[Example]:
    """Add to each example, oldest first, how often each file had changed before it."""
    changed: Counter[str] = Counter()
    known = []
    for example in examples:
        known.append(Example(example.change, example.search, example.search.with_history(example.matches, changed)))
        changed.update(example.change.files)
    return known


def from_history(commits: Iterable[Commit], search: Search) -> list[Change]:
    """Return the commits that touch source files. Tests and documents do not count towards a change's size."""
    indexed = set(search.index.paths)
    changes = []
    for commit in commits:
        source = [path for path in commit.lines if (path in indexed or grammar_of(path)) and not is_test_or_doc(path)]
        if source:
            size = size_of(len(source), sum(commit.lines[path] for path in source), search.config)
            changes.append(Change(commit.message, tuple(source), size))
    return changes


def from_outcomes(outcomes: Iterable[Outcome], config: SelectorConfig) -> list[Change]:
    """Return the outcomes as changes, but for those of one source file whose lines were not reported."""
    changes = (_sized(outcome.text, _paths(list(outcome.files)), outcome.lines, config) for outcome in outcomes)
    return [change for change in changes if change]


def from_file(path: Path, config: SelectorConfig, text_column: str = "text") -> list[Change]:
    """Return the changes in a row file with the columns `text`, `files`, and `lines` or `topology`.

    Raises CatalogError, naming the row, if one has a bad value.
    """
    records = read_records(path, (text_column,))
    if not any("files" in record.values for record in records):
        raise CatalogError(
            f"{path} has no column `files`; with --repo, each row needs the files that its change touched"
        )
    changes = []
    for record in records:
        try:
            change = _from_row(record.values, text_column, config)
        except ValueError as error:
            raise CatalogError(f"{record.where}: {error}") from None
        changes += [change] if change else []
    if skipped := len(records) - len(changes):
        log.warning(printable(f"{path}: skipped {counted(skipped, 'row')} without a text or without files"))
    return changes


def _from_row(row: Mapping[str, Any], text_column: str, config: SelectorConfig) -> Change | None:
    text, files = request_text(row.get(text_column) or "", row.get("subject")), _paths(row.get("files") or [])
    lines, topology = (str(value).strip() if value is not None else "" for value in map(row.get, ("lines", "topology")))
    if is_blank(text) or not files:
        return None
    if lines and not re.fullmatch(r"[0-9]{1,9}(?:\.0)?", lines):
        raise ValueError(f"`lines` must be a whole number, not {printable(lines, 30)!r}")
    size = next((size for size in SIZES if size == topology.upper()), None)
    if topology and not size:
        raise ValueError(f"`topology` is {printable(topology, 30)!r}; a change's size is one of {', '.join(SIZES)}")
    if (
        change := Change(text, files, size)
        if size
        else _sized(text, files, int(float(lines)) if lines else None, config)
    ):
        return change
    raise ValueError("a change to one file needs `lines` or `topology` to tell its size")


def _paths(cell: Any) -> tuple[str, ...]:
    """Return the paths in a list, or in a cell that has a JSON list or separates them with `,`, `;` or line breaks."""
    if isinstance(cell, str):
        is_list = re.match(r"""\s*\[\s*["'\]]""", cell)
        cell = re.findall(r"""["']([^"']+)["']""", cell) if is_list else re.split(r"[,;\n]", cell)
    if not isinstance(cell, list) or not all(isinstance(path, str) for path in cell):
        raise ValueError('`files` must be a list of paths, such as ["shop/cart.py"]')
    paths = (path.strip().replace("\\", "/").removeprefix("./") for path in cell)
    return tuple(dict.fromkeys(filter(None, paths)))


def _sized(text: str, files: Sequence[str], lines: int | None, config: SelectorConfig) -> Change | None:
    source = tuple(path for path in files if not is_test_or_doc(path)) or tuple(files)
    if not source or (len(source) == 1 and lines is None):
        return None
    return Change(text, source, size_of(len(source), lines or 0, config))
