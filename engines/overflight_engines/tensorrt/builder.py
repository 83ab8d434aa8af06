"""Builds a TensorRT engine, as bytes, from an ONNX graph."""

from typing import Any

from overflight_engines.interface import EngineError
from overflight_engines.model import Profile
from overflight_engines.tensorrt.half_precision import to_half


def build_plan(trt: Any, logger: Any, graph_fp32: bytes, profile: Profile) -> bytes:
    """`trt` is the tensorrt module, or TensorRT-RTX's, which has the same builder and needs no GPU."""
    builder = trt.Builder(logger)
    # 10.x needs the flag to honour the graph's types; 11.x always does.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    graph = to_half(graph_fp32)  # kept in a name: the parser may point into it until the build ends
    if not parser.parse(graph):
        causes = "; ".join(parser.get_error(index).desc() for index in range(parser.num_errors))
        raise EngineError(f"TensorRT {trt.__version__} cannot read the graph ({causes}); choose another engine")

    shapes = builder.create_optimization_profile()
    for name, allowed in profile.items():
        shapes.set_shape(name, allowed.smallest, allowed.usual, allowed.largest)
    config = builder.create_builder_config()
    config.add_optimization_profile(shapes)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"TensorRT {trt.__version__} could not build the engine; its log above says why")
    return bytes(plan)
