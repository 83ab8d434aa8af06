import numpy as np
import pytest
from shapely import Polygon, box

SQUARE = {"square": box(0, 0, 20, 20)}


def people(tables):
    return [row for row in tables["zones"] if row["class"] == "pedestrian"]


def crowd(size):
    return {each: (1 + 2 * (each % 9), 1 + 2 * (each // 9)) for each in range(size)}


def test_density_agrees_with_pedpy(count, frame):
    import pandas as pd
    import pedpy

    rng = np.random.default_rng(0)
    paths = (rng.uniform(-2, 12, (300, 2)) + rng.normal(0, 0.4, (20, 300, 2)).cumsum(0)).round(1)  # some on the outline
    outline = Polygon([(0, 0), (9, 0), (11, 6), (4, 10), (0, 7)])
    rows = people(count({"z": outline}, [frame(n / 2, dict(enumerate(xy))) for n, xy in enumerate(paths)]))
    data = pd.DataFrame([(i, n, x, y) for n, xy in enumerate(paths) for i, (x, y) in enumerate(xy)])
    tracks = pedpy.TrajectoryData(data=data.set_axis(["id", "frame", "x", "y"], axis=1), frame_rate=2)
    expected = pedpy.compute_classic_density(traj_data=tracks, measurement_area=pedpy.MeasurementArea(outline))
    assert [row["density"] for row in rows] == pytest.approx(expected["density"].tolist(), rel=1e-6)


def test_a_zone_with_a_hole_gives_count_density_speed_and_direction(count, frame):
    ring = box(0, 0, 10, 10) - box(4, 4, 6, 6)
    places = {1: (1, 1), 2: (9, 2), 3: (8, 8), 4: (5, 5), 5: (11, 5)}
    velocity = [(3, 0), (0, -3), (np.nan, np.nan), (9, 9), (9, 9)]
    [row] = people(count({"ring": ring}, [frame(0, places, velocity=velocity)]))
    assert (row["count"], row["estimate"], row["speed"], row["direction"], row["status"]) == (3, 3, 3, 135, "ok")
    assert row["density"] == pytest.approx(3 / 96)


def test_a_zone_partly_in_view_is_a_lower_bound_with_the_density_of_that_part(count, frame):
    [row] = people(count(SQUARE, [frame(0, {1: (1, 1), 2: (2, 9)}, seen=box(-50, -50, 5, 50))]))
    assert (row["count"], row["in_view"], row["density"], row["status"], row["lower_bound"]) == (
        2,
        0.25,
        0.02,
        "partial",
        True,
    )


@pytest.mark.parametrize(
    ("sight", "statuses"),
    [
        ({}, ["ok", "ok"]),
        ({"seen": box(30, 0, 50, 20)}, ["unseen", "unseen"]),
        ({"seen": box(-9, -9, 50, 50) - box(-1, -1, 21, 21)}, ["unseen", "unseen"]),
        ({"quality": "dark"}, ["dark", "dark"]),
        ({"quality": "unregistered"}, ["unregistered", "unregistered"]),
        ({"gsd_m": 0.25}, ["coarse", "ok"]),
        ({"gsd_m": 0.9}, ["coarse", "coarse"]),
    ],
)
def test_what_cannot_be_seen_is_unknown_and_only_an_empty_zone_is_zero(count, frame, sight, statuses):
    rows = count(SQUARE, [frame(0, {}, **sight)])["zones"]
    assert [(row["status"], row["count"]) for row in rows] == [(each, 0 if each == "ok" else None) for each in statuses]


def test_a_gap_between_frames_is_written_as_stale(count, frame):
    rows = people(count(SQUARE, [frame(0, crowd(3)), frame(60, crowd(4))]))
    assert [(row["time"], row["status"], row["count"]) for row in rows] == [
        (0, "ok", 3),
        (10, "stale", None),
        (60, "ok", 4),
    ]


def test_a_crush_in_one_corner_makes_the_count_a_lower_bound(count, frame):
    crush = {each: (1 + 0.5 * (each % 6), 1 + 0.5 * (each // 6)) for each in range(36)}
    loose, packed = people(count(SQUARE, [frame(0, crowd(36)), frame(0.5, crush)]))
    assert (loose["status"], loose["lower_bound"]) == ("ok", False)
    assert (packed["count"], packed["status"], packed["lower_bound"]) == (36, "dense", True)


def test_the_estimate_adds_only_for_faint_people_in_company(count, frame):
    group, apart = {each: (5 + each / 2, 5) for each in range(8)}, {each: (1 + 2.5 * each, 5) for each in range(8)}
    rows = people(count(SQUARE, [frame(0, group), frame(1, apart, score=0.4), frame(2, group, score=0.4)]))
    assert [(row["count"], row["estimate"]) for row in rows] == [(8, 8), (8, 8), (8, 13)]


def test_an_alert_heeds_the_people_who_were_probably_missed(count, frame):
    group = {each: (5 + each / 2, 5) for each in range(8)}
    [alert] = count(SQUARE, [frame(0, group), frame(1, group, score=0.4)], {"alert_count": 10, "alert_hold_s": 0})[
        "alerts"
    ]
    assert (alert["time"], alert["value"]) == (1, 13)


def changes(count, frames, **rule):
    return [(row["time"], row["state"]) for row in count(SQUARE, frames, rule)["alerts"]]


def test_an_alert_waits_out_a_spike_and_does_not_flap(count, frame):
    sizes = [5, 12, 12, 5, 10, 10, 10, 9, 11, 8, 8, 8, 7, 9, 7, 7, 7, 7]
    frames = [frame(second, crowd(size)) for second, size in enumerate(sizes)]
    assert changes(count, frames, alert_count=10, alert_hold_s=2) == [(6, "raised"), (16, "cleared")]
    assert changes(count, frames, alert_density=0.025, alert_hold_s=0, alert_clear_share=1)[:2] == [
        (1, "raised"),
        (3, "cleared"),
    ]


@pytest.mark.parametrize("blind", [{"quality": "dark"}, {"seen": box(30, 0, 50, 20)}, {"seen": box(15, 0, 50, 20)}])
def test_looking_away_does_not_clear_an_alert(count, frame, blind):
    frames = [frame(0, crowd(12)), *(frame(second, {}, **blind) for second in range(1, 9)), frame(9, {})]
    assert changes(count, frames, alert_count=10, alert_hold_s=0) == [(0, "raised"), (9, "cleared")]


def test_a_gap_does_not_count_towards_the_hold_time(count, frame):
    frames = [frame(second, crowd(12)) for second in (0, 60, 61, 62, 63)]
    assert changes(count, frames, alert_count=10) == [(63, "raised")]
