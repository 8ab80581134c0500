"""Rewrite a traced transformer's attention as one fused operator, a pattern that ONNX Runtime's own matcher misses.

Nothing else is fused: the runtime's fused residual normalisation and its GELU with a bias are slower than the parts.
"""

from onnx import ModelProto, NodeProto, helper, numpy_helper

# From the last node back: softmax(Q Kᵀ × scale) V with its heads merged, and how Q, K and V are split into heads.
_ATTENTION = ("Reshape", "Transpose", "MatMul", "Softmax", "Mul", "MatMul")
_SPLIT = ("Transpose", "Reshape", "Add")
# Later than tracing can write. The operators that it does write mean the same there.
_ATTENTION_OPSET = 23


def fuse_attention(model: ModelProto, heads: int) -> None:
    """Attention of any other form, such as one with a position bias, is left as it is."""
    graph = model.graph
    makers = {output: node for node in graph.node for output in node.output}
    needed = {output.name for output in graph.output}
    kept = []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            kept.append(_attention(node, makers, heads) or node)
            needed.update(kept[-1].input)
    graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, graph.initializer))
    next(opset for opset in model.opset_import if not opset.domain).version = _ATTENTION_OPSET


def _attention(last: NodeProto, makers: dict[str, NodeProto], heads: int) -> NodeProto | None:
    if not (found := _chain(last.output[0], makers, _ATTENTION)):
        return None
    _, _, mixing, _, scaling, scoring = found
    constant = _chain(scaling.input[1], makers, ("Constant",))
    splits = [_chain(name, makers, _SPLIT) for name in (*scoring.input, mixing.input[1])]
    if not (constant and all(splits)):
        return None
    inputs = [projection.output[0] for *_, projection in splits]
    scale = float(numpy_helper.to_array(constant[0].attribute[0].t))
    return helper.make_node("Attention", inputs, last.output, q_num_heads=heads, kv_num_heads=heads, scale=scale)


def _chain(name: str, makers: dict[str, NodeProto], kinds: tuple[str, ...]) -> list[NodeProto]:
    """The nodes that lead to a value, each through its first input, if they are of these kinds."""
    nodes = []
    for kind in kinds:
        node = makers.get(name)
        if node is None or node.op_type != kind:
            return []
        nodes.append(node)
        name = next(iter(node.input), "")
    return nodes
