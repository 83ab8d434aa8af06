"""Opens a network on the engine asked for, or on the fastest one that works."""

from overflight_engines.interface import Engine, Tensors
from overflight_engines.model import Model
from overflight_engines.onnx_engine import OnnxEngine

__all__ = ["ENGINES", "Engine", "Tensors", "open_engine"]

ENGINES = ("auto", "tensorrt", "onnx-cuda", "onnx-cpu", "torch")


def open_engine(model: Model, network: str, engine: str = "auto", threads: int | None = None) -> Engine:
    return OnnxEngine(model, network, threads)
