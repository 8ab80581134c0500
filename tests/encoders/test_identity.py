import json
import os
import shutil

import pytest

from shunter.catalog.model import DEFAULT_ENCODER, Catalog
from shunter.encoders.export import export
from shunter.encoders.identity import encoder_id, source_key, weights_of
from shunter.encoders.prepare import load_reference, prepare_encoder
from shunter.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    load_reference(DEFAULT_ENCODER).save(str(folder), create_model_card=False)
    return folder


@pytest.fixture
def published():
    return prepare_encoder(Catalog(), Settings()).id


def id_of(folder, monkeypatch):
    """Return the id of the model in a folder, without tracing it."""
    monkeypatch.setattr("shunter.encoders.export.trace", None)
    model = load_reference(str(folder))
    return encoder_id(str(folder), export(model, "cpu"), lambda: model)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_saved_copy_of_a_model_has_the_id_of_the_original(saved, published, monkeypatch):
    assert id_of(saved, monkeypatch) == published


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "cls"}),
        ("config_sentence_transformers.json", {"prompts": {"query": "query: "}, "default_prompt_name": "query"}),
        ("sentence_bert_config.json", {"max_seq_length": 32}),
        ("tokenizer_config.json", {"do_lower_case": False}),
    ],
)
def test_a_setting_that_changes_the_vectors_changes_the_id(saved, published, tmp_path, monkeypatch, file, changes):
    folder = shutil.copytree(saved, tmp_path / "model")
    edit(folder / file, **changes)
    changed = id_of(folder, monkeypatch)
    assert changed != published
    assert weights_of(changed) == weights_of(published)


def test_another_export_format_changes_the_id(published, monkeypatch):
    parts = prepare_encoder(Catalog(), Settings()).parts
    monkeypatch.setattr("shunter.encoders.identity.EXPORT_FORMAT", 3)
    assert encoder_id(DEFAULT_ENCODER, parts, None) != published


def test_an_edit_that_keeps_a_files_size_and_time_is_noticed(tmp_path):
    keys = set()
    for text in ('{"cls": true, "mean": false}', '{"cls": false, "mean": true}'):
        (tmp_path / "config.json").write_text(text)
        os.utime(tmp_path / "config.json", (1, 1))
        keys.add(source_key(str(tmp_path), "cpu"))
    assert len(keys) == 2
