"""The builder against TensorRT-RTX; the runtime and the cache on the simulated GPU of conftest.py."""

import gc
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from overflight_engines.check import agree
from overflight_engines.engine import open_engine
from overflight_engines.errors import InputError
from overflight_engines.interface import EngineError
from overflight_engines.model import SHIPPED, load_model, onnx_path
from overflight_engines.tensorrt.builder import build_plan
from overflight_engines.tensorrt.cache import cache_entry
from overflight_export.cli import app
from overflight_export.profiles import sample_inputs


@pytest.fixture(scope="module")
def logger(rtx):
    return rtx.Logger(rtx.Logger.ERROR)


@pytest.mark.parametrize("name", sorted({"default", *(folder.name for folder in SHIPPED.glob("*/"))}))
def test_every_shipped_graph_builds(rtx, logger, name, network):
    model = load_model(name)
    graph = onnx_path(model.folder, network).read_bytes()
    assert len(build_plan(rtx, logger, graph, model.profiles[network])) > len(graph) / 2


def test_a_graph_that_does_not_parse_says_why(rtx, logger, model):
    graph = onnx.load(onnx_path(model.folder, "detector"))
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Unheard"
    with pytest.raises(EngineError, match=r"cannot read the graph \(.+\)"):
        build_plan(rtx, logger, graph.SerializeToString(), model.profiles["detector"])


def test_a_build_that_fails_raises(rtx, logger, model):
    profile = model.profiles["follower"]
    clashing = profile | {"flags": replace(profile["flags"], smallest=(600, 3), usual=(600, 3), largest=(600, 3))}
    with pytest.raises(EngineError, match="could not build"):
        build_plan(rtx, logger, onnx_path(model.folder, "follower").read_bytes(), clashing)


def test_the_runtime_matches_the_cpu_as_batches_and_sizes_change(simulated_gpu, model, network):
    engine, cpu = open_engine(model, network), open_engine(model, network, "onnx-cpu")
    assert engine.name == "tensorrt"
    sizes = [(0, 32), (2, 96), (engine.max_batch + 1, 32), (1, 48)]
    batches = [sample_inputs(network, count, side, side) for count, side in sizes]
    results = [engine.run(inputs) for inputs in batches]  # all first: a later run must not touch an earlier result
    for inputs, actual in zip(batches, results, strict=True):
        for name, expected in cpu.run(inputs).items():
            assert actual[name].shape == expected.shape and agree(actual[name], expected)


def test_buffers_are_reused_and_freed(simulated_gpu, model):
    engine = open_engine(model, "follower", "tensorrt")
    engine.run(sample_inputs("follower", 40, 48, 48))
    allocations = simulated_gpu.allocations
    for count in (40, 3, 39, 41):
        engine.run(sample_inputs("follower", count, 32, 32))
    assert simulated_gpu.allocations == allocations
    assert simulated_gpu.replays == 2  # 39 and 41 are padded to the size that was recorded for 40
    del engine
    gc.collect()
    assert not simulated_gpu.pinned and not simulated_gpu.device


def test_building_ahead_of_time_spares_the_first_run_a_build(simulated_gpu, model, cache_folder):
    result = CliRunner().invoke(app, ["tensorrt", "--model", str(model.folder)], catch_exceptions=False)
    assert [str(path) in result.stdout for path in cache_folder.iterdir()] == [True, True]
    for network in ("detector", "follower"):
        open_engine(model, network, "tensorrt", frames=True)
    assert simulated_gpu.builds == 2


@pytest.mark.parametrize("change", ["cut short", "refused by TensorRT", "other GPU", "other version"])
def test_a_cache_that_does_not_fit_is_rebuilt_once(simulated_gpu, model, change):
    path = open_engine(model, "follower", "tensorrt").cache.path
    match change:
        case "cut short":
            path.write_bytes(path.read_bytes()[:-1])
        case "refused by TensorRT":
            simulated_gpu.graphs.clear()
        case "other GPU":
            simulated_gpu.name = b"Another GPU"
        case "other version":
            simulated_gpu.trt.__version__ = "10.3.0"
    for _ in range(2):
        open_engine(model, "follower", "tensorrt")
    assert simulated_gpu.builds == 2


def test_a_cached_plan_is_read_only_whole_and_under_its_own_key(model):
    entry = cache_entry(model, "detector", "11.4", "A")
    entry.write(b"plan")
    assert entry.read() == b"plan"
    smaller = {"pixels": replace(model.profiles["detector"]["pixels"], largest=(4, 512, 512, 4))}
    for other in (
        cache_entry(model, "detector", "10.3", "A"),
        cache_entry(model, "detector", "11.4", "B"),
        cache_entry(replace(model, hashes={"detector": "0" * 64}), "detector", "11.4", "A"),
        cache_entry(replace(model, profiles={"detector": smaller}), "detector", "11.4", "A"),
    ):
        assert other.path != entry.path
        other.path.write_bytes(entry.path.read_bytes())
        assert other.read() is None
    entry.path.write_bytes(entry.path.read_bytes()[:-1])
    assert entry.read() is None


def test_an_unwritable_cache_stops_a_build_ahead_of_time_but_not_a_run(simulated_gpu, model, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert open_engine(model, "detector").name == "tensorrt"
    assert "XDG_CACHE_HOME" in caplog.text
    with pytest.raises(InputError, match="cannot be written"):
        CliRunner().invoke(app, ["tensorrt", "--model", str(model.folder)], catch_exceptions=False)


@pytest.mark.parametrize("error", [1.0, np.nan])
def test_an_engine_with_wrong_outputs_is_neither_used_nor_cached(simulated_gpu, model, cache_folder, error):
    simulated_gpu.output_error = error
    with pytest.raises(InputError, match="misses the CPU's"):
        open_engine(model, "follower", "tensorrt")
    assert not cache_folder.exists()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("cudaStreamCreate", "cudaStreamCreate gave cudaError"),
        ("cudaMalloc", "cudaMalloc gave cudaError"),
        ("create_execution_context", "could not reserve GPU memory"),
        ("execute_async_v3", "could not run"),
    ],
)
def test_a_failing_call_is_reported(simulated_gpu, model, call, cause):
    simulated_gpu.failing.add(call)
    with pytest.raises(InputError, match=f"^--engine tensorrt: .*{cause}"):
        open_engine(model, "follower", "tensorrt")


def test_an_engine_that_cannot_be_recorded_still_runs(simulated_gpu, model):
    simulated_gpu.failing.add("cudaGraphInstantiate")
    engine, inputs = open_engine(model, "follower", "tensorrt"), sample_inputs("follower", 5, 32, 32)
    engine.run(sample_inputs("follower", 6, 32, 32))
    assert agree(engine.run(inputs)["template"], open_engine(model, "follower", "onnx-cpu").run(inputs)["template"])
    assert simulated_gpu.replays == 0


def test_auto_passes_over_broken_engines_and_says_why(simulated_gpu, model, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert open_engine(model, "follower").name == "onnx-cpu-int8"
    assert ".[tensorrt]" in caplog.text
    assert "not using onnx-cuda" in caplog.text
