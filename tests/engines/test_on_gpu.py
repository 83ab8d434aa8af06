import numpy as np
import onnxruntime
import pytest
import torch

from overflight import Tracker
from overflight_engines.check import agree
from overflight_engines.engine import open_engine
from overflight_engines.gpu import has_gpu
from overflight_engines.onnx_engine import CUDA
from overflight_engines.tensorrt.stream import Stream
from overflight_export.profiles import sample_inputs

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="no NVIDIA GPU or driver")]


@pytest.mark.parametrize("name", ["tensorrt", "onnx-cuda", "torch"])
def test_matches_the_cpu(model, network, name):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    if name == "onnx-cuda" and CUDA not in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime was built without CUDA")
    if name == "torch" and not torch.cuda.is_available():
        pytest.skip("this PyTorch was built without CUDA")
    engine, cpu = open_engine(model, network, name), open_engine(model, network, "onnx-cpu")
    assert (engine.name, engine.on_gpu) == (name, True)
    strictness = 20 if name == "onnx-cuda" else 1  # the others are FP16
    for side in (32, 1280) if "detector" in network else (24, 32, 112):
        for count in (0, 1, engine.max_batch, engine.max_batch + 1):
            inputs = sample_inputs(network, count, side, side)
            actual = engine.run(inputs)
            for output, expected in cpu.run(inputs).items():
                assert agree(expected + strictness * (actual[output] - expected), expected), output


def test_tracks_as_the_cpu_does(flight):
    runs = (Tracker(gsd_m=0.11, fps=2, engine=engine).track(flight) for engine in ("auto", "onnx-cpu"))
    for gpu, cpu in zip(*runs, strict=True):
        apart_px = np.hypot(gpu.tracks.u[:, None] - cpu.tracks.u, gpu.tracks.v[:, None] - cpu.tracks.v)
        assert min(np.mean(apart_px.min(axis) < 0.2) for axis in (0, 1)) > 0.93


def test_a_recorded_round_trip_through_pinned_memory():
    stream = Stream(pytest.importorskip("cuda.bindings.runtime"))
    (there, address), (back, _) = (stream.reserve(name, (1000,), np.int32) for name in ("there", "back"))
    graph = stream.record(lambda: (stream.upload(there, address), stream.download(back, address)))
    for value in 1, 2:
        there[:] = value
        stream.replay(graph)
        stream.wait()
        assert (back == value).all()
    stream.discard(graph)
    assert "sm_" in stream.gpu()
