"""Times association alone in a crowd too packed for the simulator's towns, with made-up detections and peaks."""

import time

import numpy as np

from overflight.config import Config
from overflight.detection import Detections
from overflight.following import FEATURES, PEAKS, Responses
from overflight.ingestion import Ingestor
from overflight.nearness import Nearness
from overflight.tracking.associator import Associator
from overflight_bench.latency.flights import STEP_S
from overflight_bench.latency.stages import FRAMES, SETTLING_FRAMES

SIZES = 5_000, 50_000
APART_M = 0.55  # 3.3 people a square metre


def time_packed_crowds() -> dict[int, float]:
    """Median milliseconds a frame, by the number of people."""
    return {count: _time(count) for count in SIZES}


def _time(count: int) -> float:
    rng, ingestor, spent_s = np.random.default_rng(0), Ingestor(0.11, 0.11), []
    associator = Associator(Config(classes=("pedestrian",)))
    xy_m = APART_M * np.stack(np.divmod(np.arange(count), round(count**0.5)), 1)
    for index in range(FRAMES):
        xy_m = xy_m + rng.normal([0.2, 0], 0.04, xy_m.shape)
        found = Detections(xy_m, np.full((count, 2), 0.46), np.zeros(count), rng.uniform(0.4, 0.9, count))
        (asked,) = associator.queries()
        asked = asked.take(asked.followed)
        # The worst case: each of a track's nearest people looks like it.
        peaks_m = xy_m[Nearness(xy_m).nearest(asked.xy_m, PEAKS, np.inf)[1]]
        looks, templates = rng.uniform(1, 4, (len(asked), PEAKS)), np.zeros((len(asked), FEATURES), np.float32)
        view, began_s = ingestor.ingest(None, index + 1, STEP_S * index, False), time.perf_counter()
        associator.update(view, [found], [Responses(peaks_m, looks, asked.velocity_m_s, templates)])
        spent_s.append(time.perf_counter() - began_s)
    return round(1000 * float(np.median(spent_s[SETTLING_FRAMES:])), 1)
