"""What every engine shares: checking the inputs, and cutting any batch into ones that it can run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from overflight_engines.errors import InputError
from overflight_engines.model import Profile

Tensors = dict[str, NDArray[Any]]  # by the names in the networks' docstrings, batch first

# About 200 follower rows: any more and the layers' outputs fall out of a CPU's cache.
CPU_BATCH_BYTES = 1 << 20
BATCH_RATIO = 4
MOST_GRAPHS = 128  # CUDA graphs an engine keeps; only frames that keep changing size make more


class EngineError(Exception):
    """Why an engine does not work on this machine, and the mend."""


@dataclass(frozen=True)
class Held:
    """A frame in the engine's own memory."""

    handle: Any
    length: int


class Engine(ABC):
    """One network, ready to run. Use it from one thread at a time."""

    def __init__(self, name: str, profile: Profile, on_gpu: bool) -> None:
        self.name = name
        self.profile = profile
        self.on_gpu = on_gpu
        self._frames = [name for name, allowed in profile.items() if allowed.is_frame]
        self._rows = {name: allowed for name, allowed in profile.items() if not allowed.is_frame}
        self.takes_frames = bool(self._frames)
        self.max_batch = min(allowed.largest[0] for allowed in self._rows.values())

    def hold(self, slot: str, frame: NDArray[np.int32]) -> Held:
        """Keeps a frame for later runs, in place of the one that `slot` had."""
        return Held(self._upload(slot, frame), len(frame))

    def run(self, given: Mapping[str, Any]) -> Tensors:
        """Takes a batch of any size, 0 included. The outputs are float32 and belong to the caller."""
        inputs = self._conform(given)
        held = {key: given[key] if isinstance(given[key], Held) else self.hold(key, given[key]) for key in self._frames}
        count = len(next(iter(inputs.values())))
        if count == 0:
            # No runtime takes an empty batch reliably, and only the network knows its output shapes.
            blank = {name: np.zeros((1, *array.shape[1:]), array.dtype) for name, array in inputs.items()}
            return {name: array[:0].copy() for name, array in self._run_batch(blank, held).items()}

        size = self.max_batch
        if not self.on_gpu:
            size = min(size, max(1, CPU_BATCH_BYTES // sum(array[0].nbytes for array in inputs.values())))
        outputs: Tensors = {}
        for start in range(0, count, size):
            rows = slice(start, start + size)
            for name, part in self._run_batch({name: array[rows] for name, array in inputs.items()}, held).items():
                if start == 0:
                    outputs[name] = np.empty((count, *part.shape[1:]), np.float32)
                outputs[name][rows] = part
        return outputs

    def padded(self, count: int) -> int:
        """The largest batch, or a quarter of it, and so on: on a GPU each size is a CUDA graph."""
        size = self.max_batch
        while size // BATCH_RATIO >= count:
            size //= BATCH_RATIO
        return size

    @abstractmethod
    def _upload(self, slot: str, frame: NDArray[np.int32]) -> Any:
        """Returns the handle that `_run_batch` will get back."""

    @abstractmethod
    def _run_batch(self, inputs: Tensors, held: dict[str, Held]) -> Tensors:
        """Runs 1 to max_batch contiguous rows. The next call may overwrite the outputs."""

    def _conform(self, inputs: Mapping[str, Any]) -> Tensors:
        """Every engine refuses what TensorRT would, so code that works on a CPU also works on a GPU."""
        if inputs.keys() != self.profile.keys():
            raise InputError(f"network inputs: got {sorted(inputs)}; give exactly {sorted(self.profile)}")
        for name, allowed in self._rows.items():
            array = inputs[name]
            if not np.can_cast(array.dtype, allowed.dtype, "safe" if allowed.dtype == "uint8" else "same_kind"):
                raise InputError(f"network input {name}: is {array.dtype}; give {allowed.dtype}")
            limits = zip(array.shape[1:], allowed.smallest[1:], allowed.largest[1:], allowed.step[1:], strict=False)
            fits = all(low <= size <= high and size % step == 0 for size, low, high, step in limits)
            if array.ndim != len(allowed.step) or not fits:
                raise InputError(
                    f"network input {name}: has shape {array.shape}; give rows from {allowed.smallest[1:]} "
                    f"to {allowed.largest[1:]} in steps of {allowed.step[1:]}"
                )
        counts = {name: len(inputs[name]) for name in self._rows}
        if len(set(counts.values())) > 1:
            raise InputError(f"network inputs: batch sizes differ, {counts}; give the same number of rows in each")
        return {name: np.ascontiguousarray(inputs[name], allowed.dtype) for name, allowed in self._rows.items()}
