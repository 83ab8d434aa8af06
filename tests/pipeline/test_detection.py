import numpy as np
import pytest
from scipy.spatial import KDTree

from overflight import detection
from overflight.config import Config
from overflight.ingestion import Ingestor
from overflight.simulator import Scene, fly


def detect(image):
    view = Ingestor(0.11, 0.11).ingest(image, 1, 0, True)
    return [view.to_source(each.xy_m[each.score > 0.35]) for each in detection.open_detector(Config()).detect(view)]


def test_small_tiles_find_what_one_tile_does(monkeypatch):
    image = next(fly(Scene(760, 700, pedestrians=1500, vehicles=30, seed=2))).image
    whole = detect(image)
    monkeypatch.setattr(detection, "TILE_PX", 192)
    for expected, found in zip(whole, detect(image), strict=True):
        assert len(expected) > 15 and len(found) == pytest.approx(len(expected), abs=1, rel=0.005)
        assert np.mean(KDTree(found).query(expected)[0] < 0.5) > 0.95


@pytest.mark.parametrize("across", [False, True], ids=["upright seam", "level seam"])
def test_touching_people_on_a_seam_are_each_found_once(across):
    frame = next(fly(Scene(160, 160, pedestrians=60, vehicles=0, seed=3, trees=0, shadow_length=0.5)))
    alone = detect(frame.image)[0]
    pair = min(KDTree(alone).query_pairs(6), key=lambda pair: np.abs(alone[list(pair)] - 80).max())
    pair_px, seam_px = alone[list(pair)], detection._spans(1024)[1][1]
    for nudge_px in range(-4, 5, 2):
        left = int(seam_px - pair_px[:, int(across)].mean()) + nudge_px
        padding = ((0, 0), (left, 1024 - 160 - left))[:: -1 if across else 1]
        found = detect(np.pad(frame.image, (*padding, (0, 0)), "edge"))[0] - np.roll([left, 0], across)
        assert KDTree(found).query_ball_point(pair_px, 2, return_length=True).tolist() == [1, 1]
