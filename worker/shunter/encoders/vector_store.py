"""Texts and their vectors in Chroma, so that only new texts are embedded."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
from filelock import FileLock

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog
from shunter.encoders.identity import weights_of
from shunter.encoders.index_padding import blank_padding
from shunter.encoders.protocol import Encoder, Vectors
from shunter.errors import ShunterError
from shunter.progress import progress
from shunter.settings import Settings
from shunter.text import printable

log = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 1
# Chroma takes at most 5,461 rows a call. Fewer keep the progress bar moving.
_ROWS_PER_CALL = 500
# Vectors have unit length, so the inner product is the cosine, and Chroma stores them unchanged.
_OPTIONS = {"configuration": {"hnsw": {"space": "ip"}}, "embedding_function": None}
_KINDS_WITH_REQUESTS = (f"shunter{FORMAT}-prototypes-", f"shunter{FORMAT}-traffic-")


class _Damaged(ShunterError):
    """The embedded database could not be used, and has been deleted."""


class VectorStore:
    """The Chroma database: the server at SHUNTER_CHROMA_URL, or else one embedded under SHUNTER_HOME."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder, self._lock = settings.home / "chroma", FileLock(settings.home / "chroma.lock")

    def collection(self, kind: str, owner: str, encoder: Encoder) -> "Collection":
        """Return the collection for one encoder, one `kind` of text and one `owner`, such as a catalogue's folder."""
        name = f"shunter{FORMAT}-{kind}-{digest(owner.encode())[:16]}-{weights_of(encoder.id)}"
        return Collection(self, name, encoder)

    def forget(self, matches: Callable[[str], bool], delete: bool = True) -> int:
        """Return the number of examples and requests that match, and with `delete` remove them."""
        if not (self._settings.chroma_url or self._folder.exists()):
            return 0

        def sweep() -> int:
            found = 0
            with self.open() as client:
                for rows in client.list_collections():
                    if rows.name.startswith(_KINDS_WITH_REQUESTS):
                        ids = [_id(text) for text in _column(rows, "documents") if matches(text)]
                        found += len(ids)
                        for chunk in _chunks(ids) if delete else ():
                            rows.delete(chunk)
            return found

        return _healing(sweep)

    def compact(self) -> None:
        """Replace the embedded database with a copy. Deleted texts stay in its log, its indexes and its free pages."""
        if self._settings.chroma_url or not self._folder.exists():
            return
        with self._lock, TemporaryDirectory(prefix=".chroma-", dir=self._settings.home) as scratch:
            copy = VectorStore(self._settings.model_copy(update={"home": Path(scratch)}))
            # A database that cannot be read is deleted, which serves as well.
            with suppress(_Damaged):
                with self.open() as old, copy._client() as new:
                    for rows in old.list_collections():
                        _copy_rows(rows, new.create_collection(rows.name, metadata=rows.metadata, **_OPTIONS))
                blank_padding(copy._folder)
                self._folder.rename(Path(scratch, "old"))
                copy._folder.rename(self._folder)

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Open a client under a lock. Embedded Chroma misses other processes' writes if it stays open."""
        self._settings.home.mkdir(parents=True, exist_ok=True)
        with self._lock:
            opened = time.time()
            try:
                with self._client() as client:
                    yield client
            except (ShunterError, KeyboardInterrupt, SystemExit, MemoryError):
                raise
            # A damaged file gives errors of many types, and Rust's panic is no Exception.
            except BaseException as error:
                raise self._discard(error) from error
            finally:
                blank_padding(self._folder, opened)

    def _discard(self, error: BaseException) -> ShunterError:
        """Delete the embedded database, which is only a cache, and return the error to raise."""
        from chromadb.api.shared_system_client import SharedSystemClient

        cause = printable(str(error), 200)
        if self._settings.chroma_url:
            return ShunterError(f"the Chroma server at SHUNTER_CHROMA_URL failed: {cause}")
        SharedSystemClient.clear_system_cache()
        shutil.rmtree(self._folder)
        return _Damaged(f"the cache in {self._folder} could not be used ({cause}), so it was deleted")

    def _client(self) -> Any:
        import chromadb

        quiet = chromadb.Settings(anonymized_telemetry=False)
        if self._settings.chroma_url is None:
            return chromadb.PersistentClient(self._folder, quiet)
        url = urlsplit(self._settings.chroma_url)
        secure = url.scheme == "https"
        return chromadb.HttpClient(url.hostname, url.port or (443 if secure else 8000), secure, settings=quiet)


class Collection:
    """A set of texts with their vectors from one encoder."""

    def __init__(self, store: VectorStore, name: str, encoder: Encoder) -> None:
        self._store, self._name, self._encoder = store, name, encoder

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return the vector of each text. Those that the store lacks are encoded and stored."""
        wanted = {_id(text): text for text in texts}
        known = _healing(lambda: self._vectors(wanted))
        return np.array([known[_id(text)] for text in texts], np.float32).reshape(-1, self._encoder.dimension)

    def keep_only(self, texts: Iterable[str]) -> None:
        """Delete every stored text that is not among these."""
        kept = set(map(_id, texts))
        with self._open() as rows:
            for ids in _chunks([id_ for id_ in _column(rows, "ids") if id_ not in kept]):
                rows.delete(ids)

    def texts(self) -> list[str]:
        """Return every stored text."""
        with self._open() as rows:
            return _column(rows, "documents")

    def nearest(self, vectors: Vectors, k: int) -> list[list[tuple[str, float]]]:
        """Return, for each vector, the `k` closest texts and their similarity, closest first."""
        neighbours = []
        with self._open() as rows:
            for chunk in _chunks(list(vectors)):
                found = rows.query(chunk, n_results=k, include=["documents", "distances"])
                for texts, distances in zip(found["documents"], found["distances"], strict=True):
                    neighbours.append([(text, 1 - distance) for text, distance in zip(texts, distances, strict=True)])
        return neighbours

    def _vectors(self, wanted: dict[str, str]) -> dict[str, Any]:
        known: dict[str, Any] = {}
        with self._open() as rows:
            for ids in _chunks(list(wanted)):
                found = rows.get(ids, include=["embeddings"])
                known.update(zip(found["ids"], found["embeddings"].astype(np.float32), strict=True))
        missing = sorted(wanted.keys() - known.keys(), key=lambda id_: (len(wanted[id_]), id_))
        return known | self._encode_and_store({id_: wanted[id_] for id_ in missing})

    def _encode_and_store(self, texts: dict[str, str]) -> dict[str, Any]:
        """Encode while the database is closed, since any error while it is open is taken for damage."""
        encoded: dict[str, Any] = {}
        try:
            for ids in progress(_chunks(list(texts)), f"Embedding {len(texts):,} texts"):
                encoded.update(zip(ids, self._encoder.encode([texts[id_] for id_ in ids]), strict=True))
        finally:  # An interrupted run keeps its work.
            if encoded:
                with self._open() as rows:
                    for ids in _chunks(list(encoded)):
                        rows.upsert(ids, [encoded[id_] for id_ in ids], documents=[texts[id_] for id_ in ids])
        return encoded

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Open the Chroma collection, and empty it unless its vectors are known to come from this encoder."""
        options = {"metadata": {"encoder": self._encoder.id}, **_OPTIONS}
        with self._store.open() as client:
            rows = client.get_or_create_collection(self._name, **options)
            if (rows.metadata or {}).get("encoder") != self._encoder.id:
                client.delete_collection(self._name)
                rows = client.create_collection(self._name, **options)
            yield rows


def _healing(use: Callable[[], T]) -> T:
    """Run `use`, and once more if it found the embedded database damaged."""
    try:
        return use()
    except _Damaged as damage:
        log.warning(str(damage))
        return use()


def _copy_rows(source: Any, target: Any) -> None:
    for at in range(0, source.count(), _ROWS_PER_CALL):
        page = source.get(limit=_ROWS_PER_CALL, offset=at, include=["documents", "embeddings"])
        target.add(page["ids"], page["embeddings"], documents=page["documents"])


def _id(text: str) -> str:
    return digest(text.encode())[:32]


def _chunks(items: list[T]) -> list[list[T]]:
    return [items[start : start + _ROWS_PER_CALL] for start in range(0, len(items), _ROWS_PER_CALL)]


def _column(rows: Any, name: str) -> list[str]:
    page = 10 * _ROWS_PER_CALL
    include = [] if name == "ids" else [name]
    return [
        cell for at in range(0, rows.count(), page) for cell in rows.get(limit=page, offset=at, include=include)[name]
    ]


def example_vectors(catalog: Catalog, encoder: Encoder, settings: Settings) -> Collection:
    """Return the collection that holds the vectors of a catalogue's examples."""
    return VectorStore(settings).collection("prototypes", str(catalog.folder.resolve()), encoder)
