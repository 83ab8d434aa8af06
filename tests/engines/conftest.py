"""The model under test, and a simulated GPU that holds our calls to the real TensorRT and CUDA bindings."""

import ctypes
import platform
import re
import sys
from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np
import onnxruntime
import pytest

from overflight_engines.gpu import has_gpu
from overflight_engines.model import GRAPH_NAMES, load_model
from overflight_engines.tensorrt import builder
from overflight_engines.tensorrt.half_precision import to_half

ONNX_TYPES = {"tensor(uint8)": np.uint8, "tensor(int32)": np.int32, "tensor(float)": np.float32}
PYBIND_TYPES = {"str": str, "tuple": tuple, "int": int, "SupportsInt": int, "Buffer": bytes, "buffer": bytes}


@pytest.fixture(scope="session")
def model():
    return load_model("default")


@pytest.fixture(params=GRAPH_NAMES)
def network(request):
    return request.param


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "overflight" / "tensorrt"


@pytest.fixture(scope="session")
def rtx():
    if platform.machine() != "x86_64":
        pytest.skip("the TensorRT-RTX wheels are for x86-64")
    return import_module("tensorrt_rtx_bindings")


@pytest.fixture
def simulated_gpu(rtx, monkeypatch):
    """TensorRT-RTX really builds. What it builds cannot be loaded here, so ONNX Runtime runs the same FP16 graph."""
    if has_gpu():
        pytest.skip("the simulation hands made-up addresses to CUDA, which only a machine without a GPU ignores")
    gpu = SimulatedGpu(rtx)
    build_plan = builder.build_plan

    def build_and_remember(trt, logger, graph, profile):
        plan = build_plan(trt, logger, graph, profile)
        gpu.graphs[plan] = to_half(graph)
        gpu.builds += 1
        return plan

    monkeypatch.setattr(builder, "build_plan", build_and_remember)
    monkeypatch.setattr("overflight_engines.engine.has_gpu", lambda: True)
    monkeypatch.setitem(sys.modules, "tensorrt", gpu.trt)
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", CheckedCudart(gpu))
    return gpu


class Checked:
    """Lets through only the attributes that a real pybind11 class has, and calls that fit one of its overloads."""

    def __init__(self, real_class, stand_in):
        self._real_class, self._stand_in = real_class, stand_in

    def __getattr__(self, name):
        real, value = getattr(self._real_class, name), getattr(self._stand_in, name)
        if isinstance(real, property):
            return value

        def call(*arguments):
            overloads = re.findall(rf"{name}\(self: [\w.]+(.*)\) -> ", real.__doc__)
            assert any(fits(arguments, overload) for overload in overloads), (name, arguments, overloads)
            return value(*arguments)

        return call


def fits(arguments, overload):
    parameters = re.findall(r", \w+: (?:\w+\.)*(\w+)( =)?", overload)
    required = sum(not default for _, default in parameters)
    return required <= len(arguments) <= len(parameters) and all(
        isinstance(argument, PYBIND_TYPES.get(kind, ())) or type(argument).__name__ == kind
        for argument, (kind, _) in zip(arguments, parameters, strict=False)
    )


class CheckedCudart:
    """Makes each call for real first: without a driver the bindings still convert the arguments and shape a result."""

    def __init__(self, gpu):
        self._gpu = gpu

    def __getattr__(self, name):
        real = getattr(self._gpu.cudart, name)
        if isinstance(real, type):
            return real

        def call(*arguments):
            refusal = real(*arguments)
            if name in self._gpu.failing:
                return refusal
            result = getattr(self._gpu, name)(*arguments)
            answer = (self._gpu.cudart.cudaError_t.cudaSuccess, *([] if result is None else [result]))
            assert len(answer) == len(refusal)
            return answer

        return call


def within(pool, address, size):
    return any(start <= address and address + size <= start + len(memory) for start, memory in pool.items())


class SimulatedGpu:
    """Keeps host and device memory apart, checks every copy's bounds, and does no queued work until it is awaited."""

    def __init__(self, rtx):
        self.cudart = import_module("cuda.bindings.runtime")
        self.lean = import_module("tensorrt_lean_bindings")
        self.name = b"Simulated GPU"
        self.failing = set()  # names of the calls that fail
        self.output_error = 0.0
        self.graphs, self.builds = {}, 0
        self.pinned, self.device, self.allocations = {}, {}, 0
        self.stream, self.queue = self.cudart.cudaStream_t(7), []
        self.capturing, self.recordings, self.replays, self.uploaded_bytes = False, {}, 0, 0
        self.trt = ModuleType("tensorrt")
        vars(self.trt).update(
            {name: getattr(rtx, name) for name in ("Builder", "Logger", "NetworkDefinitionCreationFlag", "OnnxParser")},
            __version__=self.lean.__version__,
            ExecutionContextAllocationStrategy=self.lean.ExecutionContextAllocationStrategy,
            Runtime=lambda logger: Checked(self.lean.Runtime, self),
        )

    def deserialize_cuda_engine(self, plan):
        if plan not in self.graphs:
            return None
        return Checked(self.lean.ICudaEngine, SimulatedEngine(self, self.graphs[plan]))

    def cudaGetDevice(self):
        return 0

    def cudaGetDeviceProperties(self, device):
        properties = self.cudart.cudaDeviceProp()
        properties.name, properties.major, properties.minor = self.name.ljust(256, b"\0"), 8, 7
        return properties

    def cudaStreamCreate(self):
        return self.stream

    def cudaStreamDestroy(self, stream):
        assert stream is self.stream

    def cudaStreamSynchronize(self, stream):
        assert stream is self.stream and not self.capturing
        while self.queue:
            self.queue.pop(0)()

    def cudaStreamBeginCapture(self, stream, mode):
        assert stream is self.stream and not self.queue
        self.capturing = True

    def cudaStreamEndCapture(self, stream):
        number = max(self.recordings, default=0) + 1
        self.recordings[number], self.queue, self.capturing = self.queue, [], False
        return self.cudart.cudaGraph_t(number)

    def cudaGraphInstantiate(self, graph, flags):
        return self.cudart.cudaGraphExec_t(int(graph))

    def cudaGraphDestroy(self, graph):
        assert int(graph) in self.recordings

    def cudaGraphExecDestroy(self, graph):
        del self.recordings[int(graph)]

    def cudaGraphLaunch(self, graph, stream):
        self.queue += self.recordings[int(graph)]
        self.replays += 1

    def cudaMallocHost(self, size):
        return self._allocate(self.pinned, size)

    def cudaMalloc(self, size):
        return self._allocate(self.device, size)

    def cudaFreeHost(self, address):
        del self.pinned[address]

    def cudaFree(self, address):
        del self.device[address]

    def cudaMemcpyAsync(self, destination, source, size, direction, stream):
        uploading = direction == self.cudart.cudaMemcpyKind.cudaMemcpyHostToDevice
        host, device = (source, destination) if uploading else (destination, source)
        assert stream is self.stream and within(self.pinned, host, size) and within(self.device, device, size)
        self.uploaded_bytes += size * uploading
        self.queue.append(lambda: ctypes.memmove(destination, source, size))

    def _allocate(self, pool, size):
        memory = np.full(size, 255, np.uint8)  # NaN, if it is ever read as a float
        pool[memory.ctypes.data] = memory
        self.allocations += 1
        return memory.ctypes.data


class SimulatedEngine:
    device_memory_size_v2 = 1000

    def __init__(self, gpu, graph):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.gpu, self.session = gpu, onnxruntime.InferenceSession(graph, options)
        self.inputs = {i.name: ONNX_TYPES[i.type] for i in self.session.get_inputs()}
        self.outputs = [output.name for output in self.session.get_outputs()]
        self.num_io_tensors = len(self.inputs) + len(self.outputs)

    def get_tensor_name(self, index):
        return [*self.inputs, *self.outputs][index]

    def create_execution_context(self, strategy):
        if "create_execution_context" in self.gpu.failing:
            return None
        return Checked(self.gpu.lean.IExecutionContext, SimulatedContext(self))


class SimulatedContext:
    def __init__(self, engine):
        self.gpu, self.session, self.inputs, self.outputs = engine.gpu, engine.session, engine.inputs, engine.outputs
        self.shapes, self.addresses, self.scratch = {}, {}, None

    def set_device_memory(self, address, size):
        self.scratch = address, size

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return True

    def get_tensor_shape(self, name):
        (count,) = {self.shapes[name][0] for name in self.inputs if len(self.shapes[name]) > 1}
        row = {name: np.zeros((1, *self.shapes[name][1:]), dtype) for name, dtype in self.inputs.items()}
        self.shapes[name] = (count, *self.session.run([name], row)[0].shape[1:])
        return self.gpu.lean.Dims(self.shapes[name])

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def execute_async_v3(self, stream_handle):
        assert stream_handle == int(self.gpu.stream)
        if "execute_async_v3" in self.gpu.failing:
            return False
        self.gpu.queue.append(partial(self._execute, dict(self.addresses)))  # a CUDA graph freezes them
        return True

    def _execute(self, addresses):
        def on_device(name, dtype):
            return np.ndarray(self.shapes[name], dtype, self.gpu.device[addresses[name]])

        assert within(self.gpu.device, *self.scratch)
        results = self.session.run(None, {name: on_device(name, dtype) for name, dtype in self.inputs.items()})
        for name, result in zip(self.outputs, results, strict=True):
            on_device(name, np.float32)[...] = result + self.gpu.output_error
