"""Runs a network with TensorRT, from the cache if it can and from a new build if not."""

import logging
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from overflight_engines.check import verify
from overflight_engines.interface import MOST_GRAPHS, Engine, EngineError, Held, Tensors
from overflight_engines.model import Model, onnx_path
from overflight_engines.tensorrt.cache import cache_entry
from overflight_engines.tensorrt.launch import Launch, Shape, require
from overflight_engines.tensorrt.stream import Stream

PIECE_PIXELS = 1 << 20

log = logging.getLogger(__name__)


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


class TensorRtEngine(Engine):
    def __init__(self, model: Model, network: str) -> None:
        super().__init__("tensorrt", model.profiles[network], on_gpu=True)
        # The stream comes first: without a working driver it raises, where trt.Runtime would crash the process.
        self._stream = Stream(import_module("cuda.bindings.runtime"))
        self._trt = trt = import_module("tensorrt")
        if int(trt.__version__.split(".")[0]) < 10:
            raise EngineError(f"TensorRT {trt.__version__} is too old; install 10.3 or later")
        self._runtime = trt.Runtime(_logger(trt))
        self._launches: dict[tuple[object, ...], Launch] = {}
        self.cache = cache_entry(model, network, trt.__version__, self._stream.gpu())

        if (plan := self.cache.read()) is not None:
            try:
                self._load(plan, model, network)
                return
            except EngineError as error:
                log.warning("%s no longer works: %s", self.cache.path, error)

        from overflight_engines.tensorrt.builder import build_plan  # only a build needs the onnx package

        log.warning("building the %s for this GPU with TensorRT; this happens once and can take minutes", network)
        plan = build_plan(trt, _logger(trt), onnx_path(model.folder, network).read_bytes(), self.profile)
        self._load(plan, model, network)
        try:
            self.cache.write(plan)
        except OSError as error:
            log.warning("%s: %s, so the next start builds again; set XDG_CACHE_HOME", self.cache.path, error.strerror)

    def _load(self, plan: bytes, model: Model, network: str) -> None:
        self._forget_launches()  # of a refused engine: contexts go before their engine
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        require(self._engine is not None, "load the engine")
        self._scratch = self._stream.reserve_on_device("scratch", max(1, self._engine.device_memory_size_v2))
        verify(self, model.folder, network)

    def _upload(self, slot: str, frame: NDArray[np.int32]) -> int:
        """Each piece crosses to the GPU while the next is copied into pinned memory."""
        self._stream.wait()  # the slot's last frame may still be on its way
        pinned, address = self._stream.reserve(slot, frame.shape, frame.dtype)
        for start in range(0, len(frame), PIECE_PIXELS):
            piece = slice(start, start + PIECE_PIXELS)
            pinned[piece] = frame[piece]
            self._stream.upload(pinned[piece], address + start * frame.itemsize)
        return address

    def _run_batch(self, inputs: Tensors, held: dict[str, Held]) -> Tensors:
        stream, count = self._stream, len(next(iter(inputs.values())))
        shapes: dict[str, Shape] = {name: (frame.length,) for name, frame in held.items()}
        addresses = {name: frame.handle for name, frame in held.items()}
        for name, array in inputs.items():
            shapes[name] = self.padded(count), *array.shape[1:]
            pinned, addresses[name] = stream.reserve(name, shapes[name], array.dtype)
            pinned[:count], pinned[count:] = array, array[0]
            stream.upload(pinned, addresses[name])
        key = *shapes.values(), *(frame.handle for frame in held.values())
        if key not in self._launches:
            if len(self._launches) == MOST_GRAPHS:
                self._forget_launches()
            self._launches[key] = Launch(self._trt, self._engine, stream, self._scratch, shapes)
        launch = self._launches[key]
        outputs = {name: stream.reserve(name, shape, np.float32) for name, shape in launch.outputs.items()}
        launch.start(addresses | {name: address for name, (_, address) in outputs.items()})
        for pinned, address in outputs.values():
            stream.download(pinned[:count], address)
        stream.wait()
        return {name: pinned[:count] for name, (pinned, _) in outputs.items()}

    def _forget_launches(self) -> None:
        while self._launches:
            self._launches.popitem()[1].close()
