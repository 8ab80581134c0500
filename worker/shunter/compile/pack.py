"""Rewrite a transformer so that texts of different lengths can share a run, with no arithmetic spent on padding.

Every run reads all of the weights, which takes as long as encoding a text. So a small batch is far cheaper as one run.
"""

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

# Operators that treat each token alone, and so work as well on all texts' tokens in one list.
_PER_TOKEN = {"Add", "Div", "Erf", "Gelu", "LayerNormalization", "MatMul", "Mul", "Relu", "Tanh"}


def pack_tokens(graph: GraphProto) -> bool:
    """Keep padding out of all but the embeddings, attention and pooling. False if the graph is of another form."""
    attention = next((node for node in graph.node if node.op_type == "Attention"), None)
    if attention is None:
        return False
    makers = {output: node for node in graph.node for output in node.output}
    product = next(makers[name] for name in makers[attention.input[0]].input if _is(makers.get(name), "MatMul"))
    embedded = product.input[0]
    nodes, varying, packed = _indices(), {"tokens"}, {embedded}
    for node in graph.node:
        inputs = [f"{name}.packed" if name == embedded else name for name in node.input]
        if not packed.intersection(node.input):
            nodes += [node, _pack(embedded, f"{embedded}.packed")] if embedded in node.output else [node]
        elif _starts_pooling(node):
            nodes += [_unpack(inputs[0], "pack.output"), _rewired(node, ["pack.output"], node.output[0])]
        elif node.op_type == "Attention":
            nodes += _padded_attention(node)
            packed.update(node.output)
        elif node.op_type in _PER_TOKEN and varying.intersection(node.input) <= packed:
            nodes.append(_rewired(node, inputs, node.output[0]))
            packed.update(node.output)
        else:
            return False
        if varying.intersection(node.input):
            varying.update(node.output)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return True


def _is(node: NodeProto | None, kind: str) -> bool:
    return node is not None and node.op_type == kind


def _starts_pooling(node: NodeProto) -> bool:
    return _is(node, "Cast") and node.attribute[0].i == TensorProto.DOUBLE


def _indices() -> list[NodeProto]:
    """Where the real tokens are, which of them fills each padded place, and the bias that hides padding."""
    constants = {"pack.0": 0, "pack.1": 1, "pack.flat": [-1], "pack.middle": [1, 2], "pack.hidden": np.float32(-1e4)}
    make = helper.make_node
    return [
        *(make("Constant", [], [name], value=numpy_helper.from_array(np.array(x))) for name, x in constants.items()),
        make("NonZero", ["mask"], ["pack.found"]),
        make("Transpose", ["pack.found"], ["pack.real"]),
        # Padding repeats its own text's last token, so nothing of another text takes part.
        make("Reshape", ["mask", "pack.flat"], ["pack.row"]),
        make("CumSum", ["pack.row", "pack.0"], ["pack.count"]),
        make("Sub", ["pack.count", "pack.1"], ["pack.place"]),
        make("Shape", ["mask"], ["pack.shape"]),
        make("Reshape", ["pack.place", "pack.shape"], ["pack.places"]),
        make("Sub", ["pack.1", "mask"], ["pack.padding"]),
        make("Cast", ["pack.padding"], ["pack.padding_float"], to=TensorProto.FLOAT),
        make("Mul", ["pack.padding_float", "pack.hidden"], ["pack.key_bias"]),
        make("Unsqueeze", ["pack.key_bias", "pack.middle"], ["pack.row_bias"]),
        make("Shape", ["mask"], ["pack.length"], start=1),
        make("Concat", ["pack.length", "pack.length"], ["pack.square"], axis=0),
        make("Expand", ["pack.row_bias", "pack.square"], ["pack.bias"]),
    ]


def _padded_attention(node: NodeProto) -> list[NodeProto]:
    padded, mixed = [f"{name}.padded" for name in node.input], f"{node.output[0]}.padded"
    attention = _rewired(node, [*padded, "pack.bias"], mixed)
    return [*map(_unpack, node.input, padded), attention, _pack(mixed, node.output[0])]


def _pack(padded: str, output: str) -> NodeProto:
    return helper.make_node("GatherND", [padded, "pack.real"], [output])


def _unpack(packed: str, output: str) -> NodeProto:
    return helper.make_node("Gather", [packed, "pack.places"], [output])


def _rewired(node: NodeProto, inputs: list[str], output: str) -> NodeProto:
    rewired = helper.make_node(node.op_type, inputs, [output])
    rewired.attribute.extend(node.attribute)
    return rewired
