"""An engine bound to one set of shapes and addresses, and recorded as a CUDA graph."""

import logging
from typing import Any

from overflight_engines.interface import EngineError
from overflight_engines.tensorrt.stream import Stream

Shape = tuple[int, ...]

log = logging.getLogger(__name__)


class Launch:
    """A graph freezes its context's state, so each has its own. They run in turn, and so share their scratch memory."""

    def __init__(self, trt: Any, engine: Any, stream: Stream, scratch: int, shapes: dict[str, Shape]) -> None:
        self._stream = stream
        self._context = context = engine.create_execution_context(trt.ExecutionContextAllocationStrategy.USER_MANAGED)
        require(context is not None, "reserve GPU memory for the engine")
        context.set_device_memory(scratch, engine.device_memory_size_v2)
        for name, shape in shapes.items():
            require(context.set_input_shape(name, shape), f"take {name} of shape {shape}")
        names = (engine.get_tensor_name(index) for index in range(engine.num_io_tensors))
        self.outputs = {name: tuple(context.get_tensor_shape(name)) for name in names if name not in shapes}
        self._addresses: dict[str, int] = {}
        self._graph: Any = None

    def start(self, addresses: dict[str, int]) -> None:
        if addresses != self._addresses:
            self._record(addresses)
        elif self._graph is None:
            self._enqueue()
        else:
            self._stream.replay(self._graph)

    def close(self) -> None:
        if self._graph is not None:
            self._stream.discard(self._graph)
        self._graph = None

    def _record(self, addresses: dict[str, int]) -> None:
        """TensorRT sets itself up in the first run, which therefore cannot be the recorded one."""
        self.close()
        for name, address in addresses.items():
            require(self._context.set_tensor_address(name, address), f"bind {name}")
        self._enqueue()
        self._stream.wait()
        self._addresses = addresses
        try:
            self._graph = self._stream.record(self._enqueue)
        except EngineError as error:
            log.debug("running without a CUDA graph: %s", error)

    def _enqueue(self) -> None:
        require(self._context.execute_async_v3(self._stream.handle), "run the engine")


def require(succeeded: bool, action: str) -> None:
    """TensorRT reports failure by returning False or None."""
    if not succeeded:
        raise EngineError(f"TensorRT could not {action}; its log above says why")
