"""Makes the 8-bit graphs that a CPU runs by default."""

import logging
from collections.abc import Iterator

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from overflight.config import Config
from overflight.detection import Detector
from overflight.following import Follower
from overflight.ingestion import Ingestor
from overflight.simulator import Scene, fly
from overflight.tracking.associator import Associator
from overflight_engines.interface import Tensors
from overflight_engines.model import Model, onnx_path
from overflight_engines.onnx_engine import OnnxEngine

SHADOW_LENGTHS = (0, 0.8, 2.5)  # a calibration flight for each


class _Recorder(OnnxEngine):
    def __init__(self, model: Model, network: str) -> None:
        super().__init__(model, network, "onnx-cpu")
        self.seen: list[Tensors] = []

    def _run_batch(self, inputs: Tensors) -> Tensors:
        self.seen.append(inputs)
        return super()._run_batch(inputs)


class _Replay(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterator[Tensors]) -> None:
        self._batches = batches

    def get_next(self) -> Tensors | None:
        return next(self._batches, None)


def quantise(model: Model) -> None:
    """The layers' ranges are taken from simulated flights, so that exporting needs no data."""
    for network, batches in _record(model).items():
        graph = onnx.load(onnx_path(model.folder, network)).graph
        convolutions = [node.name for node in graph.node if node.op_type == "Conv"]
        logging.disable(logging.WARNING)  # advice that is not the user's to take
        try:
            quantize_static(
                onnx_path(model.folder, network),
                onnx_path(model.folder, network, int8=True),
                _Replay(iter(batches)),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"] if network == "detector" else ["Conv", "Relu"],
                # Eight bits cannot hold a logit and a sub-pixel offset on one scale.
                nodes_to_exclude=convolutions[-2 if network == "detector" else -1 :],
                per_channel=True,
                reduce_range=True,  # full 8-bit weights overflow on x86 CPUs without VNNI
                activation_type=QuantType.QUInt8,
            )
        finally:
            logging.disable(logging.NOTSET)


def _record(model: Model) -> dict[str, list[Tensors]]:
    """What each network is given while tracking."""
    config, engines = Config(), {network: _Recorder(model, network) for network in model.profiles}
    detector, follower = Detector(engines["detector"], config), Follower(engines["follower"], config)
    for seed, shadow_length in enumerate(SHADOW_LENGTHS, 2000):
        ingestor, associator, previous = Ingestor(model.gsd_m, model.gsd_m), Associator(config), None
        for frame in fly(Scene(640, 640, 250, 25, frames=3, seed=seed, shadow_length=shadow_length)):
            view = ingestor.ingest(frame.image, frame.number, frame.time_s, False)
            associator.update(view, detector.detect(view), follower.follow(previous, view, associator.queries()))
            previous = view
    return {network: engine.seen for network, engine in engines.items()}
