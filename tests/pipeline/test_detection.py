import numpy as np
import pytest
from scipy.spatial import KDTree

from overflight import detection
from overflight.config import Config
from overflight.ingestion import Ingestor
from overflight.simulator import Scene, fly

SIDE_PX, SMALL_TILE_PX = 752, 192


@pytest.fixture(scope="module")
def found():
    """For each class: what one tile finds clearly, and all that many small tiles find."""
    image = next(fly(Scene(SIDE_PX, SIDE_PX, pedestrians=2200, vehicles=30, seed=2))).image
    view, detector = Ingestor(0.11, 0.11).ingest(image, 1, 0, True), detection.open_detector(Config())
    whole = [view.to_source(each.xy_m[each.score > 0.5]) for each in detector.detect(view)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detection, "TILE_PX", SMALL_TILE_PX)
        seams_px = np.array([span[1] for span in detection._spans(SIDE_PX)[1:]]) - 0.5
        return whole, [view.to_source(each.xy_m) for each in detector.detect(view)], seams_px


def test_small_tiles_find_what_one_tile_does(found):
    for whole, tiled in zip(*found[:2], strict=True):
        assert len(whole) > 15 and np.mean(KDTree(tiled).query(whole)[0] < 1) > 0.95


def test_touching_people_on_a_seam_are_each_found_once(found):
    (whole, _), (tiled, _), seams_px = found
    pairs = whole[KDTree(whole).query_pairs(6, output_type="ndarray")]
    tile = np.searchsorted(seams_px, pairs)
    split = pairs[(tile[:, 0] != tile[:, 1]).any(1)].reshape(-1, 2)
    assert len(split) >= 10
    assert (KDTree(tiled).query_ball_point(split, 1.5, return_length=True) == 1).all()
