"""The usual encoder: an int8 ONNX graph, run by ONNX Runtime."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shunter.bundle.parts import Parts
from shunter.encoders.exported_encoder import ExportedEncoder
from shunter.encoders.protocol import Vectors
from shunter.migrations.split_graph import JoinedHalves

GRAPH = "encoder/graph.onnx"
# Endings of the names under which the graph keeps its token embeddings.
TOKEN_TABLE, TOKEN_SCALES = ".token_table", ".token_scales"


class OnnxEncoder(ExportedEncoder):
    """Runs the exported graph on `threads` threads, where 0 means one for each core. It does not load torch."""

    def __init__(self, parts: Parts, threads: int) -> None:
        super().__init__(parts)
        if GRAPH in parts:
            self._session = open_session(parts[GRAPH], threads)
        else:
            self._session = JoinedHalves(parts, lambda graph: open_session(graph, threads))

    def _encode_batch(self, texts: list[str], tokens: list[list[int]], length: int) -> Vectors:
        vectors: Vectors = self._session.run(None, graph_inputs(tokens, length))[0]
        return vectors

    def token_table(self) -> Vectors | None:
        import onnx

        tensors = onnx.load_from_string(self.parts[GRAPH]).graph.initializer
        found = [
            onnx.numpy_helper.to_array(tensor)
            for ending in (TOKEN_TABLE, TOKEN_SCALES)
            for tensor in tensors
            if tensor.name.endswith(ending)
        ]
        return found[0] * found[1] if len(found) == 2 else None


def open_session(graph: bytes, threads: int) -> Any:
    """Return an ONNX Runtime session on the CPU, whose threads sleep while it is idle."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    # Free the session's second copy of the graph, which it needs only if its providers are changed.
    session._model_bytes = None
    return session


def graph_inputs(tokens: list[list[int]], length: int) -> dict[str, NDArray[np.int64]]:
    """Return the token ids padded to `length`, and the mask that tells real tokens from padding."""
    return {
        "tokens": np.array([ids + [0] * (length - len(ids)) for ids in tokens], np.int64),
        "mask": np.array([[1] * len(ids) + [0] * (length - len(ids)) for ids in tokens], np.int64),
    }
