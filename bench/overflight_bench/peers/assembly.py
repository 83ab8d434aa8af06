"""A tiled detector of YOLO's kind, followed by ByteTrack."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from overflight.arrays import Array
from overflight.config import Config
from overflight.detection import open_detector
from overflight.geometry import upright
from overflight.ingestion import make_ingestor
from overflight.sources.folder import list_images
from overflight.sources.images import read_image
from overflight_engines.errors import InputError

FRAMES = 4  # the first only warms up; the peer takes seconds for each
TILE_PX, STRIDE_PX = 640, 512  # 20 % overlap
SMALLEST_BOX_M = 1.5  # a walker's own box would not overlap itself half a second later
WEAKEST_SCORE = 0.25


@dataclass(frozen=True)
class Peer:
    onnx: Path  # takes (1, 3, 640, 640) floats
    python: Path  # has `trackers`

    def check(self) -> None:
        try:
            self._detect(self._session(), np.zeros((TILE_PX, TILE_PX, 3), np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"--peer-onnx {self.onnx}: not a graph that takes one 640 px picture") from error
        self._track([])

    def measure(self, flight: Path, config: Config) -> dict[str, float]:
        """Median milliseconds a frame. The peer is spared box decoding, suppression and registration."""
        paths, session, detect_ms = list_images(flight)[:FRAMES], self._session(), []
        for path in paths:
            began_s = time.perf_counter()
            self._detect(session, np.asarray(cv2.imread(str(path))))
            detect_ms.append(1000 * (time.perf_counter() - began_s))
        track_ms = self._track(_our_boxes(paths, config))
        return {"detect": round(float(np.median(detect_ms[1:])), 1), "track": round(float(np.median(track_ms[1:])), 1)}

    def _session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = os.process_cpu_count()
        return onnxruntime.InferenceSession(self.onnx, options, ["CPUExecutionProvider"])

    def _detect(self, session: onnxruntime.InferenceSession, image: Array) -> None:
        starts = (range(0, max(1, side - (TILE_PX - STRIDE_PX)), STRIDE_PX) for side in image.shape[:2])
        for top, left in product(*starts):
            tile = cv2.dnn.blobFromImage(image[top : top + TILE_PX, left : left + TILE_PX], 1 / 255, (TILE_PX, TILE_PX))
            session.run(None, {session.get_inputs()[0].name: tile})

    def _track(self, boxes: list[Array]) -> list[float]:
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, *boxes)
            line = [str(self.python), "-P", str(Path(__file__).with_name("bytetrack.py")), file.name]
            try:
                times_ms: list[float] = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
            except (OSError, subprocess.CalledProcessError) as error:
                raise InputError(
                    f"--peer-python {self.python}: cannot run ByteTrack; install `trackers` for it"
                ) from error
        return times_ms


def _our_boxes(paths: list[Path], config: Config) -> list[Array]:
    """Each frame's detections as corners and score, registered to the ground."""
    ingestor, detector, frames = make_ingestor(config, None), open_detector(config), []
    for index, path in enumerate(paths):
        first, *others = detector.detect(ingestor.ingest(read_image(path), index + 1, index, True))
        found = first.join(*others)
        half_m = np.maximum(upright(found.size_m, found.axis_rad), SMALLEST_BOX_M) / 2
        boxes_px = np.c_[found.xy_m - half_m, found.xy_m + half_m] / ingestor.source_gsd_m
        frames.append(np.c_[boxes_px, found.score][found.score >= WEAKEST_SCORE])
    return frames
