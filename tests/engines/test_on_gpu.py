import pytest
import torch

from overflight_engines.check import agree
from overflight_engines.engine import open_engine
from overflight_engines.gpu import has_gpu
from overflight_export.profiles import sample_inputs

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU or driver")]


@pytest.mark.parametrize("name", ["tensorrt", "onnx-cuda", "torch"])
def test_matches_the_cpu(model, network, name):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    if name == "torch" and not torch.cuda.is_available():
        pytest.skip("this PyTorch was built without CUDA")
    engine, cpu = open_engine(model, network, name), open_engine(model, network, "onnx-cpu")
    assert (engine.name, engine.on_gpu) == (name, True)
    strictness = 1 if name == "tensorrt" else 20
    for side in (32, 768) if "detector" in network else (24, 32, 112):
        for count in (0, 1, engine.max_batch, engine.max_batch + 1):
            inputs = sample_inputs(network, count, side, side)
            actual = engine.run(inputs)
            for output, expected in cpu.run(inputs).items():
                assert agree(expected + strictness * (actual[output] - expected), expected), output
