"""Texts to unit vectors, from the parts of a bundle."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from shunter.bundle.parts import Bundle, Parts
from shunter.errors import BundleError
from shunter.messages import from_json

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Vectors = NDArray[np.float32]

SPEC, TOKENIZER, GRAPH, MODEL_FOLDER = (
    "encoder/spec.json",
    "encoder/tokenizer.json",
    "encoder/graph.onnx",
    "encoder/st/",
)
# Endings of the names under which the graph keeps its token embeddings.
TOKEN_TABLE, TOKEN_SCALES = ".token_table", ".token_scales"
# Longer runs are no faster, and ONNX Runtime keeps the memory of its largest run.
_TOKENS_PER_RUN = 512


@dataclass(frozen=True)
class EncoderSpec:
    """`id` is a hash of the reference's weights, so it is the same on every machine.

    Texts are padded to a multiple of `pad_to` tokens.
    """

    id: str
    dimension: int
    max_tokens: int
    prompt: str
    device: str
    pad_to: int = 1


class Encoder:
    """Serves the exported graph through ONNX Runtime or, where there is none, the model itself."""

    def __init__(self, parts: Parts, threads: int = 1) -> None:
        self._spec = from_json(EncoderSpec, parts[SPEC])
        self.id, self.dimension = self._spec.id, self._spec.dimension
        self.parts = parts
        self._tokenizer = open_tokenizer(parts[TOKENIZER], self._spec.max_tokens)
        self._run = _open_graph(parts[GRAPH], threads) if GRAPH in parts else _open_model(parts, self._spec)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        return [found.ids for found in self._tokenizer.encode_batch_fast([self._spec.prompt + text for text in texts])]

    def fits(self, text: str) -> bool:
        """Whether the model reads all of the text."""
        return len(text) < self._spec.max_tokens // 4 or len(self.tokenize([text])[0]) < self._spec.max_tokens

    def encode(self, texts: Sequence[str], tokens: Sequence[list[int]] | None = None) -> Vectors:
        """Texts of one padded length run together. A text's padding is its own, so no other can affect its vector."""
        tokens = tokens or self.tokenize(texts)
        by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[min(len(ids) + -len(ids) % self._spec.pad_to, self._spec.max_tokens)].append(row)
        vectors = np.empty((len(texts), self.dimension), np.float32)
        for length, rows in by_length.items():
            size = max(1, _TOKENS_PER_RUN // max(length, 1))
            for start in range(0, len(rows), size):
                run = rows[start : start + size]
                vectors[run] = self._run([texts[row] for row in run], [tokens[row] for row in run], length)
        return vectors

    def token_table(self) -> Vectors | None:
        """The model's own embedding of each token, if it was exported."""
        if GRAPH not in self.parts:
            return None
        import onnx

        tensors = onnx.load_from_string(self.parts[GRAPH]).graph.initializer
        found = [
            onnx.numpy_helper.to_array(tensor)
            for ending in (TOKEN_TABLE, TOKEN_SCALES)
            for tensor in tensors
            if tensor.name.endswith(ending)
        ]
        return found[0] * found[1] if len(found) == 2 else None


_in_use: WeakValueDictionary[frozenset[str], Encoder] = WeakValueDictionary()


def shared_encoder(bundle: Bundle) -> Encoder:
    """Most new bundles keep the encoder, and loading it again would cost a worker over 50 MB."""
    key = frozenset(name + digest for name, digest in bundle.digests.items() if name.startswith("encoder/"))
    encoder = _in_use[key] = _in_use.get(key) or Encoder(bundle.parts)
    return encoder


def open_tokenizer(definition: bytes, max_tokens: int) -> "Tokenizer":
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from tokenizers import Tokenizer

    tokenizer: Tokenizer = Tokenizer.from_buffer(definition)
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def open_session(graph: bytes, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    # It keeps a second copy of the graph, only in case its providers are changed.
    session._model_bytes = None
    return session


def graph_inputs(tokens: list[list[int]], length: int) -> dict[str, NDArray[np.int64]]:
    return {
        "tokens": np.array([ids + [0] * (length - len(ids)) for ids in tokens], np.int64),
        "mask": np.array([[1] * len(ids) + [0] * (length - len(ids)) for ids in tokens], np.int64),
    }


_Run = Callable[[list[str], list[list[int]], int], Any]


def _open_graph(graph: bytes, threads: int) -> _Run:
    session = open_session(graph, threads)
    return lambda _, tokens, length: session.run(None, graph_inputs(tokens, length))[0]


def _open_model(parts: Parts, spec: EncoderSpec) -> _Run:
    import torch
    from sentence_transformers import SentenceTransformer

    if spec.device == "cuda" and not torch.cuda.is_available():
        raise BundleError("the catalogue says `device: cuda`, but torch finds no GPU here; use `device: cpu`")
    with tempfile.TemporaryDirectory() as folder:
        for name in parts:
            if name.startswith(MODEL_FOLDER):
                path = Path(folder, name.removeprefix(MODEL_FOLDER))
                if not path.resolve().is_relative_to(Path(folder).resolve()):
                    raise BundleError(f"the bundle's part {name!r} lies outside its encoder")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(parts[name])
        model = SentenceTransformer(folder, device=spec.device, model_kwargs={"use_safetensors": True})
    return lambda texts, *_: model.encode(
        texts, batch_size=len(texts), normalize_embeddings=True, show_progress_bar=False
    )
