"""Rewrite an ONNX graph to int8, with activation scales that are fixed or belong to one token.

ONNX Runtime's own dynamic quantisation takes one scale per batch, so a vector would depend on the rest of its batch.
"""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from tokenizers import Tokenizer

from shunter.encoders.generic_requests import generic_requests
from shunter.encoders.onnx_encoder import TOKEN_SCALES, TOKEN_TABLE, graph_inputs, open_session

# The version of ONNX's operators in which graphs are written.
OPSET = 20
# Without VNNI, x86 adds two uint8 × int8 products in 16 bits. Weights within ±63 cannot overflow that.
_WEIGHT_RANGE = 63
# A lookup table with fewer rows holds positions or token types, and is too small to be worth shrinking.
_VOCABULARY_ROWS = 5000
# GELU never falls below minus this.
_GELU_DEPTH = 0.17


def quantize(model: ModelProto, samples: Sequence[list[int]]) -> None:
    """Replace, in place, every product with a weight matrix and the vocabulary's lookup.

    Fixed scales are measured on the token `samples`. The input of a feed-forward block's second product has rare, huge
    values that no fixed scale suits, so it is scaled token by token, which is slower.
    """
    graph = model.graph
    rewrite = _Rewrite(graph)
    fixed = {node.input[0] for node in graph.node if rewrite.is_product(node) and not rewrite.narrows(node)}
    rewrite.run(channel_ranges(model, sorted(fixed), samples))
    rewrite.store_in(model)


def product_graph(matrix: NDArray[np.float32]) -> bytes:
    """Return an int8 graph that multiplies its input, `rows`, by the matrix. Each row has a scale of its own."""
    rows, products = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("rows", "products"))
    product = helper.make_node("MatMul", ["rows", "matrix"], ["products"])
    graph = helper.make_graph([product], "product", [rows], [products], [numpy_helper.from_array(matrix, "matrix")])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
    rewrite = _Rewrite(model.graph)
    rewrite.run({})
    rewrite.store_in(model)
    return bytes(model.SerializeToString())


def _to_int8(weights: NDArray[Any], axis: int, limit: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return the weights as integers within ±`limit`, and the scale of each slice along `axis`."""
    scale = np.maximum(np.abs(weights).max(axis, keepdims=True), 1e-12) / limit
    return np.round(weights / scale).astype(np.int8), scale.astype(np.float32)


class _Rewrite:
    """Builds the `nodes` and constant `arrays` of the int8 graph from those of the float graph."""

    def __init__(self, graph: GraphProto) -> None:
        self.arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.nodes: list[NodeProto] = []
        self._source = list(graph.node)
        self._integers: dict[str, str] = {}
        self._added: set[str] = set()

    def is_product(self, node: NodeProto) -> bool:
        return node.op_type == "MatMul" and self._matrix_rows(node.input[1]) > 0

    def narrows(self, product: NodeProto) -> bool:
        rows, columns = self.arrays[product.input[1]].shape
        return bool(rows > columns)

    def run(self, ranges: dict[str, NDArray[np.float32]]) -> None:
        for node in self._source:
            if self.is_product(node) and node.input[0] in ranges:
                self._multiply_in_range(node, ranges[node.input[0]])
            elif self.is_product(node):
                self._multiply_by_token(node)
            elif node.op_type == "Gather" and self._matrix_rows(node.input[0]) >= _VOCABULARY_ROWS:
                self._look_up(node.input[0], node.input[1], node.output[0])
            elif node.output[0] not in self._added:
                self.nodes.append(node)

    def store_in(self, model: ModelProto) -> None:
        graph = model.graph
        used = {name for node in self.nodes for name in node.input}
        initializers = [numpy_helper.from_array(array, name) for name, array in self.arrays.items() if name in used]
        graph.CopyFrom(helper.make_graph(self.nodes, graph.name, graph.input, graph.output, initializers))
        if all(opset.domain != "com.microsoft" for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))

    def _matrix_rows(self, name: str) -> int:
        array = self.arrays.get(name)
        return len(array) if array is not None and array.ndim == 2 else 0

    def _look_up(self, table: str, ids: str, output: str) -> None:
        integers, scales = table + TOKEN_TABLE, table + TOKEN_SCALES
        self.arrays[integers], self.arrays[scales] = _to_int8(self.arrays[table], axis=1, limit=127)
        rows = self._op("Cast", self._op("Gather", integers, ids), to=TensorProto.FLOAT)
        self._op("Mul", rows, self._op("Gather", scales, ids), output=output)

    def _multiply_in_range(self, node: NodeProto, ranges: NDArray[np.float32]) -> None:
        """Add an int8 product with fixed scales. The weights absorb each channel's range, and a bias is fused in."""
        activation, weights = node.input
        if activation not in self._integers:
            self._integers[activation] = self._round(activation, self._constant(1 / ranges))
        readers = [other for other in self._source if node.output[0] in other.input]
        bias = [name for name in readers[0].input if name in self.arrays and self.arrays[name].ndim == 1]
        inputs = self._product_inputs(self._integers[activation], self.arrays[weights] * ranges[:, None])
        if bias and [other.op_type for other in readers] == ["Add"]:
            node, inputs = readers[0], [*inputs, "", *bias]
            self._added.add(node.output[0])
        self._op("MatMulIntegerToFloat", *inputs, output=node.output[0], domain="com.microsoft")

    def _multiply_by_token(self, node: NodeProto) -> None:
        """Add an int8 product that scales each token by its own largest value."""
        activation, weights = node.input
        from_gelu = any(other.op_type == "Gelu" and activation in other.output for other in self._source)
        sizes, least = (activation, _GELU_DEPTH) if from_gelu else (self._op("Abs", activation), 1e-12)
        peaks = self._op("ReduceMax", sizes, self._constant(np.array([-1])), keepdims=1)
        peaks = self._op("Max", peaks, self._constant(np.array(least, np.float32)))
        inputs = self._product_inputs(self._round(activation, self._op("Reciprocal", peaks)), self.arrays[weights])
        self._op("Mul", self._op("MatMulIntegerToFloat", *inputs, domain="com.microsoft"), peaks, output=node.output[0])

    def _round(self, activation: str, factor: str) -> str:
        return self._op("QuantizeLinear", self._op("Mul", activation, factor), *self._grid())

    def _product_inputs(self, activation: str, weights: NDArray[Any]) -> list[str]:
        integers, scale = _to_int8(weights, axis=0, limit=_WEIGHT_RANGE)
        step, zero = self._grid()
        return [activation, self._constant(integers), step, self._constant(scale[0]), zero]

    def _grid(self) -> tuple[str, str]:
        """Return the step and zero point that map -1 … 1 onto uint8."""
        return self._constant(np.array(1 / 127, np.float32)), self._constant(np.array(128, np.uint8))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"int8.constant{len(self.arrays)}"
        self.arrays[name] = array
        return name

    def _op(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or f"int8.value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output


# A few channels are far larger than the rest. Smoothing moves that spread from the activations (0) to the weights (1),
# and headroom widens each range for unseen text. Both were chosen for fidelity in the MiniLM, MPNet and E5 models.
_SMOOTHING, _HEADROOM = 0.6, 1.3
# A channel that is small on the samples may be larger on other text, so no range is below this quantile of them all.
_MIN_QUANTILE = 0.1
# The start of the letters of Latin, its accented forms, Greek, Cyrillic, Hebrew, Arabic, Devanagari, Thai, Kana,
# Han and Hangul, and of digits and signs.
_SCRIPTS = "aàαаאاकกぁ一가!"
_SCRIPT_LETTERS = 26


def varied_tokens(tokenizer: Tokenizer, longest: int) -> list[list[int]]:
    """Return samples for measuring ranges: everyday requests, gibberish in many scripts, and random tokens."""
    rng = random.Random(0)

    def gibberish(script: str) -> str:
        return "".join(chr(ord(script) + rng.randrange(_SCRIPT_LETTERS)) for _ in range(rng.randint(1, 7)))

    texts = [" ".join(gibberish(script) for _ in range(words)) for script in _SCRIPTS for words in (1, 3, 9)]
    first, *_, last = tokenizer.encode("a a").ids
    vocabulary = tokenizer.get_vocab_size(with_added_tokens=False)
    lengths = np.geomspace(1, longest - 2, 24).astype(int).tolist()
    noise = [[first, *rng.choices(range(vocabulary), k=length), last] for length in lengths]
    return [found.ids for found in tokenizer.encode_batch(generic_requests() + texts)] + noise


def channel_ranges(model: ModelProto, names: list[str], samples: Sequence[list[int]]) -> dict[str, NDArray[np.float32]]:
    """Run the samples through the graph, and return the range of each channel of the named activations."""
    outputs = model.graph.output
    outputs.extend(helper.make_empty_tensor_value_info(name) for name in names)
    session = open_session(model.SerializeToString(), threads=0)
    del outputs[len(outputs) - len(names) :]
    peaks = dict.fromkeys(names, np.zeros(1, np.float32))
    for tokens in samples:
        for name, values in zip(names, session.run(names, graph_inputs([tokens], len(tokens))), strict=True):
            peaks[name] = np.maximum(peaks[name], np.abs(values).reshape(-1, values.shape[-1]).max(axis=0))
    return {name: _ranges(found) for name, found in peaks.items()}


def _ranges(peaks: NDArray[np.float32]) -> NDArray[np.float32]:
    peaks = peaks.clip(max(float(np.quantile(peaks, _MIN_QUANTILE)), 1e-6))
    ranges: NDArray[np.float32] = peaks**_SMOOTHING * peaks.max() ** (1 - _SMOOTHING) * _HEADROOM
    return ranges
