"""Runs a network with TensorRT, from the cache if it can and from a new build if not."""

import logging
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from overflight_engines.check import verify
from overflight_engines.interface import Engine, EngineError, Tensors
from overflight_engines.model import Model, onnx_path
from overflight_engines.tensorrt.cache import cache_entry
from overflight_engines.tensorrt.stream import Stream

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
        self._context: Any = None  # frees a refused engine's GPU memory, context before engine
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        _require(engine is not None, "load the engine")
        self._context = engine.create_execution_context()
        _require(self._context is not None, "reserve GPU memory for the engine")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._outputs = [name for name in names if engine.get_tensor_mode(name) == self._trt.TensorIOMode.OUTPUT]
        verify(self, model.folder, network)

    def _run_batch(self, inputs: Tensors) -> Tensors:
        context, stream = self._context, self._stream
        for name, array in inputs.items():
            _require(context.set_input_shape(name, array.shape), f"take {name} of shape {array.shape}")
            pinned, address = stream.reserve(name, array.shape, array.dtype)
            pinned[...] = array
            stream.upload(pinned, address)
            _require(context.set_tensor_address(name, address), f"bind {name}")
        outputs = {
            name: stream.reserve(name, tuple(context.get_tensor_shape(name)), np.float32) for name in self._outputs
        }
        for name, (_, address) in outputs.items():
            _require(context.set_tensor_address(name, address), f"bind {name}")
        _require(context.execute_async_v3(stream.handle), "run the engine")
        for pinned, address in outputs.values():
            stream.download(pinned, address)
        stream.wait()
        return {name: pinned for name, (pinned, _) in outputs.items()}


def _require(succeeded: bool, action: str) -> None:
    """TensorRT reports failure by returning False or None."""
    if not succeeded:
        raise EngineError(f"TensorRT could not {action}; its log above says why")
