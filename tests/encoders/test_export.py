import numpy as np
import onnx
import pytest

from shunter.catalog.model import DEFAULT_ENCODER, Catalog, Config
from shunter.encoders.export import export
from shunter.encoders.onnx_encoder import GRAPH
from shunter.encoders.prepare import load_reference, prepare_encoder
from shunter.encoders.runtime import open_encoder
from shunter.errors import CatalogError

pytestmark = pytest.mark.slow

TEXTS = [
    "hello",
    "what is the price of a pallet to Oslo",
    "where has the flight to Lima got",
    "É possível pagar amanhã?",
    "the pallet that left Oslo on Monday is still not in Lima, and nobody at the depot will tell me why",
]


@pytest.fixture(scope="module")
def reference():
    return load_reference(DEFAULT_ENCODER)


@pytest.fixture(scope="module")
def exported(reference):
    return export(reference, "cpu")


def assert_faithful_in_any_batch(encoder, model):
    vectors = encoder.encode(TEXTS * 5)[: len(TEXTS)]
    assert (vectors * model.encode(TEXTS, normalize_embeddings=True)).sum(axis=1).min() > 0.98
    assert np.array_equal(vectors, np.concatenate([encoder.encode([text]) for text in TEXTS]))


def test_the_export_is_faithful_whatever_else_is_in_the_batch(reference, exported):
    encoder = open_encoder(exported)
    operators = [node.op_type for node in onnx.load_from_string(encoder.parts[GRAPH]).graph.node]
    assert [operators.count(kind) for kind in ("Attention", "GatherND", "MatMul")] == [6, 7, 0]
    assert_faithful_in_any_batch(encoder, reference)


def test_a_model_whose_attention_is_not_fused_is_exported_without_padding(reference, tmp_path):
    import torch
    from transformers import MPNetConfig, MPNetModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    MPNetModel(MPNetConfig(**sizes)).save_pretrained(tmp_path)
    reference.tokenizer.save_pretrained(tmp_path)
    model = load_reference(str(tmp_path))
    encoder = open_encoder(export(model, "cpu"))
    assert b"GatherND" not in encoder.parts[GRAPH]
    assert_faithful_in_any_batch(encoder, model)


def test_a_model_that_exports_wrongly_is_served_by_sentence_transformers(reference, monkeypatch, caplog):
    monkeypatch.setattr(
        reference[0], "preprocess", lambda texts, real=reference[0].preprocess, **_: real(["x"] * len(texts))
    )
    encoder = open_encoder(export(reference, "cpu"))
    monkeypatch.undo()
    assert "no faithful ONNX form" in caplog.text
    assert GRAPH not in encoder.parts
    assert np.allclose(encoder.encode(TEXTS), reference.encode(TEXTS, normalize_embeddings=True), atol=1e-5)


def test_a_gpu_catalogue_ships_the_model_itself(reference):
    parts = export(reference, "cuda")
    assert GRAPH not in parts
    assert any(name.endswith(".safetensors") for name in parts)


def test_a_folder_that_holds_no_model_is_a_clear_error(tmp_path, settings):
    with pytest.raises(CatalogError, match="cannot load the encoder"):
        prepare_encoder(Catalog(config=Config(encoder=str(tmp_path))), settings)
