"""Rewrites a graph in FP16. TensorRT 11 has no FP16 flag: it runs the types that the graph states."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from overflight_engines.interface import EngineError


def to_half(graph_fp32: bytes) -> bytes:
    """FP16 for everything computed from pixels, which is nearly all the work; inputs and outputs keep their types.

    Whole numbers up to 2048 are exact in FP16, so raw pixels lose nothing. The follower's motion branch sees no
    pixels and stays FP32: it costs little, and FP16 would round a long step by hundredths of a pixel.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(graph_fp32))
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    floats = {name for name, kind in types.items() if kind == TensorProto.FLOAT}
    from_pixels = {value.name for value in graph.input if types[value.name] == TensorProto.UINT8}
    nodes: list[onnx.NodeProto] = []
    halves: dict[str, str] = {}

    def half_of(name: str) -> str:
        if name not in halves:
            halves[name] = f"{name}.fp16"
            if name in weights:
                graph.initializer.append(_half_weights(weights[name], halves[name]))
            elif name not in from_pixels:
                nodes.append(helper.make_node("Cast", [name], [halves[name]], to=TensorProto.FLOAT16))
        return halves[name]

    for node in graph.node:
        if from_pixels.intersection(node.input):
            from_pixels.update(floats.intersection(node.output))
            data_inputs = 1 if node.op_type == "Resize" else len(node.input)  # its scales are FP32 by definition
            node.input[:] = [half_of(n) if n in floats and i < data_inputs else n for i, n in enumerate(node.input)]
            node.output[:] = [half_of(name) if name in floats else name for name in node.output]
            for attribute in node.attribute:
                if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                    attribute.i = TensorProto.FLOAT16
        nodes.append(node)
    for output in graph.output:
        if output.name in from_pixels:
            nodes.append(helper.make_node("Cast", [halves[output.name]], [output.name], to=TensorProto.FLOAT))

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return bytes(model.SerializeToString())


def _half_weights(tensor: TensorProto, name: str) -> TensorProto:
    values = numpy_helper.to_array(tensor)
    if np.abs(values).max() > np.finfo(np.float16).max:
        raise EngineError(f"the weights {tensor.name} overflow FP16; choose an FP32 engine such as onnx-cuda")
    return numpy_helper.from_array(values.astype(np.float16), name)
