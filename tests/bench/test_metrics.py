import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.labels import Labels
from overflight_bench.metrics import ByDistance, ByOverlap, Counts, evaluate
from overflight_bench.metrics.assignment import heaviest_matching


def boxes(rows, kind=PEDESTRIAN, side_px=4.0):
    """From rows of frame, id, u, v."""
    rows = np.array(rows, dtype=float).reshape(-1, 4)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    frame, ids = rows[:, :2].T.astype(int)
    count = len(rows)
    kinds, wh_px = np.full(count, kind, np.uint8), np.full((count, 2), side_px)
    return Labels(frame, ids, kinds, rows[:, 2:], wh_px, np.ones(count), frames=int(frame.max(initial=0)))


def test_a_scene_worked_out_by_hand():
    truth = boxes([(frame, person, 20 * person, 0) for frame in range(1, 6) for person in (1, 2)])
    # Person 1 is followed throughout, a pixel off. Person 2 is lost in frame 3 and comes back under a new id.
    first = [(frame, 7, 21, 0) for frame in range(1, 6)]
    tracks = boxes([*first, (1, 8, 40, 0), (2, 8, 40, 0), (3, 8, 90, 0), (4, 9, 40, 0), (5, 9, 40, 0)])
    metrics = evaluate(truth, tracks, ByOverlap(), hota=False).metrics()
    assert metrics == pytest.approx(
        {"IDF1": 0.7, "IDP": 0.7, "IDR": 0.7, "MOTA": 0.7, "MOTAL": 0.8 - math.log10(2) / 10, "MOTP": (5 * 0.6 + 4) / 9}
        | {"recall": 0.9, "precision": 0.9, "MT": 0.5, "PT": 0.5, "ML": 0, "FAR": 0.2}
        | {"FP": 1, "FN": 1, "IDS": 1, "FM": 1, "objects": 2, "frames": 5}
    )


def test_two_half_tracks_halve_the_association():
    truth = boxes([(frame, 1, 0, 0) for frame in range(1, 5)])
    metrics = evaluate(truth, replace(truth, id=np.array([1, 1, 2, 2])), ByOverlap()).metrics()
    assert [metrics[name] for name in ("DetA", "AssA", "HOTA")] == pytest.approx([1, 0.5, math.sqrt(0.5)])


@pytest.mark.parametrize(("offset_px", "matches"), [((3, 4), 1), ((3, 4.01), 0), ((-5, 0), 1)])
def test_a_distance_match_is_a_circle_in_metres(offset_px, matches):
    assert evaluate(boxes([(1, 1, 0, 0)]), boxes([(1, 1, *offset_px)]), ByDistance(0.5, 0.1)).matches == matches


def test_no_tracks_miss_everything():
    metrics = evaluate(boxes([(1, 1, 0, 0), (2, 1, 0, 0)]), boxes([]), ByOverlap()).metrics()
    assert [metrics[name] for name in ("FN", "ML", "IDF1", "MOTA", "HOTA")] == [2, 1, 0, 0, 0]


def test_an_unlabelled_class_is_neither_a_match_nor_a_false_positive():
    counts = evaluate(boxes([(1, 1, 0, 0)]), boxes([(1, 1, 0, 0)], VEHICLE), ByOverlap())
    assert (counts.matches, counts.false_positives, counts.misses) == (0, 0, 1)


def test_classes_never_match_each_other_and_share_their_frames():
    truth = replace(boxes([(3, 1, 0, 0), (3, 2, 50, 0)]), kind=np.array([PEDESTRIAN, VEHICLE]))
    counts = evaluate(truth, replace(truth, kind=truth.kind[::-1]), ByOverlap())
    assert (counts.matches, counts.false_positives, counts.frames) == (0, 2, 3)


def test_only_unmatched_boxes_at_the_border_are_ignored():
    truth = boxes([(1, 1, 10, 30)], VEHICLE, 20)
    tracks = boxes([(1, 1, 9, 30), (1, 2, 195, 50), (1, 3, 100, 95), (1, 4, 150, 50)], VEHICLE, 20)
    assert evaluate(truth, tracks, ByOverlap()).false_positives == 3
    counts = evaluate(truth, tracks, ByOverlap(), ignore_border=(200, 100))
    assert (counts.matches, counts.false_positives) == (1, 1)


def test_a_pool_with_a_run_that_skipped_hota_has_no_hota():
    truth = boxes([(1, 1, 0, 0)])
    with_hota, without = (evaluate(truth, truth, ByOverlap(), hota=hota) for hota in (True, False))
    assert (Counts() + with_hota).metrics()["HOTA"] == 1
    assert "HOTA" not in (with_hota + without).metrics()


def test_fifty_thousand_objects_a_frame_and_a_box_over_them_all():
    person = np.arange(50_000)
    grid = np.column_stack([person, person % 250 * 5, person // 250 * 5])
    truth = boxes(np.vstack([np.insert(grid, 0, frame, axis=1) for frame in (1, 2)]))
    wh_px = truth.wh_px.copy()
    wh_px[0] = 5000
    counts = evaluate(truth, replace(truth, uv_px=truth.uv_px + 0.3, wh_px=wh_px), ByOverlap())
    assert (counts.matches, counts.id_matches, counts.false_positives) == (99_999, 99_999, 1)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("nodes", "edges"), [(30, 100), (1000, 900), (1000, 3000), (2500, 15_000)])
def test_sparse_matching_is_as_heavy_as_the_dense_optimum(nodes, edges, tied):
    rng = np.random.default_rng(edges)
    left, right = np.divmod(rng.choice(nodes**2, edges, replace=False), nodes)
    weight = rng.integers(1, 4, edges).astype(float) if tied else rng.uniform(0.01, 1, edges)
    dense = np.zeros((nodes, nodes))
    dense[left, right] = weight
    chosen = heaviest_matching(left, right, weight)
    assert len(set(left[chosen])) == len(set(right[chosen])) == len(chosen)
    assert weight[chosen].sum() == pytest.approx(dense[linear_sum_assignment(dense, maximize=True)].sum(), abs=1e-6)
