"""Times each stage alone, in one process. In the pipeline, detect and follow share the cores."""

import time
from dataclasses import dataclass

import numpy as np

from overflight.arrays import Array
from overflight.config import Config
from overflight.detection import Detections, open_detector
from overflight.following import open_follower
from overflight.geometry import upright
from overflight.ingestion import make_ingestor
from overflight.sources.images import read_image
from overflight.sources.listing import list_images
from overflight.tracking.associator import Associator
from overflight_bench.latency.flights import STEP_S, Flight

PARTS = "decode", "ingest", "detect", "follow", "associate"
FRAMES, SETTLING_FRAMES = 10, 2  # young tracks search far wider


@dataclass(frozen=True)
class Alone:
    median_ms: dict[str, float]
    followed: int  # tracks a frame
    boxes: list[Array]  # for each frame (n, 5): the corners of each strong detection on the ground, and its score


def time_stages(flight: Flight, engine: str, model: str) -> Alone:
    config = Config.model_validate({"gsd_m": flight.gsd_m, "engine": engine, "model": model})
    ingestor, detector, follower = make_ingestor(config, None), open_detector(config), open_follower(config)
    associator, previous, spent_s, followed, boxes = Associator(config), None, [], [], []
    for index, path in enumerate(list_images(flight.folder)[:FRAMES]):
        queries, marks_s = associator.queries(), [time.perf_counter()]

        def timed[Result](result: Result, marks_s: list[float] = marks_s) -> Result:
            marks_s.append(time.perf_counter())
            return result

        view = timed(ingestor.ingest(timed(read_image(path)), index + 1, STEP_S * index, False))
        found = timed(detector.detect(view))
        timed(associator.update(view, found, timed(follower.follow(previous, view, queries))))
        previous = view
        spent_s.append(np.diff(marks_s))
        followed.append(sum(each.followed.sum() for each in queries))
        boxes.append(_strong_boxes(found, config))
    median_ms = (1000 * np.median(spent_s[SETTLING_FRAMES:], 0)).round(1).tolist()
    return Alone(dict(zip(PARTS, median_ms, strict=True)), int(np.median(followed[SETTLING_FRAMES:])), boxes)


def _strong_boxes(found: list[Detections], config: Config) -> Array:
    """Only those that we would publish at once: weaker ones would slow the peers, whose cost is quadratic."""
    first, *others = (
        each.take(each.score >= config.of(kind).confirm_score) for kind, each in zip(config.kinds, found, strict=True)
    )
    strong = first.join(*others)
    half_m = upright(strong.size_m, strong.axis_rad) / 2
    boxes: Array = np.c_[strong.xy_m - half_m, strong.xy_m + half_m, strong.score]
    return boxes
