"""ONNX Runtime, on the CPU or through CUDA."""

import os

import onnxruntime

from overflight_engines.errors import InputError
from overflight_engines.interface import Engine, Tensors
from overflight_engines.model import Model, onnx_path


class OnnxEngine(Engine):
    def __init__(self, model: Model, network: str, threads: int | None = None) -> None:
        super().__init__("onnx-cpu", model.profiles[network], on_gpu=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or len(os.sched_getaffinity(0))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        path = onnx_path(model.folder, network)
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{path}: cannot be loaded; run `overflight-export onnx {model.folder}`") from error
        self._outputs = [output.name for output in self._session.get_outputs()]

    def _run_batch(self, inputs: Tensors) -> Tensors:
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))
