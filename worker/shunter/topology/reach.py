"""Follow the code graph from what a request mentions to the other files that it affects."""

from dataclasses import replace

import numpy as np

from shunter.topology.code_index import CodeIndex
from shunter.topology.inverted_index import Scores
from shunter.topology.mentions import Mention
from shunter.topology.paths import is_package_file
from shunter.topology.query import Query
from shunter.topology.ranking import best
from shunter.topology.search_keys import import_key, spelling_key

# Expansion starts from this many of the best files.
SEEDS = 3


def users(index: CodeIndex, mention: Mention) -> set[int]:
    """Return the files that define or use the thing mentioned."""
    if not mention.symbols and mention.kind != "file":
        return set(mention.files)
    importers = {importer for file in mention.files for importer in index.importers[file]}
    if not mention.symbols:
        return importers.union(mention.files)
    name = index.names[mention.symbols[0]]
    spelt = set(index.files_with(spelling_key(name)))
    # A plain word such as `parse` is also in many unrelated files. Only a method can be called without an import.
    plain = name.isalpha() and name[1:].islower() and index.symbol_parent[mention.symbols[0]] < 0
    importers = _importers_through_reexports(index, importers).union(index.files_with(import_key(name)))
    return (spelt & importers if plain else spelt).union(mention.files)


def _importers_through_reexports(index: CodeIndex, importers: set[int]) -> set[int]:
    """Add the importers of files that may pass a name on: package files, and files that define nothing themselves."""
    found, pending = set(importers), list(importers)
    while pending:
        file = pending.pop()
        if is_package_file(index.paths[file]) or index.symbol_starts[file] == index.symbol_starts[file + 1]:
            pending += set(index.importers[file]) - found
            found.update(index.importers[file])
    return found


def reached(index: CodeIndex, query: Query, target: Mention) -> set[int]:
    """Return the files that a dependency query about `target` concerns."""
    if query.purpose == "dependencies":
        return {imported for file in target.files for imported in index.imports[file]}.union(target.files)
    within = {file for place in query.places if place != target for file in place.files}
    # "Rename total in cart.py" means the `total` that cart.py defines or, if it defines none, a local one.
    own = tuple(symbol for symbol in target.symbols if index.symbol_file[symbol] in within)
    if own:
        return users(index, replace(target, files=tuple(within.intersection(target.files)), symbols=own))
    found = users(index, target)
    if query.purpose == "rename" and within and not within.issuperset(target.files):
        return within & found or within
    return found


def neighbours(index: CodeIndex, scores: Scores) -> Scores:
    """Score the files one edge away from the best files (after RepoGraph). A hub gives each one less."""
    shares = np.zeros(len(scores))
    for rank, seed in enumerate(best(scores, SEEDS), 1):
        for linked in (index.imports[seed], index.importers[seed]):
            shares[linked] += 1 / (rank * max(len(linked), 1) ** 0.5)
    return shares
