"""Exporting a sentence-transformers model as the encoder parts of a bundle."""

import copy
import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from shunter.encoders.attention import fuse_attention, pack_tokens
from shunter.encoders.exported_encoder import SPEC, TOKENIZER, EncoderSpec
from shunter.encoders.identity import weights_id
from shunter.encoders.onnx_encoder import GRAPH, OnnxEncoder
from shunter.encoders.protocol import Encoder
from shunter.encoders.quantize import OPSET, quantize, varied_tokens
from shunter.encoders.tokenizer import open_tokenizer
from shunter.encoders.torch_encoder import MODEL_FOLDER
from shunter.errors import CatalogError
from shunter.messages import to_json

log = logging.getLogger(__name__)

# Texts for checking an export. They vary in length, case and script, to reveal a shape or branch that tracing froze.
_PROBES = (
    "Hi",
    "How much is air freight from Hong Kong to Los Angeles?",
    "o carrinho de compras não atualiza o preço após o login",
    "وضعیت پرواز فردا چیست",
    "Port parse_args() to C++20 and fix bug #4711. " * 12,
)
# Sound int8 exports of the MiniLM and MPNet models stay above 0.97 on every probe.
_MIN_COSINE = 0.95
# Most requests fit in this many tokens, and so share a batch. More would only make attention slower.
_PAD_TO = 16


def export(model: Any, device: str) -> dict[str, bytes]:
    """Return the model as an int8 ONNX graph. For a GPU, or if the graph's vectors differ, return its own files."""
    spec = _describe(model, device)
    parts = {SPEC: to_json(spec), TOKENIZER: _tokenizer(model)}
    if device == "cpu":
        try:
            samples = varied_tokens(open_tokenizer(parts[TOKENIZER], spec.max_tokens), spec.max_tokens)
            graph, pad_to = _int8_graph(model, samples)
            exported = {**parts, SPEC: to_json(replace(spec, pad_to=pad_to)), GRAPH: graph}
            _check(OnnxEncoder(exported, threads=1), model)
            return exported
        except Exception as error:  # Tracing runs the model's own code, which may fail in any way.
            log.warning(f"the encoder has no faithful ONNX form ({error}), so workers will load torch to serve it")
    return parts | _model_files(model)


def _int8_graph(model: Any, samples: Sequence[list[int]]) -> tuple[bytes, int]:
    """Return the model as an int8 graph, and the multiple that it pads texts to. The token `samples` set its scales."""
    model[0].auto_model.set_attn_implementation("eager")
    graph = trace(_Pipeline(model))
    fuse_attention(graph, model[0].auto_model.config.num_attention_heads)
    pad_to = _PAD_TO if pack_tokens(graph.graph) else 1
    quantize(graph, samples)
    return graph.SerializeToString(), pad_to


def _describe(model: Any, device: str) -> EncoderSpec:
    return EncoderSpec(
        id=weights_id(model, device),
        dimension=len(model.encode(_PROBES[0])),
        max_tokens=int(min(model.max_seq_length or 512, 512)),
        prompt=model.prompts.get(model.default_prompt_name) or "",
        device=device,
    )


def _tokenizer(model: Any) -> bytes:
    tokenizer = getattr(model.tokenizer, "backend_tokenizer", model.tokenizer)
    if not hasattr(tokenizer, "to_str"):
        raise CatalogError("the encoder has no tokenizer.json; choose a model with a fast tokenizer")
    return str(tokenizer.to_str()).encode()


class _Pipeline(torch.nn.Module):  # type: ignore[misc]
    """Maps tokens to unit vectors. It pools in float64, so that the order of a sum cannot change the result."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.transformer = model[0]
        self.pooling = copy.deepcopy(torch.nn.Sequential(*list(model)[1:])).double()

    def forward(self, tokens: Any, mask: Any) -> Any:
        features = self.transformer({"input_ids": tokens})
        pooled = self.pooling({"token_embeddings": features["token_embeddings"].double(), "attention_mask": mask})[
            "sentence_embedding"
        ]
        return (pooled / (pooled * pooled).sum(1, keepdim=True).sqrt()).float()


def trace(network: torch.nn.Module) -> onnx.ModelProto:
    """Return the graph of a network that takes padded token ids and their mask."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.arange(100, 114).reshape(2, 7), torch.ones(2, 7, dtype=torch.int64)),
            buffer,
            dynamo=False,
            input_names=["tokens", "mask"],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in ("tokens", "mask")},
            opset_version=OPSET,
        )
    return onnx.load_from_string(buffer.getvalue())


def _check(encoder: Encoder, model: Any) -> None:
    """Raise CatalogError unless the export gives the model's vectors, whatever else is in the batch."""
    vectors = encoder.encode(_PROBES)
    cosine = float((vectors * model.encode(list(_PROBES), normalize_embeddings=True)).sum(axis=1).min())
    if not cosine >= _MIN_COSINE:
        raise CatalogError(f"its vectors have a cosine of {cosine:.3f} to the model's")
    if not np.allclose(encoder.encode(_PROBES * 3)[: len(_PROBES)], vectors, atol=1e-6):
        raise CatalogError("its vectors depend on the other texts of their batch")


def _model_files(model: Any) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder, create_model_card=False)
        files = (path for path in Path(folder).rglob("*") if path.is_file())
        return {MODEL_FOLDER + path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
