"""Speed up a traced transformer: fuse its attention into one operator, and skip the work on padding.

ONNX Runtime's own optimiser does not recognise this form of attention.
Nothing else is fused: the runtime's fused residual normalisation and its GELU with a bias are slower than the parts.
"""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

# From the last node back: softmax(Q Kᵀ × scale) V with its heads merged, and how Q, K and V are split into heads.
_ATTENTION = ("Reshape", "Transpose", "MatMul", "Softmax", "Mul", "MatMul")
_SPLIT = ("Transpose", "Reshape", "Add")
# The first opset that has Attention. Tracing writes opset 20, whose operators mean the same in this one.
_ATTENTION_OPSET = 23


def fuse_attention(model: ModelProto, heads: int) -> None:
    """Replace each plain attention block with one Attention node. One with a position bias is left as it is."""
    graph = model.graph
    producers = {output: node for node in graph.node for output in node.output}
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            kept.append(_attention(node, producers, heads) or node)
            needed.update(kept[-1].input)
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, graph.initializer))
    next(opset for opset in model.opset_import if not opset.domain).version = _ATTENTION_OPSET


def _attention(last: NodeProto, producers: dict[str, NodeProto], heads: int) -> NodeProto | None:
    if not (found := _chain(last.output[0], producers, _ATTENTION)):
        return None
    _, _, mixing, _, scaling, scoring = found
    constant = _chain(scaling.input[1], producers, ("Constant",))
    splits = [_chain(name, producers, _SPLIT) for name in (*scoring.input, mixing.input[1])]
    if not (constant and all(splits)):
        return None
    inputs = [projection.output[0] for *_, projection in splits]
    scale = float(numpy_helper.to_array(constant[0].attribute[0].t))
    return helper.make_node("Attention", inputs, last.output, q_num_heads=heads, kv_num_heads=heads, scale=scale)


def _chain(name: str, producers: dict[str, NodeProto], kinds: tuple[str, ...]) -> list[NodeProto]:
    """Follow first inputs back from the value `name`. Return the nodes passed, or [] unless they are of `kinds`."""
    nodes = []
    for kind in kinds:
        node = producers.get(name)
        if node is None or node.op_type != kind:
            return []
        nodes.append(node)
        name = next(iter(node.input), "")
    return nodes


# Operators that treat each token alone, and so work as well on all texts' tokens in one list.
_PER_TOKEN = {"Add", "Div", "Erf", "Gelu", "LayerNormalization", "MatMul", "Mul", "Relu", "Tanh"}


def pack_tokens(graph: GraphProto) -> bool:
    """Rewrite the graph so that only the embeddings, attention and pooling see padding.

    Return False, and change nothing, if the graph has an operator for which that is not safe.
    """
    attention = next((node for node in graph.node if node.op_type == "Attention"), None)
    if attention is None:
        return False
    producers = {output: node for node in graph.node for output in node.output}
    product = next(
        producers[name] for name in producers[attention.input[0]].input if _is(producers.get(name), "MatMul")
    )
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
    """Return nodes that compute the indices for removing and restoring padding, and attention's mask for it."""
    constants = {"pack.0": 0, "pack.1": 1, "pack.flat": [-1], "pack.middle": [1, 2], "pack.hidden": np.float32(-1e4)}
    make = helper.make_node
    return [
        *(make("Constant", [], [name], value=numpy_helper.from_array(np.array(x))) for name, x in constants.items()),
        make("NonZero", ["mask"], ["pack.found"]),
        make("Transpose", ["pack.found"], ["pack.real"]),
        # Padding repeats its own text's last token, so that no text affects another.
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
