import copy

import numpy as np
import pytest

from shunter.catalog.model import Catalog
from shunter.encoders.identity import weights_of
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import VectorStore
from shunter.settings import Settings

TEXTS = ["a cat", "a tax return", "where is my parcel"]


@pytest.fixture
def encoder():
    return prepare_encoder(Catalog(), Settings())


@pytest.fixture
def store(tmp_path):
    return VectorStore(Settings(home=tmp_path))


def repooled(encoder):
    """Return an encoder with the same weights and other settings, and so other vectors."""
    other = copy.copy(encoder)
    other.id = f"{weights_of(encoder.id)}-repooled-2"
    other.encode = lambda texts: -encoder.encode(texts)
    return other


def fill_as_the_first_release(store, encoder):
    store.collection("prototypes", "desk", encoder).embed(TEXTS)
    with store.open() as client:
        [labelled] = client.list_collections()
        rows = labelled.get(include=["documents", "embeddings"])
        client.delete_collection(labelled.name)
        bare = client.create_collection(labelled.name, configuration={"hnsw": {"space": "ip"}}, embedding_function=None)
        bare.add(rows["ids"], rows["embeddings"], documents=rows["documents"])


def test_vectors_of_other_settings_are_never_served(store, encoder):
    vectors = store.collection("prototypes", "desk", encoder).embed(TEXTS)
    changed = store.collection("prototypes", "desk", repooled(encoder))
    assert np.array_equal(changed.embed(TEXTS), -vectors)
    assert changed.original_encoder() == encoder.id


def test_vectors_of_the_first_release_are_kept_if_the_encoder_still_gives_them(store, encoder):
    fill_as_the_first_release(store, repooled(encoder))
    collection = store.collection("prototypes", "desk", repooled(encoder))
    assert (sorted(collection.texts()), collection.original_encoder()) == (TEXTS, repooled(encoder).id)


def test_vectors_of_the_first_release_are_dropped_if_it_does_not(store, encoder):
    fill_as_the_first_release(store, encoder)
    collection = store.collection("prototypes", "desk", repooled(encoder))
    assert (collection.texts(), collection.original_encoder()) == ([], "")


@pytest.mark.parametrize("pattern", ["chroma.sqlite3", "*/*.bin"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_truncated_database_heals(store, encoder, tmp_path, pattern, kept):
    collection = store.collection("prototypes", "desk", encoder)
    vectors = collection.embed(TEXTS)
    for path in (tmp_path / "chroma").glob(pattern):
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert np.array_equal(collection.embed(TEXTS), vectors)
    assert collection.nearest(vectors[:1], 1)[0][0][0] == TEXTS[0]
