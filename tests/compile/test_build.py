import shutil
import sys
from pathlib import Path

import pytest

from shunter.catalog.loader import load_catalog
from shunter.catalog.model import Row
from shunter.catalog.writer import add_rows
from shunter.compile.build import compile_catalog
from shunter.encoders.prepare import prepare_encoder
from shunter.encoders.vector_store import VectorStore, example_vectors
from shunter.errors import ShunterError
from shunter.serving.private_redis import free_port
from tests.workers import Worker, eventually


@pytest.fixture
def encoder(logistics, settings):
    return prepare_encoder(logistics, settings)


def test_only_new_texts_are_embedded(encoder, settings, monkeypatch):
    collection = VectorStore(settings).collection("prototypes", "only-new", encoder)
    before = collection.embed(["one", "two"])
    embedded, encode = [], encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts: embedded.extend(texts) or encode(texts))
    after = collection.embed(["three", "two", "one"])
    assert embedded == ["three"]
    assert (after[[2, 1]] == before).all()


def test_the_store_finds_neighbours_and_forgets_what_is_gone(encoder, settings):
    collection = VectorStore(settings).collection("prototypes", "neighbours", encoder)
    collection.embed(["a cat", "a kitten", "a tax return"])
    collection.keep_only(["a kitten", "a tax return"])
    [[(text, similarity), _]] = collection.nearest(encoder.encode(["a cat"]), 5)
    assert text == "a kitten"
    assert similarity == pytest.approx(float(encoder.encode(["a cat"])[0] @ encoder.encode(["a kitten"])[0]), abs=1e-4)


def test_a_copy_of_the_folder_gives_the_same_bundle_elsewhere_and_an_edit_another(
    bundle, logistics, encoder, settings, tmp_path
):
    (tmp_path / "encoders").symlink_to(settings.home / "encoders")
    elsewhere = settings.model_copy(update={"home": tmp_path})
    folder = shutil.copytree(logistics.folder, tmp_path / "copy")
    assert compile_catalog(load_catalog(folder), elsewhere).version == bundle.version
    add_rows(folder, [Row(text="book the barge fees", scene="finance")])
    edited = load_catalog(folder)
    assert compile_catalog(edited, elsewhere).version != bundle.version
    assert "book the barge fees" in example_vectors(edited, encoder, elsewhere).texts()


def test_a_chroma_server_stands_in_for_the_embedded_store(encoder, settings, tmp_path):
    port = free_port()
    served = settings.model_copy(update={"chroma_url": f"http://127.0.0.1:{port}", "home": tmp_path})
    collection = VectorStore(served).collection("prototypes", "served", encoder)
    with pytest.raises(ShunterError, match="SHUNTER_CHROMA_URL"):
        collection.texts()
    chroma = Path(sys.executable).with_name("chroma")
    with Worker(
        command=(chroma, "run", "--path", tmp_path / "server", "--host", "127.0.0.1", "--port", str(port))
    ) as server:
        server.port = port
        eventually(lambda: server.get("/api/v2/heartbeat")[0] == 200)
        collection.embed(["a cat", "a tax return"])
        assert collection.nearest(encoder.encode(["a kitten"]), 1)[0][0][0] == "a cat"
    assert not (tmp_path / "chroma").exists()
