"""Opens a network on the engine asked for, or on the fastest one that works."""

import logging

from overflight_engines.check import verify
from overflight_engines.errors import InputError
from overflight_engines.gpu import has_gpu
from overflight_engines.interface import Engine, EngineError, Tensors
from overflight_engines.model import ON_DEVICE, Model
from overflight_engines.onnx_engine import OnnxEngine
from overflight_engines.tensorrt.runtime import TensorRtEngine

__all__ = ["ENGINES", "Engine", "Tensors", "open_engine"]

ENGINES = ("auto", "tensorrt", "onnx-cuda", "onnx-cpu-int8", "onnx-cpu", "torch")
GPU_ENGINES = ("tensorrt", "onnx-cuda", "torch")  # fastest first

log = logging.getLogger(__name__)


def open_engine(
    model: Model, network: str, engine: str = "auto", threads: int | None = None, frames: bool = False
) -> Engine:
    """An engine asked for by name runs or raises InputError; only `auto` moves on to the next.

    `threads` limits a CPU engine, which otherwise uses every core that this process may run on. With `frames`,
    a GPU gets the graph that cuts its own input out of whole frames; `takes_frames` tells.
    """
    if engine not in ENGINES:
        raise InputError(f"--engine {engine}: unknown; choose from {', '.join(ENGINES)}")
    if network not in model.profiles:
        raise InputError(f"network {network}: not in {model.folder}; choose from {', '.join(model.profiles)}")
    for_gpu = network + ON_DEVICE * (frames and has_gpu())
    if engine != "auto":
        try:
            return _open(model, for_gpu if engine in GPU_ENGINES else network, engine, threads)
        except EngineError as error:
            raise InputError(f"--engine {engine}: {error}") from error

    for candidate in GPU_ENGINES if has_gpu() else ():
        try:
            if (opened := _open(model, for_gpu, candidate, threads)).on_gpu:
                return opened
        except EngineError as error:
            log.warning("not using %s for the %s: %s", candidate, network, error)
    return _open(model, network, "onnx-cpu-int8", threads)


def _open(model: Model, network: str, engine: str, threads: int | None) -> Engine:
    if engine in ("onnx-cpu-int8", "onnx-cpu"):
        return OnnxEngine(model, network, engine, threads)
    if engine != "torch" and not has_gpu():
        raise EngineError("no NVIDIA GPU or driver found; check nvidia-smi, or use --engine auto")
    opened: Engine
    try:
        if engine == "tensorrt":
            return TensorRtEngine(model, network)  # verifies itself, before it caches a build
        if engine == "torch":
            import torch

            from overflight_engines.torch_cuda import TorchCudaEngine
            from overflight_engines.torch_engine import TorchEngine

            opened = (
                TorchCudaEngine(model, network) if torch.cuda.is_available() else TorchEngine(model, network, threads)
            )
        else:
            opened = OnnxEngine(model, network, engine, threads)
        verify(opened, model.folder, network)
    except EngineError, InputError:
        raise
    except ImportError as error:
        raise EngineError(f"{_one_line(error)}; run `pip install '.[{engine}]'` in Overflight's folder") from error
    except Exception as error:  # a broken CUDA installation raises nearly anything
        raise EngineError(f"{_one_line(error)}; check the CUDA installation or choose another engine") from error
    return opened


def _one_line(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
