"""PyTorch on a GPU, in FP16. The layers are too small to launch one by one, so each shape is a CUDA graph."""

from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from overflight_engines.interface import MOST_GRAPHS, Engine, Held, Tensors
from overflight_engines.model import Model
from overflight_engines.torch_engine import as_tensor, load_network, output_names

FOLLOWER_BATCH = 2048  # a graph of fewer tracks takes nearly as long


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    outputs: list[Tensor]


class TorchCudaEngine(Engine):
    def __init__(self, model: Model, network: str) -> None:
        super().__init__("torch", model.profiles[network], on_gpu=True)
        if network.startswith("follower"):
            self.max_batch = FOLLOWER_BATCH
        self._module = load_network(model.folder, network).cuda()
        # A graph reads fixed addresses. With room there for any frame, one graph serves every frame.
        self._rooms = {
            name: torch.empty(self.profile[name].largest, dtype=torch.int32, device="cuda") for name in self._frames
        }
        self._lodgers: dict[str, Held] = {}
        self._recordings: dict[tuple[tuple[int, ...], ...], _Recording] = {}
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def _upload(self, slot: str, frame: NDArray[Any]) -> Tensor:
        return as_tensor(frame).pin_memory().cuda(non_blocking=True)

    @torch.inference_mode()
    def _run_batch(self, inputs: Tensors, held: dict[str, Held]) -> Tensors:
        for name, frame in held.items():
            if self._lodgers.get(name) is not frame:
                self._rooms[name][: frame.length], self._lodgers[name] = frame.handle, frame
        count = len(next(iter(inputs.values())))
        shapes = tuple((self.padded(count), *array.shape[1:]) for array in inputs.values())
        if shapes not in self._recordings:
            if len(self._recordings) == MOST_GRAPHS:
                self._recordings.clear()
            self._recordings[shapes] = self._record(inputs, shapes)
        recording = self._recordings[shapes]
        for name, array in inputs.items():
            recording.inputs[name][:count].copy_(as_tensor(array), non_blocking=True)
        recording.graph.replay()
        outputs = [each[:count].to("cpu", non_blocking=True) for each in recording.outputs]
        torch.cuda.synchronize()
        return {name: each.numpy() for name, each in zip(output_names(self._module), outputs, strict=True)}

    def _record(self, like: Tensors, shapes: tuple[tuple[int, ...], ...]) -> _Recording:
        inputs = {
            name: as_tensor(array).new_zeros(shape, device="cuda")
            for (name, array), shape in zip(like.items(), shapes, strict=True)
        }

        def work() -> list[Tensor]:
            with torch.autocast("cuda", torch.float16, cache_enabled=False):
                return [each.float().contiguous() for each in self._module(**inputs, **self._rooms)]

        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            work()  # cuDNN sets itself up in the first run, which therefore cannot be the recorded one
            # The graphs run in turn, and so share their memory.
            graph.capture_begin(pool=next((each.graph.pool() for each in self._recordings.values()), None))
            outputs = work()
            graph.capture_end()
        torch.cuda.synchronize()
        return _Recording(graph, inputs, outputs)
