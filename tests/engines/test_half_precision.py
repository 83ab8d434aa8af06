import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from overflight_engines.check import agree
from overflight_engines.engine import open_engine
from overflight_engines.interface import EngineError
from overflight_engines.model import onnx_path
from overflight_engines.tensorrt.half_precision import to_half
from overflight_export.profiles import sample_inputs


def test_every_convolution_is_fp16_and_the_ends_keep_their_types(model, network):
    full = onnx.load(onnx_path(model.folder, network))
    half = onnx.load_from_string(to_half(full.SerializeToString()))
    onnx.checker.check_model(half, full_check=True)
    types = {tensor.name: tensor.data_type for tensor in half.graph.initializer}
    assert {types[node.input[1]] for node in half.graph.node if node.op_type == "Conv"} == {TensorProto.FLOAT16}
    assert [*half.graph.input, *half.graph.output] == [*full.graph.input, *full.graph.output]


def test_fp16_stays_well_inside_the_stored_checks_tolerance(model, network):
    """ONNX's reference evaluator rounds every layer to FP16; ONNX Runtime's CPU provider would compute in FP32."""
    inputs = sample_inputs(network, 12, 32, 48)
    for array in inputs.values():
        if array.dtype == np.uint8:
            array[0] = 255  # the largest sums that the first convolution can meet
    half = ReferenceEvaluator(to_half(onnx_path(model.folder, network).read_bytes()))
    actual = dict(zip(half.output_names, half.run(None, inputs), strict=True))
    for name, expected in open_engine(model, network, "onnx-cpu").run(inputs).items():
        strictness = 1000 if name == "motion" else 2  # the motion branch stays FP32
        assert agree(expected + strictness * (actual[name] - expected), expected), name


def test_refuses_weights_that_overflow(model):
    full = onnx.load(onnx_path(model.folder, "detector"))
    kernel = next(tensor for tensor in full.graph.initializer if len(tensor.dims) == 4)
    kernel.CopyFrom(numpy_helper.from_array(np.full(kernel.dims, 1e5, np.float32), kernel.name))
    with pytest.raises(EngineError, match="overflow FP16"):
        to_half(full.SerializeToString())
