"""Rewrites a graph in FP16. TensorRT 11 has no FP16 flag: it runs the types that the graph states."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from overflight_engines.interface import EngineError

LAYERS = ("Conv", "Gemm", "MatMul")


def to_half(graph_fp32: bytes) -> bytes:
    """FP16 from the first convolution to the last layer that it feeds, which is nearly all the work.

    Whole numbers up to 2048 are exact in FP16, so raw pixels lose nothing. Sampling coordinates, peak finding and the
    follower's motion branch stay FP32: they cost little, and FP16 would round a long step by hundredths of a pixel.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph_fp32))
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    floats = {name for name, kind in types.items() if kind == TensorProto.FLOAT}
    halved = _between_layers(graph, floats)
    nodes: list[onnx.NodeProto] = []
    halves: dict[str, str] = {}

    def half_of(name: str) -> str:
        if name not in halves:
            halves[name] = f"{name}.fp16"
            if name in weights:
                graph.initializer.append(_half_weights(weights[name], halves[name]))
            elif name not in halved:
                nodes.append(helper.make_node("Cast", [name], [halves[name]], to=TensorProto.FLOAT16))
        return halves[name]

    wanted_full = {name for node in graph.node if halved.isdisjoint(node.output) for name in node.input}
    wanted_full |= {output.name for output in graph.output}
    for node in graph.node:
        restored = [name for name in node.output if name in halved and name in wanted_full]
        if not halved.isdisjoint(node.output):
            data_inputs = 1 if node.op_type == "Resize" else len(node.input)  # its scales are FP32 by definition
            node.input[:] = [half_of(n) if n in floats and i < data_inputs else n for i, n in enumerate(node.input)]
            node.output[:] = [half_of(name) if name in floats else name for name in node.output]
        nodes += [node, *(helper.make_node("Cast", [halves[name]], [name], to=TensorProto.FLOAT) for name in restored)]

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return bytes(model.SerializeToString())


def _between_layers(graph: onnx.GraphProto, floats: set[str]) -> set[str]:
    """The tensors that come from a convolution, and are or lead to a layer's output."""
    after: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or not after.isdisjoint(node.input):
            after |= floats.intersection(node.output)
    before: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in LAYERS or not before.isdisjoint(node.output):
            before |= floats.intersection([*node.input, *node.output])
    return after & before


def _half_weights(tensor: TensorProto, name: str) -> TensorProto:
    values = numpy_helper.to_array(tensor)
    if np.abs(values).max() > np.finfo(np.float16).max:
        raise EngineError(f"the weights {tensor.name} overflow FP16; choose an FP32 engine such as onnx-cuda")
    return numpy_helper.from_array(values.astype(np.float16), name)
