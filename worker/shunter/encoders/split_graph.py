"""Cuts an exported graph in two at its middle layer. Run one after the other, the halves give the same vectors."""

import onnx
from onnx import ModelProto, TensorProto, helper

from shunter.bundle.parts import Parts
from shunter.encoders.onnx_encoder import GRAPH
from shunter.encoders.split_encoder import FIRST_HALF, SECOND_HALF, STATES


def with_split_graph(parts: Parts) -> Parts:
    """Return the encoder's parts with two halves in place of the graph, or unchanged if it cannot be cut."""
    halves = _halves(onnx.load_from_string(parts[GRAPH])) if GRAPH in parts else {}
    return {name: part for name, part in parts.items() if name != GRAPH} | halves if halves else parts


def _halves(model: ModelProto) -> dict[str, bytes]:
    """Cut after the normalisation that ends the middle layer. The graph must be one that `pack_tokens` rewrote."""
    graph = model.graph
    kinds = [node.op_type for node in graph.node]
    attentions = [at for at, kind in enumerate(kinds) if kind == "Attention"]
    if len(attentions) < 2 or "GatherND" not in kinds:
        return {}
    before = graph.node[: attentions[len(attentions) // 2]]
    if not (norms := [node.output[0] for node in before if node.op_type == "LayerNormalization"]):
        return {}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [STATES if name == norms[-1] else name for name in names]
    states = helper.make_tensor_value_info(STATES, TensorProto.FLOAT, [None, None])
    inputs = {value.name: value for value in graph.input}
    first = _subgraph(model, [inputs["tokens"], inputs["mask"]], states)
    # A model that normalises before each block carries more than this value from layer to layer.
    second = _subgraph(model, [states, inputs["mask"]], graph.output[0])
    return {FIRST_HALF: first, SECOND_HALF: second} if first and second else {}


def _subgraph(model: ModelProto, inputs: list[onnx.ValueInfoProto], output: onnx.ValueInfoProto) -> bytes | None:
    """Return the model that computes `output` from `inputs`, or None if it needs another of the graph's inputs."""
    given, needed, nodes = {value.name for value in inputs}, {output.name}, []
    for node in reversed(model.graph.node):
        if (needed - given).intersection(node.output):
            nodes.append(node)
            needed.update(node.input)
    if any(value.name in needed - given for value in model.graph.input):
        return None
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    graph = helper.make_graph(nodes[::-1], model.graph.name, inputs, [output], weights)
    return bytes(
        helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString()
    )
