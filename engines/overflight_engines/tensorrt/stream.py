"""A CUDA stream, and a reused pair of buffers for each tensor that crosses it."""

import ctypes
import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from overflight_engines.interface import EngineError


@dataclass(frozen=True)
class Buffer:
    host: int  # pinned, so that copies run at full speed and do not block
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
        if name in self._buffers and self._buffers[name].capacity_bytes < size:
            _free(self._cudart, self._buffers.pop(name))
        if name not in self._buffers:
            capacity = 1 << (size - 1).bit_length()  # a growing crowd then reallocates a few times, not every frame
            host, device = self._call("cudaMallocHost", capacity), self._call("cudaMalloc", capacity)
            self._buffers[name] = Buffer(int(host), int(device), capacity)
        buffer = self._buffers[name]
        memory = memoryview((ctypes.c_byte * size).from_address(buffer.host))
        return np.frombuffer(memory, dtype).reshape(shape), buffer.device

    def upload(self, array: NDArray[Any], address: int) -> None:
        self._copy(address, array.ctypes.data, array.nbytes, self._cudart.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self, array: NDArray[Any], address: int) -> None:
        self._copy(array.ctypes.data, address, array.nbytes, self._cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def wait(self) -> None:
        self._call("cudaStreamSynchronize", self._stream)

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
    cudart.cudaFreeHost(buffer.host)
    cudart.cudaFree(buffer.device)


def _release(cudart: Any, stream: Any, buffers: dict[str, Buffer]) -> None:
    for buffer in buffers.values():
        _free(cudart, buffer)
    cudart.cudaStreamDestroy(stream)
