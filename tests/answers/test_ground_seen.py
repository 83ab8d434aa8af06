"""What a run keeps of the pictures: the background, and the ground that each frame saw."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely

from overflight import Tracker
from overflight.answers import background
from overflight.answers.analyst import Analyst
from overflight.answers.observation import faults_of
from overflight.config import Config
from overflight.geometry import transform
from overflight.ingestion import Ingestor
from overflight.simulator import Scene, fly


@pytest.mark.parametrize("longest_px", [3072, 400])
def test_the_background_shows_all_the_ground_in_its_place(tmp_path, monkeypatch, longest_px):
    import rasterio

    monkeypatch.setattr(background, "LONGEST_PX", longest_px)
    ingestor, mosaic, views = Ingestor(0.11, 0.11), None, []
    for frame in fly(Scene(320, 240, 0, 0, frames=14, speed_m_s=9, seed=2)):
        views.append(ingestor.ingest(frame.image, frame.number, frame.time_s, False))
        mosaic = background.extend(mosaic, views[-1]) or mosaic
    for name, data in mosaic.files("EPSG:32632").items():
        (tmp_path / name).write_bytes(data)
    with rasterio.open(tmp_path / "background.jpg") as raster:
        assert raster.crs == "EPSG:32632" and max(raster.shape) <= longest_px
        green, uv_px = raster.read(2), np.random.default_rng(0).uniform(20, 220, (500, 2)).round()
        for view in views[:10:3]:
            blurred = cv2.GaussianBlur(view.pixels.fine[..., 1], (0, 0), raster.res[0] / 0.3)
            kept = green[rasterio.transform.rowcol(raster.transform, *transform(view.pixel_to_ground, uv_px).T)]
            assert np.corrcoef(kept, blurred[*uv_px.T[::-1].astype(int)])[0, 1] > 0.9


def test_late_in_a_long_flight_not_every_frame_repaints_the_background():
    first = Ingestor(0.11, 0.11).ingest(np.full((128, 160, 3), 99, np.uint8), 1, 0, False)
    shifts = [[[1, 0, 300_000 + 3.5 * step], [0, 1, 0], [0, 0, 1]] for step in range(20)]
    mosaic, repaints = background.extend(None, first), 0
    for step, shift in enumerate(shifts, 1):
        longer = background.extend(mosaic, replace(first, pixel_to_ground=shift @ first.pixel_to_ground, time_s=step))
        mosaic, repaints = longer or mosaic, repaints + (longer is not None)
    assert 1 <= repaints <= 2


@pytest.mark.parametrize(
    ("left", "right", "gsd_m", "statuses"),
    [
        (1, 1, 0.11, ["ok", "ok"]),
        (0, 1, 0.11, ["unseen", "ok"]),
        (0.06, 1, 0.11, ["unseen", "ok"]),
        (0.06, 0.06, 0.11, ["dark", "dark"]),
        (0, 0, 0.11, ["dark", "dark"]),
        (1, 1, 0.28, ["coarse", "coarse"]),
    ],
)
def test_ground_without_data_light_or_detail_is_unknown(tmp_path, geojson, flight, left, right, gsd_m, statuses):
    (tmp_path / "z").write_text(geojson({"left": shapely.box(3, -30, 18, -5), "right": shapely.box(38, -30, 52, -5)}))
    image = cv2.imread(str(flight / "000001.jpg")) * np.repeat([left, right], 256)[:, None]
    tracker = Tracker(gsd_m=gsd_m, zones=tmp_path / "z")
    [(_, message)] = Analyst(tracker.config).update(tracker.update(image.astype(np.uint8), 0), tracker.view).messages
    figures = [zone["pedestrian"] for zone in message["zones"]]
    assert [(each["status"], each["count"] is None) for each in figures] == [(each, each != "ok") for each in statuses]


def test_the_far_field_of_an_oblique_frame_is_too_coarse_for_people(frame):
    sight, _ = frame(0, {}, gsd_m=0.15, depth=np.array([0, 0.01, 1]))
    assert faults_of(sight, Config(), [0, 0]) == {0: None, 1: None}
    assert faults_of(sight, Config(), [0, 60]) == {0: "coarse", 1: None}


def test_zones_wait_for_the_first_frame_with_a_place(tmp_path, geojson, frame):
    (tmp_path / "z").write_text(geojson({"square": shapely.box(11.575, 48.137, 11.576, 48.138)}))
    analyst = Analyst(Config(zones=tmp_path / "z"))
    sight, objects = frame(0, {}, seen=shapely.box(691_000, 5_334_000, 692_000, 5_335_000), crs="EPSG:32632")
    [(_, blind)] = analyst.count(replace(sight, quality="unplaced", crs="local", seen=[]), objects).messages
    [(_, placed)] = analyst.count(sight, objects).messages
    [(_, stale)] = analyst.stale().messages
    assert blind["totals"]["pedestrian"] is None
    assert [message["zones"][0]["pedestrian"]["count"] for message in (placed, stale)] == [0, None]
