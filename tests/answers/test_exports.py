import csv
import json

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyproj import Transformer
from scipy.interpolate import make_smoothing_spline

from overflight.answers import folder
from overflight.answers.exports.convert import convert
from overflight.answers.exports.smoothing import smooth
from overflight.answers.folder import open_folder
from overflight.answers.recount import recount, replacing_counts
from overflight.answers.sheets import SHEETS, sheet_text
from overflight.config import Config
from overflight.labels import read_labels
from overflight_engines.errors import InputError

UTM = "EPSG:32632"
EAST, NORTH = Transformer.from_crs(4326, UTM).transform(48.137, 11.575)


@pytest.fixture
def write_run(tmp_path, frame):
    def write_run(crs="local", noise_m=0.0, frames=20):
        """Person 1 walks east at 1 m/s, car 2 drives north at 10 m/s, and person 3 is seen once."""
        origin, rng = np.array([EAST, NORTH]) * (crs != "local"), np.random.default_rng(0)
        lines, sights = ["frame,time,id,class,u,v,w,h,x,y,vx,vy,length,score,measured"], []
        for n in range(frames):
            seen = shapely.box(*origin - 20, *origin + 120)
            sights.append(frame(n / 2, {}, crs=crs, seen=seen, to_pixels=np.diag([10.0, -10]))[0])
            objects = [(1, "pedestrian", n / 2, 0, "1,0,0.46"), (2, "vehicle", 5, 5 * n, "0,10,4.5")]
            for track, name, *xy, rest in objects + [(3, "pedestrian", 9, 9, ",,0.46")] * (n == 4):
                x, y = np.array(xy) + rng.normal(0, noise_m, 2)
                cells = n + 1, n / 2, track, name, 10 * x, -10 * y, 4, 4, *origin + np.array([x, y]), rest, 0.9, 1
                lines.append(",".join(map(str, cells)))
        (run := tmp_path / "run").mkdir(exist_ok=True)
        (run / "tracks.csv").write_text("\n".join(lines) + "\n")
        cells = [dict(zip(SHEETS["frames"], sight.cells(), strict=True)) for sight in sights]
        (run / "frames.csv").write_text(sheet_text("frames", cells, header=True))
        return open_folder(run)

    return write_run


def count_in(run, text, overwrite=False):
    (zones := run.path.parent / "zones.geojson").write_text(text)
    with replacing_counts(run.path, overwrite, zones) as staging:
        recount(run, Config(zones=zones), staging)


@pytest.mark.parametrize("name", ["out.geojson", "out.gpkg"])
def test_geopandas_opens_an_export_in_the_right_place(write_run, tmp_path, name):
    import geopandas

    convert(write_run(UTM), tmp_path / name, [0, 1])
    tracks = geopandas.read_file(tmp_path / name, layer="tracks")
    assert tracks.to_crs(4326).geometry[0].coords[0] == pytest.approx((11.575, 48.137), abs=1e-7)
    assert tracks.to_crs(UTM).length.tolist() == pytest.approx([9.5, 95, 0], abs=0.01)
    assert tracks[["id", "class", "end", "distance"]].values.tolist() == [
        *([1, "pedestrian", 9.5, 9.5], [2, "vehicle", 9.5, 95], [3, "pedestrian", 2, 0])
    ]
    assert tracks.speed[:2].tolist() == [1, 10] and tracks.is_valid.all()


@pytest.mark.parametrize("name", ["out.geojson", "out.gpkg"])
def test_a_run_without_georeferencing_is_not_passed_off_as_degrees(write_run, tmp_path, name):
    import geopandas

    convert(write_run(), tmp_path / name, [1])
    tracks = geopandas.read_file(tmp_path / name, layer="tracks")
    assert tracks.crs.is_engineering and tracks.crs.axis_info[0].unit_name == "metre"
    assert tracks.total_bounds.tolist() == [5, 0, 5, 95]


def test_points_zones_and_units_are_exported(write_run, tmp_path, geojson):
    import geopandas

    count_in(run := write_run(UTM), geojson({"square": shapely.box(11.575, 48.137, 11.576, 48.138)}))
    convert(run, tmp_path / "out.gpkg", [0, 1])
    convert(run, tmp_path / "out.geojson", [0, 1], points=True)
    points, zones = (geopandas.read_file(tmp_path / "out.gpkg", layer=name) for name in ("points", "zones"))
    assert len(points) == 41 and points.vx.isna().sum() == 1
    assert geopandas.read_file(tmp_path / "out.geojson").to_crs(UTM).distance(points.geometry).max() < 0.01
    assert zones.to_crs(4326).total_bounds == pytest.approx([11.575, 48.137, 11.576, 48.138], abs=1e-7)
    assert json.loads((tmp_path / "out.geojson").read_text())["units"]["vx"] == "m/s"


def test_motchallenge_reads_back(write_run, tmp_path):
    convert(write_run(), tmp_path / "out.txt", [1])
    assert (tmp_path / "out.txt").read_text().splitlines()[1] == "2,2,48.000,-52.000,4.000,4.000,0.900,-1,-1,-1"
    assert read_labels(tmp_path / "out.txt", 0.1).uv_px[-1].tolist() == [50, -950]


def test_smoothing_is_a_smoothing_spline_of_each_whole_track(write_run):
    run, traits = write_run(noise_m=0.1, frames=200), Config().pedestrian
    raw, tracks = run.tracks(), smooth(run)
    walker = raw["id"] == 1
    stiffness = (traits.noise_m / traits.acceleration_m_s2) ** 2
    spline = make_smoothing_spline(raw["time"][walker], raw["y"][walker], lam=stiffness)(raw["time"][walker])
    assert np.abs(tracks["y"][walker] - spline).mean() < 0.25 * np.abs(raw["y"][walker] - spline).mean()
    assert tracks["y"][walker].std() < 0.75 * raw["y"][walker].std()
    assert tracks["v"] == pytest.approx(-10 * tracks["y"])
    assert tracks["x"][raw["id"] == 3] == raw["x"][raw["id"] == 3]


def test_names_stay_text_in_the_csv_and_the_report(write_run, tmp_path, geojson, browser):
    names = ["<script>document.title='x'</script>", "=1+1", '"><img src=x>;@A1', "{{ 7*7 }}"]
    zones = {name: shapely.box(-1, -1, 9 + n, 9) for n, name in enumerate(names[:2])}
    gates = {name: shapely.LineString([(0, 22 + 9 * n), (9, 22 + 9 * n)]) for n, name in enumerate(names[2:])}
    count_in(run := write_run(), geojson(zones | gates, alert_count=1))
    for sheet in "zones", "alerts":
        assert {row["zone"] for row in csv.DictReader((run.path / f"{sheet}.csv").open())} == {names[0], "'=1+1"}
    convert(run, tmp_path / "report.html", [0, 1])
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("script, img").count() == 0
        assert set(names) <= {text.strip() for text in page.locator("th").all_inner_texts()}
        assert "36.0 km/h" in page.inner_text(".tiles") and "Two-wheelers and trams" in page.inner_text("footer")


@pytest.mark.parametrize("name", ["out.geojson", "out.gpkg", "out.txt", "out.html"])
def test_a_run_without_tracks_converts(write_run, tmp_path, name):
    tracks = write_run(frames=1).path / "tracks.csv"
    tracks.write_text(tracks.read_text().splitlines()[0] + "\n")
    convert(open_folder(tracks.parent), tmp_path / name, [0, 1], smooth=True)
    assert (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("name", "overwrite", "words"),
    [("old.txt", False, "--overwrite"), ("run/mot.txt", True, "run's own"), ("out.shp", False, r"\.gpkg")],
)
def test_nothing_is_overwritten_unasked(write_run, tmp_path, name, overwrite, words):
    run = write_run()
    (tmp_path / name).write_text("kept")
    with pytest.raises(InputError, match=words):
        convert(run, tmp_path / name, [0], overwrite=overwrite)
    assert (tmp_path / name).read_text() == "kept"


def test_a_failed_recount_keeps_the_earlier_counts_and_a_good_one_replaces_all(write_run, geojson):
    count_in(run := write_run(UTM), geojson({"gate": shapely.LineString([(11.575, 48.1371), (11.576, 48.1371)])}))
    before = {path: path.read_bytes() for path in run.path.iterdir()}
    with pytest.raises(InputError, match="'square' has latitude and longitude swapped"):
        count_in(run, geojson({"square": shapely.box(48.137, 11.575, 48.138, 11.576)}), overwrite=True)
    assert {path: path.read_bytes() for path in run.path.iterdir()} == before
    count_in(run, geojson({"square": shapely.box(11.575, 48.137, 11.576, 48.138)}), overwrite=True)
    assert not (run.path / "gates.csv").exists()


@pytest.mark.parametrize("rows", [1, 2, 7, 1000])
def test_frames_are_whole_however_the_file_is_cut_into_pieces(write_run, monkeypatch, rows):
    monkeypatch.setattr(folder, "CHUNK_ROWS", rows)
    assert [table["id"].tolist() for _, table in write_run().frames()] == [[1, 2]] * 4 + [[1, 2, 3]] + [[1, 2]] * 15


@settings(max_examples=80, derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck])
@given(st.sampled_from(["tracks.csv", "frames.csv", "summary.json"]), st.integers(0, 400), st.integers(0, 9), st.data())
def test_a_damaged_run_is_read_or_refused(write_run, name, at, cut, data):
    run = write_run(frames=3).path
    (run / "summary.json").write_text('{"format": 1, "config": {"bin_s": 5}, "frames_tracked": 3}')
    text, noise = (
        (run / name).read_bytes(),
        data.draw(st.binary(max_size=3) | st.sampled_from([b"nan", b",", b"2", b"\n"])),
    )
    (run / name).write_bytes(text[: at % len(text)] + noise + text[at % len(text) + cut :])
    try:
        convert(open_folder(run), run.parent / "out.txt", [0, 1], smooth=True, overwrite=True)
    except InputError as error:
        assert name in str(error)
    finally:
        (run / "summary.json").unlink()
