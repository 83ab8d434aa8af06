"""The stored check: a few inputs and what the CPU made of them, which any other engine must reproduce."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from overflight_engines.errors import InputError
from overflight_engines.interface import Engine, EngineError, Tensors
from overflight_engines.model import check_path

# FP16 rounding stays well inside these; a wrong kernel, layout or weight misses by far more.
ABSOLUTE_TOLERANCE = 0.1
RELATIVE_TOLERANCE = 0.02
TIED_SHARE = 0.05  # rounding may choose the other of two nearly equal peaks


def write_check(folder: Path, network: str, inputs: Tensors, outputs: Tensors) -> None:
    check_path(folder, network).write_bytes(save({**inputs, **outputs}))


def agree(actual: NDArray[np.float32], expected: NDArray[np.float32]) -> bool:
    close = np.isclose(actual, expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
    return bool(np.isfinite(actual).all() and (~close).sum() <= TIED_SHARE * close.size)


def verify(engine: Engine, folder: Path, network: str) -> None:
    """Raises EngineError unless the engine gives the stored outputs."""
    path = check_path(folder, network)
    try:
        stored = load(path.read_bytes())
        inputs = {name: stored.pop(name) for name in engine.profile}
    except (KeyError, OSError, SafetensorError) as error:
        raise InputError(f"{path}: missing or damaged; run `overflight-export onnx {folder}`") from error
    outputs = engine.run(inputs)
    for name, expected in stored.items():
        if name not in outputs or outputs[name].shape != expected.shape:
            cause = f"has no output {name} of shape {expected.shape}"
        elif not agree(outputs[name], expected):
            cause = f"misses the CPU's {name} by {np.abs(outputs[name] - expected).max():.3g}"
        else:
            continue
        raise EngineError(f"the {network} {cause} in {path}; export the model again or choose another engine")
