"""Rewrite an ONNX graph to int8, with one activation scale per token.

ONNX Runtime's own dynamic quantisation takes one scale per batch, which makes a vector depend on its batch mates.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from shunter.bundle.encoder import TOKEN_SCALES, TOKEN_TABLE

# Without VNNI, x86 adds two uint8 × int8 products in 16 bits. Weights within ±63 cannot overflow that.
_WEIGHT_RANGE = 63
# A lookup table with fewer rows holds positions or token types, and is too small to be worth shrinking.
_VOCABULARY_ROWS = 5000


def quantize(model: ModelProto) -> None:
    """Replace, in place, every product with a weight matrix and the vocabulary's lookup."""
    graph = model.graph
    rewrite = _Rewrite({tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer})
    for node in graph.node:
        rewrite.visit(node)
    used = {name for node in rewrite.nodes for name in node.input}
    initializers = [numpy_helper.from_array(array, name) for name, array in rewrite.arrays.items() if name in used]
    graph.CopyFrom(helper.make_graph(rewrite.nodes, graph.name, graph.input, graph.output, initializers))
    if all(opset.domain != "com.microsoft" for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _to_int8(weights: NDArray[Any], axis: int, limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers within ±`limit`, and the scale that each slice along `axis` is multiplied by."""
    scale = np.maximum(np.abs(weights).max(axis, keepdims=True), 1e-12) / limit
    return np.round(weights / scale).astype(np.int8), scale.astype(np.float32)


class _Rewrite:
    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self.arrays = arrays
        self.nodes: list[NodeProto] = []
        self._activations: dict[str, tuple[str, str]] = {}

    def visit(self, node: NodeProto) -> None:
        if node.op_type == "MatMul" and self._matrix_rows(node.input[1]):
            self._multiply(node.input[0], node.input[1], node.output[0])
        elif node.op_type == "Gather" and self._matrix_rows(node.input[0]) >= _VOCABULARY_ROWS:
            self._look_up(node.input[0], node.input[1], node.output[0])
        else:
            self.nodes.append(node)

    def _matrix_rows(self, name: str) -> int:
        array = self.arrays.get(name)
        return len(array) if array is not None and array.ndim == 2 else 0

    def _look_up(self, table: str, ids: str, output: str) -> None:
        integers, scales = table + TOKEN_TABLE, table + TOKEN_SCALES
        self.arrays[integers], self.arrays[scales] = _to_int8(self.arrays[table], axis=1, limit=127)
        rows = self._op("Cast", self._op("Gather", integers, ids), to=TensorProto.FLOAT)
        self._op("Mul", rows, self._op("Gather", scales, ids), output=output)

    def _multiply(self, activation: str, weights: str, output: str) -> None:
        if activation not in self._activations:
            self._activations[activation] = self._quantize_tokens(activation)
        tokens, peaks = self._activations[activation]
        integers, scale = _to_int8(self.arrays[weights], axis=0, limit=_WEIGHT_RANGE)
        step, zero = self._grid()
        product = self._op(
            "MatMulIntegerToFloat",
            *(tokens, self._constant(integers), step, self._constant(scale[0]), zero),
            domain="com.microsoft",
        )
        self._op("Mul", product, peaks, output=output)

    def _quantize_tokens(self, activation: str) -> tuple[str, str]:
        peaks = self._op("ReduceMax", self._op("Abs", activation), self._constant(np.array([-1])), keepdims=1)
        peaks = self._op("Max", peaks, self._constant(np.array(1e-12, np.float32)))
        unit = self._op("Mul", activation, self._op("Reciprocal", peaks))
        return self._op("QuantizeLinear", unit, *self._grid()), peaks

    def _grid(self) -> tuple[str, str]:
        """The step and zero point that map -1 … 1 onto uint8."""
        return self._constant(np.array(1 / 127, np.float32)), self._constant(np.array(128, np.uint8))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"int8.constant{len(self.arrays)}"
        self.arrays[name] = array
        return name

    def _op(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"int8.value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output
