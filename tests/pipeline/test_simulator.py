import csv
import tracemalloc
from collections import defaultdict
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial import cKDTree

from overflight.arrays import Array
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.simulator import Scene, SimulatedFrame, fly, write_flight
from overflight_engines.errors import InputError

SMALL = Scene(width=640, height=480, pedestrians=90, vehicles=10, frames=3)
STILL_LIFE = replace(SMALL, pedestrians=0, vehicles=0, frames=1, shadow_length=0, trees=0, noise=0)
# The default view in few pixels, for tests of motion.
COARSE = Scene(width=320, height=180, gsd_m=0.44, frames=90)


@pytest.fixture(scope="module")
def hover() -> list[SimulatedFrame]:
    return list(fly(replace(COARSE, speed_m_s=0, vehicles=60)))


@pytest.fixture(scope="module")
def cruise() -> list[SimulatedFrame]:
    """A kilometre, which is several times the size of the town."""
    return list(fly(replace(COARSE, speed_m_s=34, frames=60, seed=1)))


def tracks(frames: list[SimulatedFrame], kind: int, column: str) -> list[Array]:
    rows = defaultdict(list)
    for frame in frames:
        chosen = frame.truth.kind == kind
        for id_, value in zip(frame.truth.id[chosen], getattr(frame.truth, column)[chosen], strict=True):
            rows[id_].append((frame.time_s, *np.atleast_1d(value)))
    return [np.array(track) for track in rows.values()]


def transform(homography: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(points.reshape(-1, 1, 2).astype(float), homography)[:, 0]


def against_empty(scene: Scene) -> tuple[SimulatedFrame, Array]:
    """The first frame, and how much each pixel differs from the same town with nobody in it."""
    frame, empty = next(fly(scene)), next(fly(replace(scene, pedestrians=0, vehicles=0)))
    return frame, cv2.absdiff(frame.image, empty.image).max(axis=2).astype(float)


def test_people_are_drawn_where_the_truth_says_and_nowhere_else() -> None:
    frame, change = against_empty(replace(STILL_LIFE, pedestrians=90))
    uv_px = frame.truth.uv_px
    alone = (cKDTree(uv_px).query(uv_px, 2)[0][:, 1] > 12) & ((uv_px > 6) & (uv_px < (633, 473))).all(axis=1)
    errors_px = []
    for u, v in uv_px[alone]:
        rows, columns = np.mgrid[round(v) - 5 : round(v) + 6, round(u) - 5 : round(u) + 6]
        weight = change[rows, columns]
        errors_px.append((np.average(columns, weights=weight) - u, np.average(rows, weights=weight) - v))
    assert len(errors_px) >= 10
    assert np.hypot(*np.mean(errors_px, axis=0)) < 0.2
    # Not the worst: where a coat matches the ground, only the head shows, and it leans.
    assert np.percentile(np.hypot(*np.transpose(errors_px)), 90) < 0.6
    changed_px = np.argwhere(change[8:-8, 8:-8] > 4)[:, ::-1] + 8
    assert cKDTree(uv_px).query(changed_px)[0].max() < 6


def test_vehicle_boxes_and_axes_fit_the_drawn_pixels() -> None:
    frame, change = against_empty(replace(STILL_LIFE, width=1280, height=720, vehicles=25))
    _, labels, boxes, centres = cv2.connectedComponentsWithStats((change > 8).astype(np.uint8))
    truth, errors = frame.truth, []
    for row in np.flatnonzero(((truth.uv_px > 60) & (truth.uv_px < (1220, 660))).all(axis=1)):
        label = 1 + np.linalg.norm(centres[1:] - truth.uv_px[row], axis=1).argmin()
        moments = cv2.moments((labels == label).astype(np.uint8))
        axis_rad = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
        off_px = np.linalg.norm(centres[label] - truth.uv_px[row])
        size_px = np.abs(boxes[label, 2:4] - truth.wh_px[row]).max()
        errors.append((off_px, size_px, abs(np.sin(axis_rad - truth.axis_rad[row]))))
    assert len(errors) >= 10
    assert (np.percentile(errors, 75, axis=0) < (0.7, 4, 0.03)).all()


def test_shadows_fall_one_way_at_the_length_asked_for() -> None:
    scene = replace(STILL_LIFE, pedestrians=30, shadow_length=2)
    frame, change = against_empty(scene)
    uv_px = frame.truth.uv_px
    ways = np.array([(np.sin(a), np.cos(a)) for a in np.radians(np.arange(0, 360, 3))])

    def darkening(distance_m: float) -> Array:
        points = uv_px[:, None, ::-1] + ways * distance_m / scene.gsd_m
        return np.asarray(np.median(map_coordinates(change, np.moveaxis(points, -1, 0), order=1), axis=0))

    way = darkening(2.3).argmax()
    assert darkening(2.3)[way] > 25
    assert darkening(2.3)[way - 60] < 2
    assert darkening(4.3)[way] < 2


def test_trees_hide_those_marked_invisible() -> None:
    frame, change = against_empty(replace(STILL_LIFE, pedestrians=90, trees=6))
    seen = map_coordinates(change, frame.truth.uv_px.T[::-1], order=0)
    hidden = ~frame.truth.visible
    assert hidden.sum() >= 5
    assert np.median(seen[hidden]) < 3
    assert np.percentile(seen[~hidden], 10) > 15


def test_the_homography_carries_ground_texture_between_frames() -> None:
    first, *_, last = fly(replace(SMALL, pedestrians=0, vehicles=0, shake=3))
    before, after = (cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) for frame in (first, last))
    orb: Any = cv2.ORB.create(1500)
    (points, words), (later_points, later_words) = (orb.detectAndCompute(grey, None) for grey in (before, after))
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(words, later_words)
    pairs = np.array([(points[m.queryIdx].pt, later_points[m.trainIdx].pt) for m in matches])
    rough, _ = cv2.findHomography(pairs[:, 1], pairs[:, 0], cv2.RANSAC, 2)
    middle = np.s_[120:360, 160:480]
    to_middle = np.array([[1, 0, 160], [0, 1, 120], [0, 0, 1]])
    start = rough @ to_middle
    _, measured = cv2.findTransformECC(after[middle], before, (start / start[2, 2]).astype("f4"), cv2.MOTION_HOMOGRAPHY)
    corners_px = np.array([[0, 0], [320, 0], [0, 240], [320, 240]])
    claimed_px = transform(np.linalg.inv(first.pixel_to_ground) @ last.pixel_to_ground @ to_middle, corners_px)
    assert np.abs(claimed_px - transform(to_middle.astype(float), corners_px)).max() > 20
    assert np.abs(claimed_px - transform(measured, corners_px)).max() < 0.15


def test_without_shake_the_camera_only_translates_at_its_speed() -> None:
    first, second = fly(replace(COARSE, shake=0, speed_m_s=6, frames=2))
    corners_px = np.array([[0, 0], [100, 0], [0, 100]])
    before_m, after_m = (transform(frame.pixel_to_ground, corners_px) for frame in (first, second))
    assert np.linalg.norm(after_m - before_m, axis=1) == pytest.approx(3)
    right, down = before_m[1:] - before_m[0]
    assert down == pytest.approx((right[1], -right[0]))  # seen from above, not in a mirror
    assert np.linalg.norm(right) == pytest.approx(44)


def test_pixels_metres_and_velocities_agree(cruise: list[SimulatedFrame]) -> None:
    last = cruise[-1]
    assert transform(last.pixel_to_ground, last.truth.uv_px) == pytest.approx(last.truth.xy_m)
    for kind in (PEDESTRIAN, VEHICLE):
        pairs = list(zip(tracks(cruise, kind, "xy_m"), tracks(cruise, kind, "velocity_m_s"), strict=True))
        steps = np.vstack([np.diff(xy, axis=0) for xy, _ in pairs])
        claimed_m_s = np.vstack([(velocity[1:, 1:] + velocity[:-1, 1:]) / 2 for _, velocity in pairs])
        measured_m_s = steps[:, 1:] / steps[:, :1]
        assert np.hypot(*measured_m_s.T).max() < (2.3 if kind == PEDESTRIAN else 14.5)  # no id is ever reused
        assert np.percentile(np.hypot(*(measured_m_s - claimed_m_s).T), 90) < 0.4


def test_counts_hold_and_cover_the_frame(cruise: list[SimulatedFrame], hover: list[SimulatedFrame]) -> None:
    for frames, asked in ((cruise, (360, 40)), (hover, (360, 60))):
        counts = np.array([np.bincount(frame.truth.kind) for frame in frames])
        assert tuple(counts[0]) == asked
        assert counts[-40:].mean(axis=0) == pytest.approx(asked, rel=0.1)
        assert (np.abs(counts / asked - 1) < 0.35).all()
        for frame in frames:
            assert len(set(frame.truth.id)) == len(frame.truth.id)
            assert (np.histogramdd(frame.truth.uv_px, (8, 4), [(0, 320), (0, 180)])[0] > 0).mean() > 0.6


def test_nothing_appears_or_vanishes_away_from_the_edge(hover: list[SimulatedFrame]) -> None:
    for kind, step_px in ((PEDESTRIAN, 6), (VEHICLE, 20)):
        ends = np.vstack([track[[0, -1]] for track in tracks(hover, kind, "uv_px")])
        uv_px = ends[(ends[:, 0] > 0) & (ends[:, 0] < hover[-1].time_s), 1:]
        assert len(uv_px) > 20
        assert np.minimum(uv_px, (320, 180) - uv_px).min(axis=1).max() < step_px


def test_people_walk_together_stand_and_keep_apart(hover: list[SimulatedFrame]) -> None:
    truth = hover[-1].truth
    xy_m, velocity_m_s = truth.xy_m[truth.kind == PEDESTRIAN], truth.velocity_m_s[truth.kind == PEDESTRIAN]
    speed_m_s = np.hypot(*velocity_m_s.T)
    distance_m, nearest = (column[:, 1] for column in cKDTree(xy_m).query(xy_m, 2))
    in_step = (distance_m < 1.2) & (np.hypot(*(velocity_m_s - velocity_m_s[nearest]).T) < 0.3)
    assert 0.1 < (speed_m_s < 0.2).mean() < 0.4
    assert 1.0 < np.median(speed_m_s[speed_m_s > 0.5]) < 1.5
    assert in_step[speed_m_s > 0.5].mean() > 0.3  # strangers would manage a few in a hundred
    assert np.percentile(distance_m, 2) > 0.4


def test_a_packed_crowd_slows_down_and_still_keeps_apart() -> None:
    *_, last = fly(replace(COARSE, width=160, height=120, pedestrians=2500, vehicles=0, frames=4))
    assert np.percentile(cKDTree(last.truth.xy_m).query(last.truth.xy_m, 2)[0][:, 1], 2) > 0.35
    assert np.median(np.hypot(*last.truth.velocity_m_s.T)) < 0.8


def test_traffic_queues_moves_off_and_turns_both_ways(hover: list[SimulatedFrame]) -> None:
    velocities = [track[:, 1] + 1j * track[:, 2] for track in tracks(hover, VEHICLE, "velocity_m_s")]
    assert sum(not v.any() and len(v) == len(hover) for v in velocities) >= 5  # parked
    assert sum(abs(v).min() < 0.1 and abs(v[abs(v).argmin() :]).max() > 5 for v in velocities) >= 10
    turns_deg = np.array([np.angle(m[-1] / m[0], deg=True) for v in velocities if len(m := v[abs(v) > 1])])
    assert (abs(turns_deg - 90) < 5).sum() >= 2
    assert (abs(turns_deg + 90) < 5).sum() >= 2

    drivers = {id_ for frame in hover for id_ in frame.truth.id[np.hypot(*frame.truth.velocity_m_s.T) > 3]}
    truth = hover[60].truth
    waiting = np.isin(truth.id, list(drivers)) & (np.hypot(*truth.velocity_m_s.T) < 0.3)
    apart_m = np.sort(np.abs(truth.xy_m[waiting, None] - truth.xy_m[waiting]), axis=-1)
    nose_to_tail = (apart_m[..., 0] < 0.1) & (apart_m[..., 1] > 4) & (apart_m[..., 1] < 8)
    assert nose_to_tail.sum(axis=1).max() == 2  # one in front and one behind


def test_vehicles_never_overlap_anything(hover: list[SimulatedFrame], cruise: list[SimulatedFrame]) -> None:
    for frame in hover + cruise:
        truth = frame.truth
        ahead_px = np.column_stack([np.cos(truth.axis_rad), np.sin(truth.axis_rad)])
        ahead = (transform(frame.pixel_to_ground, truth.uv_px + ahead_px) - truth.xy_m) @ (1, 1j)
        ahead /= abs(ahead)
        centre, cars = truth.xy_m @ (1, 1j), np.flatnonzero(truth.kind == VEHICLE)
        outline = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j, 1j, -1j, 1, -1]) / 2
        points = centre + ahead * (
            outline.real[:, None] * truth.size_m[:, 0] + 1j * outline.imag[:, None] * truth.size_m[:, 1]
        )
        local = (points[..., None] - centre[cars]) / ahead[cars]
        inside = (abs(local.real) < truth.size_m[cars, 0] / 2) & (abs(local.imag) < truth.size_m[cars, 1] / 2)
        inside[:, cars, np.arange(len(cars))] = False
        assert not inside.any()


def test_memory_does_not_grow_with_the_flight() -> None:
    scene = replace(COARSE, width=160, height=90, pedestrians=200, vehicles=5, speed_m_s=200, frames=30, fps=8)
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] for _ in fly(scene)]
    tracemalloc.stop()
    assert held[-1] - held[5] < 50_000


def test_a_scene_always_gives_the_same_frames_and_another_seed_does_not() -> None:
    *_, once = fly(SMALL)
    *_, again = fly(SMALL)
    assert np.array_equal(once.image, again.image)
    assert all(map(np.array_equal, astuple(once.truth), astuple(again.truth), strict=True))
    *_, other = fly(replace(SMALL, seed=1))
    assert cv2.absdiff(once.image, other.image).mean() > 10


@pytest.mark.parametrize(("pedestrians", "vehicles"), [(0, 0), (1, 0), (0, 1)])
def test_empty_and_nearly_empty_scenes(pedestrians: int, vehicles: int) -> None:
    frames = list(fly(replace(SMALL, width=333, height=251, pedestrians=pedestrians, vehicles=vehicles)))
    assert [(frame.number, frame.time_s) for frame in frames] == [(1, 0), (2, 0.5), (3, 1)]
    assert frames[0].image.shape == (251, 333, 3)
    assert frames[0].image.dtype == np.uint8
    assert frames[0].truth.kind.tolist() == [PEDESTRIAN] * pedestrians + [VEHICLE] * vehicles
    assert frames[0].truth.uv_px.shape == (pedestrians + vehicles, 2)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"pedestrians": 50_000}, "do not fit"),
        ({"vehicles": 500}, "do not fit"),
        ({"vehicles": -1}, "vehicles is -1"),
        ({"fps": 0}, "fps is 0"),
        ({"gsd_m": float("nan")}, "gsd_m is nan"),
    ],
)
def test_impossible_scenes_are_refused(change: dict[str, Any], complaint: str) -> None:
    with pytest.raises(InputError, match=complaint):
        fly(replace(SMALL, **change))


def test_a_written_flight_reads_back_and_is_never_overwritten(tmp_path: Path) -> None:
    folder = tmp_path / "flight"
    write_flight(SMALL, folder)
    *_, last = fly(SMALL)
    assert sorted(path.name for path in folder.iterdir()) == ["000001.jpg", "000002.jpg", "000003.jpg", "truth.csv"]
    picture = cv2.imread(str(folder / "000003.jpg"))
    assert picture is not None
    assert cv2.PSNR(picture, last.image) > 35
    header, *rows = csv.reader((folder / "truth.csv").read_text().splitlines())
    assert ",".join(header) == "frame,id,class,u,v,w,h,time"
    table = np.array([row for row in rows if row[0] == "3"])
    assert table[:, 1].astype(int).tolist() == last.truth.id.tolist()
    assert table[:, 2].tolist() == ["vehicle" if kind else "pedestrian" for kind in last.truth.kind]
    assert table[:, 3:7].astype(float) == pytest.approx(np.hstack([last.truth.uv_px, last.truth.wh_px]), abs=1e-3)
    assert set(table[:, 7]) == {"1.0"}
    with pytest.raises(InputError, match="already holds"):
        write_flight(SMALL, folder)
