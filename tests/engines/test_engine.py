import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from overflight_engines.check import verify
from overflight_engines.engine import open_engine
from overflight_engines.errors import InputError
from overflight_engines.gpu import has_gpu
from overflight_engines.model import load_model
from overflight_engines.torch_engine import load_network
from overflight_export.profiles import PROFILES, sample_inputs

without_gpu = pytest.mark.skipif(has_gpu(), reason="describes a machine without a GPU")
PX_PER_UNIT = {"pedestrian": 2, "vehicle": 8, "peaks": 1, "looks": 1, "motion": 1, "template": 1}


def assert_agree(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name].dtype == np.float32
        assert actual[name].shape == expected[name].shape
        np.testing.assert_allclose(actual[name], expected[name], rtol=0, atol=0.05 / PX_PER_UNIT[name])


@pytest.mark.parametrize(
    ("network", "height", "width"),
    [
        ("detector", 32, 32),
        ("detector", 208, 336),
        ("follower", 24, 24),
        ("follower", 32, 32),
        ("follower", 56, 56),
        ("detector.device", 48, 64),
        ("follower.device", 24, 24),
    ],
)
def test_pytorch_and_onnx_runtime_agree_at_every_batch_size(model, network, height, width):
    onnx, reference = open_engine(model, network, "onnx-cpu"), open_engine(model, network, "torch", threads=1)
    for count in (0, 1, onnx.max_batch, onnx.max_batch + 1):
        inputs = sample_inputs(network, count, height, width)
        assert_agree(onnx.run(inputs), reference.run(inputs))


def test_cutting_a_batch_of_the_largest_inputs_changes_nothing(model, network):
    count, side = (2, 1280) if "detector" in network else (45, 112)
    inputs = sample_inputs(network, count, side, side)
    module = load_network(model.folder, network)
    with torch.inference_mode():
        whole = module(**{name: torch.from_numpy(array) for name, array in inputs.items()})
    expected = {name: tensor.numpy() for name, tensor in zip(module.outputs, whole, strict=True)}
    assert_agree(open_engine(model, network, "onnx-cpu").run(inputs), expected)


def test_an_empty_batch_gives_the_documented_shapes(model):
    tiles = open_engine(model, "detector", "onnx-cpu").run(sample_inputs("detector", 0, 64, 96))
    tracks = open_engine(model, "follower", "onnx-cpu").run(sample_inputs("follower", 0, 40, 40))
    assert {name: array.shape for name, array in (tiles | tracks).items()} == {
        "pedestrian": (0, 32, 48, 3),
        "vehicle": (0, 8, 12, 7),
        "peaks": (0, 4, 2),
        "looks": (0, 4),
        "motion": (0, 3),
        "template": (0, 32),
    }


@pytest.mark.parametrize("name", ["onnx-cpu", "torch"])
def test_takes_read_only_strided_and_double_inputs(model, name):
    engine = open_engine(model, "follower", name)
    inputs = sample_inputs("follower", 4, 32, 32)
    awkward = {key: array[::-1] for key, array in inputs.items()}
    awkward["history"] = awkward["history"].astype(np.float64)
    awkward["search"] = awkward["search"].copy()
    awkward["search"].flags.writeable = False
    assert_agree(engine.run(awkward), {key: array[::-1] for key, array in engine.run(inputs).items()})


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("search", np.zeros((2, 120, 120, 4), np.uint8), "has shape"),
        ("search", np.zeros((2, 16, 16, 4), np.uint8), "has shape"),
        ("search", np.zeros((2, 36, 36, 4), np.uint8), "has shape"),
        ("search", np.zeros((2, 32, 32), np.uint8), "has shape"),
        ("search", np.zeros((2, 32, 32, 4), np.float32), "give uint8"),
        ("memory", np.zeros((3, 32), np.float32), "batch sizes differ"),
        ("speed", np.zeros((2, 1), np.float32), "give exactly"),
    ],
)
def test_refuses_inputs_outside_the_profile(model, name, array, cause):
    with pytest.raises(InputError, match=cause):
        open_engine(model, "follower", "onnx-cpu").run(sample_inputs("follower", 2, 32, 32) | {name: array})


def test_the_shipped_model_is_a_current_export(model, network):
    assert model.profiles[network] == PROFILES[network]
    verify(open_engine(model, network, "onnx-cpu"), model.folder, network)


def test_threads_sleep_between_runs(model):
    engine = open_engine(model, "detector", "onnx-cpu", threads=2)
    inputs = sample_inputs("detector", 1, 128, 128)
    busy_s = []
    for _ in range(5):
        engine.run(inputs)
        start = time.process_time()
        time.sleep(0.05)
        busy_s.append(time.process_time() - start)
    assert min(busy_s) < 0.002


@without_gpu
def test_auto_takes_the_cpu_quietly_and_imports_nothing_heavy(model):
    script = f"""
import sys
from overflight_engines.engine import open_engine
from overflight_engines.model import load_model
print(open_engine(load_model({str(model.folder)!r}), "follower").name)
print(sorted({{"torch", "onnx", "tensorrt", "cuda"}} & sys.modules.keys()))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("onnx-cpu-int8\n[]\n", "")


@without_gpu
@pytest.mark.parametrize("name", ["tensorrt", "onnx-cuda"])
def test_a_named_gpu_engine_fails_without_a_gpu(model, name):
    with pytest.raises(InputError, match=f"--engine {name}: no NVIDIA GPU"):
        open_engine(model, "detector", name)


@without_gpu
def test_onnx_cuda_never_runs_on_the_cpu_when_its_libraries_are_missing(model, monkeypatch):
    monkeypatch.setattr("overflight_engines.engine.has_gpu", lambda: True)
    with pytest.raises(InputError, match=r"^--engine onnx-cuda: .*CUDA[^\n]*$"):
        open_engine(model, "detector", "onnx-cuda")


def test_the_torch_engine_names_its_extra_when_torch_is_missing(model, monkeypatch):
    monkeypatch.delitem(sys.modules, "overflight_engines.torch_engine")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\.\[torch\]"):
        open_engine(model, "detector", "torch")


def test_unknown_names_list_the_choices(model):
    with pytest.raises(InputError, match="tensorrt, onnx-cuda"):
        open_engine(model, "detector", "cuda")
    with pytest.raises(InputError, match="detector, follower"):
        open_engine(model, "tracker")
    with pytest.raises(InputError, match="no such folder or shipped model"):
        load_model("defualt")


@pytest.mark.parametrize(
    ("file", "content", "engine"),
    [
        ("model.json", None, "onnx-cpu"),
        ("model.json", b"{", "onnx-cpu"),
        ("model.json", b'{"format": 1}', "onnx-cpu"),
        ("model.json", b'{"format": 2}', "onnx-cpu"),
        ("detector.onnx", None, "onnx-cpu"),
        ("detector.onnx", b"cut short", "onnx-cpu"),
        ("detector.safetensors", b"cut short", "torch"),
        ("detector.check.safetensors", None, "torch"),
    ],
)
def test_a_damaged_model_gives_one_line_naming_the_file(model, tmp_path, file, content, engine):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    with pytest.raises(InputError, match=rf"^\S*/{file}: [^\n]*overflight-export[^\n]*$"):
        open_engine(load_model(str(folder)), "detector", engine)
