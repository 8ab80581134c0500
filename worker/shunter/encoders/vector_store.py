"""Texts and their vectors in Chroma, so that only new texts are embedded."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import numpy as np
from filelock import FileLock

from shunter.bundle.parts import digest
from shunter.catalog.model import Catalog
from shunter.encoders.protocol import Encoder, Vectors
from shunter.errors import ShunterError
from shunter.progress import progress
from shunter.settings import Settings

T = TypeVar("T")

FORMAT = 1
# Chroma takes at most 5,461 rows a call. Fewer keep the progress bar moving and save an interrupted run's work.
_ROWS_PER_CALL = 500


class VectorStore:
    """The Chroma database: the server at SHUNTER_CHROMA_URL, or else one embedded under SHUNTER_HOME."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def collection(self, kind: str, owner: str, encoder: Encoder) -> "Collection":
        """Return the collection for one encoder, one `kind` of text and one `owner`, such as a catalogue's folder."""
        return Collection(self, f"shunter{FORMAT}-{kind}-{digest(owner.encode())[:16]}-{encoder.id}", encoder)

    @contextmanager
    def open(self, name: str) -> Iterator[Any]:
        """Open a Chroma collection under a lock. Embedded Chroma misses other processes' writes if it stays open."""
        self._settings.home.mkdir(parents=True, exist_ok=True)
        with FileLock(self._settings.home / "chroma.lock"), self._client() as client:
            # Vectors have unit length, so the inner product is the cosine, and Chroma stores them unchanged.
            yield client.get_or_create_collection(
                name, configuration={"hnsw": {"space": "ip"}}, embedding_function=None
            )

    def _client(self) -> Any:
        import chromadb

        quiet = chromadb.Settings(anonymized_telemetry=False)
        if self._settings.chroma_url is None:
            return chromadb.PersistentClient(self._settings.home / "chroma", quiet)
        url = urlsplit(self._settings.chroma_url)
        secure = url.scheme == "https"
        try:
            return chromadb.HttpClient(url.hostname, url.port or (443 if secure else 8000), secure, settings=quiet)
        except ValueError as error:
            raise ShunterError(f"SHUNTER_CHROMA_URL: {error}") from None


class Collection:
    """A set of texts with their vectors from one encoder."""

    def __init__(self, store: VectorStore, name: str, encoder: Encoder) -> None:
        self._store, self._name, self._encoder = store, name, encoder

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return the vector of each text. Those that the store lacks are encoded and stored."""
        wanted = {_id(text): text for text in texts}
        known: dict[str, Any] = {}
        with self._store.open(self._name) as rows:
            for ids in _chunks(list(wanted)):
                found = rows.get(ids, include=["embeddings"])
                known.update(zip(found["ids"], found["embeddings"].astype(np.float32), strict=True))
            missing = sorted(wanted.keys() - known.keys(), key=lambda id_: (len(wanted[id_]), id_))
            for ids in progress(_chunks(missing), f"Embedding {len(missing):,} texts"):
                documents = [wanted[id_] for id_ in ids]
                vectors = self._encoder.encode(documents)
                rows.upsert(ids, vectors, documents=documents)
                known.update(zip(ids, vectors, strict=True))
        return np.array([known[_id(text)] for text in texts], np.float32).reshape(-1, self._encoder.dimension)

    def keep_only(self, texts: Iterable[str]) -> None:
        """Delete every stored text that is not among these."""
        kept = set(map(_id, texts))
        with self._store.open(self._name) as rows:
            for ids in _chunks([id_ for id_ in _column(rows, "ids") if id_ not in kept]):
                rows.delete(ids)

    def texts(self) -> list[str]:
        """Return every stored text."""
        with self._store.open(self._name) as rows:
            return _column(rows, "documents")

    def nearest(self, vectors: Vectors, k: int) -> list[list[tuple[str, float]]]:
        """Return, for each vector, the `k` closest texts and their similarity, closest first."""
        neighbours = []
        with self._store.open(self._name) as rows:
            for chunk in _chunks(list(vectors)):
                found = rows.query(chunk, n_results=k, include=["documents", "distances"])
                for texts, distances in zip(found["documents"], found["distances"], strict=True):
                    neighbours.append([(text, 1 - distance) for text, distance in zip(texts, distances, strict=True)])
        return neighbours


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
