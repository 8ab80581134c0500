"""Index a catalogue's repositories as parts of a bundle, so that workers need no checkout and no parser."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shunter.bundle.parts import Parts, pack_arrays
from shunter.catalog.model import Catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.protocol import Encoder
from shunter.encoders.vector_store import VectorStore
from shunter.errors import CatalogError
from shunter.messages import to_json
from shunter.settings import Settings
from shunter.topology.chooser import COMMIT, INDEX, VECTORS, WEIGHTS
from shunter.topology.code_index import CodeIndex
from shunter.topology.indexing.sources import Source, WorkingTree
from shunter.topology.indexing.structure import refresh_structure, symbol_texts
from shunter.topology.training.fit_selector import saved_weights
from shunter.topology.weights import default_weights


@dataclass(frozen=True, slots=True)
class Refreshed:
    """The size of a repository's index, and how many files were parsed to update it."""

    files: int
    parsed: int
    symbols: int
    edges: int


def index_parts(catalog: Catalog, encoder: Encoder, settings: Settings) -> dict[str, bytes]:
    """Return the up-to-date bundle parts of all the catalogue's repositories."""
    repos = catalog.config.repos
    return {name: part for repo in repos for name, part in repo_parts(catalog, repo, encoder, settings).items()}


def repo_parts(catalog: Catalog, repo: str, encoder: Encoder, settings: Settings) -> Parts:
    """Return the bundle parts of one repository: its index as it is checked out, and its weights."""
    weights = to_json(saved_weights(catalog.folder).get(repo) or default_weights())
    parts = code_parts(catalog, repo, WorkingTree(checkout(catalog, repo)), encoder, settings)
    return {**parts, WEIGHTS.format(repo): weights}


def code_parts(catalog: Catalog, repo: str, source: Source, encoder: Encoder, settings: Settings) -> Parts:
    """Return the parts that describe a repository's code: its index, its commit and its embeddings."""
    parts = {INDEX.format(repo): refresh_structure(source, settings.home).packed}
    if commit := source.commit:
        parts[COMMIT.format(repo)] = commit.encode()
    if "embeddings" in catalog.config.selector.search:
        parts[VECTORS.format(repo)] = _embed_symbols(source, encoder, settings)
    return parts


def refresh_repo(catalog: Catalog, repo: str, settings: Settings) -> Refreshed:
    """Update the caches that `repo_parts` reads. Without embeddings this needs no encoder."""
    source = WorkingTree(checkout(catalog, repo))
    structure = refresh_structure(source, settings.home)
    if "embeddings" in catalog.config.selector.search:
        _embed_symbols(source, prepare_encoder(catalog, settings), settings)
    index = CodeIndex.unpack(structure.packed)
    return Refreshed(len(index.paths), structure.parsed, len(index.names), sum(map(len, index.imports)))


def checkout(catalog: Catalog, repo: str) -> Path:
    """Return the folder of a repository. Raises CatalogError if it is unknown or missing."""
    repos = catalog.config.repos
    if repo not in repos:
        raise CatalogError(
            f"catalog.yaml has no repository {repo!r} under `repos`; it has: {', '.join(repos) or 'none'}"
        )
    root = (catalog.folder / Path(repos[repo]).expanduser()).resolve()
    if not root.is_dir():
        raise CatalogError(
            f"the repository {repo!r} is not at {root}; check it out there, or correct `repos` in catalog.yaml, "
            "where a path is relative to the catalogue's folder"
        )
    return root


def _embed_symbols(source: Source, encoder: Encoder, settings: Settings) -> bytes:
    collection = VectorStore(settings).collection("symbols", source.cache_key, encoder)
    texts = symbol_texts(source, settings.home)
    vectors = collection.embed(texts)
    collection.keep_only(texts)
    return pack_arrays(vectors=np.rint(127 * vectors).astype(np.int8), encoder=encoder.id)
