"""A CUDA stream, and a reused pair of buffers for each tensor that crosses it."""

import ctypes
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from overflight_engines.interface import EngineError


@dataclass(frozen=True)
class Buffer:
    host: int | None  # pinned, so that copies run at full speed and do not block
    device: int
    capacity_bytes: int


class Stream:
    """`cudart` is cuda.bindings.runtime. Work is queued; none of it is done for sure until `wait` returns."""

    def __init__(self, cudart: Any) -> None:
        self._cudart = cudart
        self._buffers: dict[str, Buffer] = {}
        self._stream = self._call("cudaStreamCreate")
        self.handle = int(self._stream)
        # At exit the driver frees everything itself, and may already be gone.
        weakref.finalize(self, _release, cudart, self._stream, self._buffers).atexit = False

    def gpu(self) -> str:
        properties = self._call("cudaGetDeviceProperties", self._call("cudaGetDevice"))
        return f"{properties.name.decode()} sm_{properties.major}{properties.minor}"

    def reserve(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[NDArray[Any], int]:
        """The tensor's pinned array and device address. Both hold until the tensor is next reserved."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        # Rounded up, so that a growing crowd reallocates a few times, not every frame.
        buffer = self._buffer(name, 1 << (size - 1).bit_length(), pinned=True)
        assert buffer.host is not None
        memory = memoryview((ctypes.c_byte * size).from_address(buffer.host))
        return np.frombuffer(memory, dtype).reshape(shape), buffer.device

    def reserve_on_device(self, name: str, size: int) -> int:
        return self._buffer(name, size, pinned=False).device

    def record(self, work: Callable[[], None]) -> Any:
        """What `work` would queue, as a CUDA graph to `replay`. None of it is done now."""
        mode = self._cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self._call("cudaStreamBeginCapture", self._stream, mode)
        try:
            work()
        finally:
            recording = self._call("cudaStreamEndCapture", self._stream)
        graph = self._call("cudaGraphInstantiate", recording, 0)
        self._call("cudaGraphDestroy", recording)
        return graph

    def replay(self, graph: Any) -> None:
        self._call("cudaGraphLaunch", graph, self._stream)

    def discard(self, graph: Any) -> None:
        self._call("cudaGraphExecDestroy", graph)

    def upload(self, array: NDArray[Any], address: int) -> None:
        self._copy(address, array.ctypes.data, array.nbytes, self._cudart.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self, array: NDArray[Any], address: int) -> None:
        self._copy(array.ctypes.data, address, array.nbytes, self._cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self._stream)

    def _buffer(self, name: str, size: int, pinned: bool) -> Buffer:
        if name in self._buffers and self._buffers[name].capacity_bytes < size:
            _free(self._cudart, self._buffers.pop(name))
        if name not in self._buffers:
            host = int(self._call("cudaMallocHost", size)) if pinned else None
            self._buffers[name] = Buffer(host, int(self._call("cudaMalloc", size)), size)
        return self._buffers[name]

    def _copy(self, destination: int, source: int, size: int, direction: Any) -> None:
        self._call("cudaMemcpyAsync", destination, source, size, direction, self._stream)

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._cudart, function)(*arguments)
        if status != self._cudart.cudaError_t.cudaSuccess:
            raise EngineError(
                f"{function} gave {status.name}; check free GPU memory, and that cuda-bindings is no newer "
                "in its major version than the CUDA that nvidia-smi shows"
            )
        return results[0] if results else None


def _free(cudart: Any, buffer: Buffer) -> None:
    if buffer.host is not None:
        cudart.cudaFreeHost(buffer.host)
    cudart.cudaFree(buffer.device)


def _release(cudart: Any, stream: Any, buffers: dict[str, Buffer]) -> None:
    for buffer in buffers.values():
        _free(cudart, buffer)
    cudart.cudaStreamDestroy(stream)
