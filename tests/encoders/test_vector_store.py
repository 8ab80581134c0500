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


def test_vectors_of_an_unrecorded_encoder_are_made_again(store, encoder):
    fill_as_the_first_release(store, encoder)
    assert np.allclose(store.collection("prototypes", "desk", repooled(encoder)).embed(TEXTS), -encoder.encode(TEXTS))


def test_an_error_of_the_encoder_is_raised_and_deletes_nothing(store, encoder):
    store.collection("prototypes", "desk", encoder).embed(TEXTS)
    broken = copy.copy(encoder)
    broken.encode = lambda texts: 1 / 0
    with pytest.raises(ZeroDivisionError):
        store.collection("prototypes", "desk", broken).embed(["a new text"])
    assert sorted(store.collection("prototypes", "desk", encoder).texts()) == TEXTS


@pytest.mark.parametrize("pattern", ["chroma.sqlite3", "*/*.bin"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_truncated_database_heals(store, encoder, tmp_path, pattern, kept):
    collection = store.collection("prototypes", "desk", encoder)
    vectors = collection.embed(TEXTS)
    for path in (tmp_path / "chroma").glob(pattern):
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert np.array_equal(collection.embed(TEXTS), vectors)
    assert collection.nearest(vectors[:1], 1)[0][0][0] == TEXTS[0]
