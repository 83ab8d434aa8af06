"""Poses and pictures together, against a simulated camera whose geometry is worked out separately."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pyproj import Transformer
from scipy.spatial import KDTree

from overflight import InputError, Tracker
from overflight.classes import VEHICLE
from overflight.config import Config
from overflight.ingestion import make_ingestor
from overflight.poses.pose import Pose
from overflight.simulator.sortie import CRS, Sortie, fly_sortie
from overflight.sources.capture import Capture
from overflight_bench.geometry.flight import Ahead, measure_flight
from overflight_bench.geometry.hover import measure_hover
from overflight_bench.geometry.shaken import measure_shaken

LOW = Sortie(12, 60, 10, relief_m=0, size_px=(480, 360), focal_px=545, k1=-0.05, pedestrians=30, vehicles=16)
PROBES_PX = np.array([[240.0, 180], [100, 80], [380, 80], [100, 280], [380, 280]])
NOISE = np.random.default_rng(0).normal(size=(20, 2, 3)) * [[1.0], [0.5]]


@pytest.fixture(scope="module")
def frames():
    return list(fly_sortie(LOW))


@pytest.fixture(scope="module")
def oblique():
    return list(fly_sortie(replace(LOW, pitch_deg=-55, focal_px=750, k1=0)))


def captured(frames, change=lambda pose, number: {}):
    """With noisy poses, and heights from the take-off point."""

    def capture(frame):
        pose = frame.exposure.pose(*NOISE[frame.number])
        pose = pose.model_copy(update={"relative_m": pose.altitude_m - LOW.ground_m})
        return Capture(
            frame.number, frame.time_s, False, lambda: frame.image, pose.model_copy(update=change(pose, frame.number))
        )

    return [capture(frame) for frame in frames]


def placed(captures, live=False, **keys):
    ingestor = make_ingestor(Config(**keys), Ahead([] if live else captures))
    return [ingestor.place(each, each.read_all()) for each in captures]


def errors_m(views, frames):
    """Each frame's worst error on the map."""
    pairs = zip(views, frames, strict=True)
    return np.array(
        [np.hypot(*(v.from_source(PROBES_PX)[0] - f.exposure.to_ground(PROBES_PX)).T).max() for v, f in pairs]
    )


def slips_m(views, frames):
    """How far a point of the ground moves on the map from each frame to the next."""
    points_m = [frame.exposure.to_ground(PROBES_PX[:1]) for frame in frames]

    def on_map(index, point_m):
        return views[index].from_source(frames[index].exposure.to_image(point_m))[0]

    return np.array([np.linalg.norm(on_map(i, points_m[i]) - on_map(i - 1, points_m[i])) for i in range(1, len(views))])


def test_noisy_poses_over_hills_track_like_exact_ones():
    result = measure_flight(Sortie(12, size_px=(640, 560), pedestrians=60, vehicles=30))
    assert result["noisy"]["parked_m_s"]["median"] < 0.2 and result["noisy"]["frames_not_good"] == 0
    assert max(result["noisy"]["position_error_m_by_fifth"]) < 2 * result["noisy"]["pose_sigma_m"] < 12
    assert max(result["exact"]["position_error_m_by_fifth"]) < 0.03
    assert all(result["noisy"]["idf1"][name] > exact - 5 > 60 for name, exact in result["exact"]["idf1"].items())


def test_tracks_have_true_latitudes_and_an_uncertainty_that_covers_the_error(frames):
    tracker = Tracker(classes="vehicle")
    snapshot = [tracker.update(each.read(), each.time_s, each.pose) for each in captured(frames)][-1]
    tracks, truth = snapshot.tracks, frames[-1].truth
    distance_px, row = KDTree(truth.uv_px).query(np.c_[tracks.u, tracks.v])
    xy_m = np.c_[Transformer.from_crs(4326, CRS).transform(tracks.lat, tracks.lon)]
    misses_m = np.hypot(*(xy_m - truth.xy_m[row]).T)[distance_px < 5]
    assert snapshot.crs == CRS and len(misses_m) > 3 and misses_m.max() < 3 * tracks.sigma.min() < 12
    np.testing.assert_allclose(tracks.z, LOW.ground_m, atol=5)


@pytest.mark.parametrize("missing", [["yaw_deg", "pitch_deg", "roll_deg"], ["focal"], ["relative_m", "altitude_m"]])
def test_what_the_poses_lack_is_found_from_the_flight(frames, missing):
    views = placed(captured(frames, lambda *_: dict.fromkeys(missing) | {"distortion": None}))
    assert errors_m(views, frames).max() < 4 and slips_m(views, frames).max() < 0.15
    assert {view.quality for view in views} == {"good"}


def test_an_oblique_pitch_is_found_from_the_flight(oblique):
    views = placed(captured(oblique, lambda *_: dict.fromkeys(["yaw_deg", "pitch_deg", "roll_deg"])))
    assert errors_m(views, oblique).max() < 6  # taken to look straight down, it would be 42 m off


def test_pictures_turned_against_their_yaw_are_corrected_from_the_first_frame(frames, caplog):
    views = placed(captured(frames, lambda pose, _: {"yaw_deg": pose.yaw_deg + 180}))
    assert errors_m(views, frames).max() < 4 and {view.quality for view in views} == {"corrected"}
    assert "frame 1: from here the pictures are turned 1" in caplog.text


def test_a_live_flight_finds_north_and_its_tracks_survive_that(frames):
    tracker = Tracker(classes="vehicle")
    snapshots = [
        tracker.update(each.read(), each.time_s, each.pose) for each in captured(frames, lambda *_: {"yaw_deg": None})
    ]
    found = [each.quality for each in snapshots].count("unoriented")
    before, after = snapshots[found - 1].tracks, snapshots[found].tracks
    assert 1 < found < 6 and np.isnan(before.lat).all() and np.isfinite(after.lat).all()
    kept = np.isin(after.id, before.id)
    assert kept.mean() > 0.6 and np.median(np.hypot(after.vx, after.vy)[kept]) < 1


@pytest.mark.parametrize(
    "fault", [{"lat": 48.2}, {"yaw_deg": 130}, {"relative_m": 90}, {"pitch_deg": -75}, dict.fromkeys(Pose.model_fields)]
)
def test_one_wild_or_empty_pose_does_not_move_the_map(frames, fault):
    views = placed(captured(frames[:9], lambda _, number: fault if number == 7 else {}), live=True)
    assert slips_m(views, frames[:9]).max() < 0.15 and all(view.registered for view in views)


@pytest.mark.parametrize("content", ["black", "cloud", "water"])
def test_a_frame_without_landmarks_is_flagged_and_the_map_holds(frames, content):
    rng = np.random.default_rng(0)
    waves = cv2.GaussianBlur(rng.integers(0, 200, frames[0].image.shape, np.uint8), (0, 0), 1.5)
    image = {"black": 0 * waves, "cloud": 0 * waves + 235, "water": waves}[content]
    captures = captured(frames[:9])
    captures[6] = replace(captures[6], read=lambda: image)
    views = placed(captures, live=True)
    assert [view.frame for view in views if view.quality != "good"] == [7] and views[6].quality == "unregistered"
    assert slips_m(views, frames[:9]).max() < 2 and slips_m(views[5::2], frames[5:9:2]).max() < 0.15


def test_a_shift_of_a_third_of_the_frame_and_a_turn_register(frames):
    turned = replace(frames[6], image=np.ascontiguousarray(frames[6].image[::-1, ::-1]))
    turned = replace(
        turned, exposure=replace(turned.exposure, angles_deg=turned.exposure.angles_deg + np.array([0, 0, 180]))
    )
    kept = [frames[0], frames[3], turned]
    views = placed(captured(kept), live=True)
    assert slips_m(views, kept).max() < 0.15 and {view.quality for view in views} == {"good"}


def write_control(path, frame, uv_px, spreadsheet=False):
    lat, lon = Transformer.from_crs(CRS, 4326).transform(*frame.exposure.to_ground(uv_px).T)
    text = "".join(f"{u},{v},{a:.8f},{b:.8f}\n" for (u, v), a, b in zip(uv_px, lat, lon, strict=True))
    saved = "\ufeffSurvey of 3 May\nU;V;Latitude;Longitude\n" + text.replace(",", ";").replace(".", ",")
    path.write_text(saved if spreadsheet else "u,v,lat,lon\n" + text)
    return path


@pytest.mark.parametrize("with_poses", [False, True])
def test_control_points_alone_put_an_oblique_video_on_the_map(oblique, tmp_path, with_poses):
    control = write_control(tmp_path / "c.csv", oblique[0], PROBES_PX[1:], spreadsheet=with_poses)
    captures = [each if with_poses else replace(each, pose=None) for each in captured(oblique[:5])]
    views = placed(captures, gcps=control)
    assert views[0].crs == CRS and errors_m(views, oblique[:5]).max() < 0.4
    assert {view.quality for view in views} == {"good" if with_poses else "no_pose"}


def test_control_points_that_disagree_are_refused(frames, tmp_path):
    control = write_control(tmp_path / "c.csv", frames[0], PROBES_PX)
    control.write_text(control.read_text().replace("240.0,180.0", "280.0,180.0"))
    with pytest.raises(InputError, match=r"c\.csv, line 2: no camera fits"):
        placed(captured(frames[:1]), gcps=control)


def test_a_rig_feeds_one_grid_and_one_set_of_ids(frames):
    """Each half of the picture stands for a camera, whose principal point lies at the seam."""
    halves = [
        {"size_px": (260, 360), "focal_px": 545, "principal_px": (u, 179.5), "distortion": (LOW.k1,)}
        for u in (239.5, 19.5)
    ]
    whole, rig = (
        Tracker(classes="vehicle"),
        Tracker(classes="vehicle", calibration=halves[0], rig=[{"source": "right", "calibration": halves[1]}]),
    )
    ingestor = make_ingestor(rig.config, None)
    for each in captured(frames[:4]):
        expected = whole.update(each.read(), each.time_s, each.pose)
        images = [np.ascontiguousarray(each.read()[:, part]) for part in (np.s_[:260], np.s_[220:])]
        found = rig.step(ingestor.place(replace(each, others=(replace(each, pose=None),)), images))
    distance_px = KDTree(np.c_[found.tracks.u, found.tracks.v]).query(np.c_[expected.tracks.u, expected.tracks.v])[0]
    assert (
        (distance_px < 3).mean() > 0.8
        and np.ptp(found.tracks.u) > 250
        and abs(found.totals["vehicle"] - expected.totals["vehicle"]) <= 2
    )


def test_a_pickled_ingestor_goes_on_exactly(frames):
    captures = captured(frames[:5])
    ingestor = make_ingestor(Config(), Ahead(captures))
    for each in captures[:3]:
        ingestor.place(each, each.read_all())
    copy = pickle.loads(pickle.dumps(ingestor))
    for each in captures[3:]:
        first, second = (one.place(each, each.read_all()) for one in (ingestor, copy))
        assert (first.pixels.fine == second.pixels.fine).all() and (
            first.pixel_to_ground == second.pixel_to_ground
        ).all()


@pytest.mark.parametrize("factor", [1, 0.65, 1.5])
def test_a_scale_that_the_cars_contradict_is_reported(frames, caplog, factor):
    tracker = Tracker(gsd_m=0.11 * factor, classes="vehicle")
    snapshots = [tracker.update(frame.image, frame.time_s) for frame in frames]
    assert any((each.tracks.kind == VEHICLE).any() for each in snapshots)
    assert ("the scale looks wrong" in caplog.text) == (factor != 1)


def test_a_hover_holds_across_files_with_no_pose_or_coarse_gps():
    for result in measure_hover(36).values():
        assert result["frames"] == 36 and result["worst_m"] < 0.15


@pytest.mark.long
def test_a_hover_holds_for_twenty_minutes():
    for result in measure_hover(2400).values():
        assert result["frames"] == 2400 and result["worst_m"] < 0.3


@pytest.mark.long
def test_ten_minutes_of_noisy_poses_give_true_speeds_and_no_drift():
    noisy, exact = measure_flight(Sortie(1200)).values()
    assert noisy["parked_m_s"]["median"] < 0.2 and noisy["speed_error_m_s"]["median"] < 0.3
    assert noisy["position_error_m_by_fifth"][-1] < max(1, noisy["position_error_m_by_fifth"][0])
    assert all(noisy["idf1"][name] > idf1 - 3 for name, idf1 in exact["idf1"].items())


@pytest.mark.long
def test_real_sequences_lose_little_to_a_shaking_camera_and_h264(data):
    results = measure_shaken(data, "test")
    assert results and all(each["shaken"] >= each["still"] - 5 for each in results.values())


def test_a_bus_station_is_not_taken_for_a_wrong_scale(tmp_path, caplog):
    for length_px, warned in (110, False), (55, True):  # buses; then cars, with a GSD that is a third too large
        rows = [f"{frame},1,vehicle,200,{50 * row},{length_px},23" for frame in (1, 2, 3) for row in range(1, 10)]
        (tmp_path / "found.csv").write_text("\n".join(["frame,score,class,u,v,w,h", *rows]))
        list(Tracker(gsd_m=0.11, fps=2, detections=tmp_path / "found.csv").track())
        assert ("the scale looks wrong" in caplog.text) == warned
