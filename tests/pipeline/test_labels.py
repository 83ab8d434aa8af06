import numpy as np
import pytest

from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.labels import read_labels
from overflight.tables import read_table
from overflight_engines.errors import InputError

HEADER = "frame,id,class,u,v,w,h\n"
KIT = """<?xml version="1.0" ?>
<dataset name="square">
  <frame number="0" utc="2001-Sep-09 01:46:40.250000" gsd="0.15"><objectlist>
    <object id="0"><box xc="10.5" yc="20" w="4" h="4"/><representation type="Circle" r="2"/></object>
    <object id="3"><box xc="50" yc="60" w="12" h="9"/><representation type="RotatedRectangle" o="30"/></object>
  </objectlist></frame>
  <frame number="1" utc="2001-Sep-09 01:46:41" gsd="0.15"><objectlist/></frame>
</dataset>
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name="boxes.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("frame,time\n1,0.5\n2,1234.25\n", [2, 3]),
        ("\ufeffFrame;TIME\r\n1;0,5\r\n2;1234,25", [2, 3]),
        ("frame;time\r1;0,500\r2;1.234,25\r", [2, 3]),
        ("frame\ttime\n1\t0,5\n2\t1\u00a0234,25\n", [2, 3]),
        ("The flight over the square\n  frame   time\n  1   0.5\n  2   1234.25  \n", [3, 4]),
        ("frame time\n1 0,5\n2 1234,25\n", [2, 3]),
        ('"frame", "time"\n"1", "0.5"\n"2", "1,234.25"\n', [2, 3]),
        ("Flight 12,,\n,,\nframe,time,\n1,0.5,\n,,\n\n2,1234.25,\n", [4, 7]),
        ("sep=;\nExported;2024-05-01\nframe;time;note\n1;0,5;a\n2;1234,25;b\n", [4, 5]),
        ("# frame time\n1 0.5\n# the second pass\n2 1.23425e3\n", [2, 4]),
        ('frame,time,note\n1,0.5,"two\nlines; and, more"\n2,1234.25\n', [2, 4]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, text, lines):
    table = read_table(saved(text))
    assert table.header[:2] == ("frame", "time")
    assert (table.numbers("frame").tolist(), table.numbers("time").tolist()) == ([1, 2], [0.5, 1234.25])
    assert table.lines == lines


@pytest.mark.parametrize(
    ("text", "header", "rows"),
    [
        ("", None, []),
        ("frame;time\n", ("frame", "time"), []),
        ("Times of flight 12\n0\n0.5\n", ("times of flight 12",), [("0",), ("0.5",)]),
        ("The people in the square\n1 2\n3 4\n", None, [("1", "2"), ("3", "4")]),
        ("0\n0.5\n", None, [("0",), ("0.5",)]),
        ("time\n0\n0,5\n1\n", ("time",), [("0",), ("0,5",), ("1",)]),
        ("Sequence 3\n1,2,3\n4,5,6\n", None, [("1", "2", "3"), ("4", "5", "6")]),
        ("pass 1 a.jpg,0.5\npass 1 b.jpg,1\n", None, [("pass 1 a.jpg", "0.5"), ("pass 1 b.jpg", "1")]),
        ("file,time\npass 1 2 a.jpg,0.5\n", ("file", "time"), [("pass 1 2 a.jpg", "0.5")]),
        ("2024-05-01 12:00:00.5\n", None, [("2024-05-01 12:00:00.5",)]),
        ("a.jpg 2024-05-01 12:00:00\n", None, [("a.jpg", "2024-05-01 12:00:00")]),
    ],
)
def test_narrow_and_headerless_tables(saved, text, header, rows):
    table = read_table(saved(text))
    assert (table.header, table.rows) == (header, rows)


def test_motchallenge_corners_become_centres_and_frames_are_sorted(saved):
    labels = read_labels(saved("2,1,10,20,30,16,0.5,-1,-1,-1\n1,1,8,20,30,16,0,-1,-1,-1\n"), classes=["vehicle"])
    assert labels.uv_px.tolist() == [[23, 28], [25, 28]]
    assert (labels.frame.tolist(), labels.score.tolist(), labels.kind.tolist()) == ([1, 2], [0, 0.5], [VEHICLE] * 2)
    assert (labels.frames, labels.gsd_m, labels.times_s) == (2, None, {})


@pytest.mark.parametrize(
    ("name", "tail", "ids"), [("a.txt", "1,0.8", [1]), ("gt.txt", "-1,-1,-1", [1]), ("mot.txt", "-1,-1,-1", [1, 2])]
)
def test_a_zero_means_ignore_in_truth_but_is_a_score_in_a_result(saved, name, tail, ids):
    labels = read_labels(saved(f"1,1,0,0,30,16,1,{tail}\n2,2,0,0,30,16,0,{tail}\n", name), gsd_m=0.1)
    assert (labels.id.tolist(), labels.frames) == (ids, 2)


def test_a_whole_id_gets_one_class_by_size_and_each_detection_its_own(saved):
    rows = [(1, 1, 8), (2, 1, 40), (3, 1, 40), (3, 2, 5), (3, -1, 40), (3, -1, 5)]
    path = saved("".join(f"{frame},{identity},0,0,{width},5,0.9,-1,-1,-1\n" for frame, identity, width in rows))
    assert read_labels(path, gsd_m=0.1).kind.tolist() == [VEHICLE] * 3 + [PEDESTRIAN, VEHICLE, PEDESTRIAN]


@pytest.mark.parametrize("delimiter", " ,")
def test_aerialmpt_positions_are_centres(saved, delimiter):
    labels = read_labels(saved("1 2 9.5 45.25 4 4 1 -1 -1\n".replace(" ", delimiter)))
    assert (labels.uv_px.tolist(), labels.kind.tolist()) == ([[9.5, 45.25]], [PEDESTRIAN])


def test_kit_tracks_carry_class_time_scale_and_empty_frames(saved):
    labels = read_labels(saved(KIT), gsd_m=0.3)
    assert (labels.frame.tolist(), labels.id.tolist(), labels.kind.tolist()) == ([1, 1], [0, 3], [PEDESTRIAN, VEHICLE])
    assert (labels.uv_px.tolist(), labels.wh_px.tolist()) == ([[10.5, 20], [50, 60]], [[4, 4], [12, 9]])
    assert (labels.times_s, labels.gsd_m, labels.frames) == ({1: 1e9 + 0.25, 2: 1e9 + 1}, 0.15, 2)


def test_kit_detections_have_scores_and_no_ids(saved):
    text = KIT.replace("</object>", '<detection_score value="0.25"/></object>').replace("gsd", "pixel_size")
    labels = read_labels(saved(text))
    assert (labels.id.tolist(), labels.score.tolist(), labels.gsd_m) == ([-1, -1], [0.25, 0.25], 0.15)


def test_csv_columns_are_found_by_name(saved):
    path = saved("lat,Class,time,frame,score,h,w,v,u\n,Vehicle,0.5,2,0.75,4,3,2,1\n,pedestrian,0,1,,4,4,9,9\n")
    labels = read_labels(path)
    assert (labels.score.tolist(), labels.id.tolist(), labels.times_s) == ([1, 0.75], [-1, -1], {1: 0, 2: 0.5})
    vehicles = read_labels(path, classes=["vehicle"])
    assert (vehicles.uv_px.tolist(), vehicles.wh_px.tolist()) == ([[1, 2]], [[3, 4]])


@pytest.mark.parametrize("text", ["", HEADER, "<dataset/>"])
def test_a_run_that_found_nothing_reads_as_no_rows(saved, text):
    labels = read_labels(saved(text))
    assert (labels.uv_px.shape, labels.frames, len(labels.at(1)), len(labels.first_of_each_id())) == ((0, 2), 0, 0, 0)


def test_rows_by_frame_and_first_rows_by_id(saved):
    rows = [(3, 1), (1, 9), (3, 9), (4, 1), (4, -1), (4, -1)]
    labels = read_labels(saved(HEADER + "".join(f"{frame},{identity},car,0,0,9,9\n" for frame, identity in rows)))
    assert [labels.at(frame).id.tolist() for frame in (1, 2, 3)] == [[9], [], [1, 9]]
    first = labels.first_of_each_id()
    assert list(zip(first.frame, first.id, strict=True)) == [(1, 9), (3, 1), (4, -1), (4, -1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,1,car,NaN,2,3,4\n", "line 2: column 'u' holds 'NaN'"),
        (HEADER + "1,1,car,1,2,3,4\n\n2,1,car,1,2,-3,4\n", "line 4: .*negative size"),
        (HEADER + "1,1,car,1,2,3,4\n2,1,car,1,2,3,4\n1,1,car,5,6,3,4\n", "line 4: id 1 is in frame 1 twice"),
        (HEADER + "0,1,car,1,2,3,4\n", "line 2: .*from 1"),
        (HEADER + "1.5,1,car,1,2,3,4\n", "line 2: .*whole numbers"),
        (HEADER + "1,-2,car,1,2,3,4\n", "line 2: id -2 is negative"),
        (HEADER + "1,1,0,1,2,3,4\n", "line 2: unknown class '0'"),
        (HEADER + "1,1,car,1,5,2,5,3,4\n", "line 2: 9 cells where 7"),
        (HEADER + '1,1,car,"1,234",2,3,4\n', "line 2: '1,234' .*decimal or thousands"),
        (HEADER + '1,1,"car,1,2,3,4\n2,1,car,1,2,3,4\n', "line 2: a quote is never closed"),
        (HEADER + "-,-,-,px,px,px,px\n1,1,car,1,2,3,4\n", "line 2: column 'frame' holds '-'"),
        (HEADER + "#N/A,1,car,1,2,3,4\n", "line 2: column 'frame' holds '#N/A'"),
        ("1;1;1.234;2,5;30;16\n", "line 1: '1.234' .*decimal or thousands"),
        ("\n0,5\n1,5\n", "line 2: '0,5' may be one number or two"),
        ("frame,id,class,x,y,w,h\n1,1,car,1,2,3,4\n", "no column is headed u, v"),
        ("frame,u,u,v,w,h\n1,1,1,2,3,4\n", "2 columns are headed 'u'"),
        ("1,1\n2,1,0,0,30,16\n3,1,0,0,30,16\n", "line 1: column 3 is empty"),
        ("1,1,0,0,30,16\n2,1,0,0,30,16\n3,1,0", "line 3: column 4 is empty"),
        ("1,1,0,0\n", "line 1: too few columns"),
        ("1,1,0,0,30,16\n", "--gsd.*--classes"),
        ("Not found\n", "frame,id,class"),
        (HEADER.encode("utf-16"), "save it as UTF-8"),
        (KIT[:200], "line 4: broken XML"),
        (KIT.replace('xc="50"', 'xc="nan"'), "line 5: <box> has xc='nan'"),
        (KIT.replace('id="3"', 'id="0"'), "line 5: id 0 is in frame 1 twice"),
        (KIT.replace("2001-Sep-09 01:46:41", "noon"), "line 7: cannot read utc"),
        ("<annotations/>", "root is <annotations>"),
        ('<!DOCTYPE d [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><dataset name="&b;"/>', "entities"),
    ],
)
def test_bad_input_is_one_line_that_names_the_place(saved, text, message):
    with pytest.raises(InputError, match=rf"^.*boxes\.txt.*{message}.*\Z"):
        read_labels(saved(text))


@pytest.mark.parametrize(
    ("name", "kind", "frames", "objects"),
    [
        ("aerialmpt/test/bauma3/bauma3_gts.txt", PEDESTRIAN, 16, 609),
        ("kit-vehicles/test/MunichStreet02/gt.txt", VEHICLE, 20, 47),
        ("kit-pedestrians/test/Munich02.xml", PEDESTRIAN, 31, 230),
        ("kit-pedestrians/detections/AA_Crossing_02-D.xml", PEDESTRIAN, 13, 4834),
    ],
)
def test_real_files(data, name, kind, frames, objects):
    labels = read_labels(data / name, gsd_m=0.12)
    assert (np.unique(labels.kind).tolist(), labels.frames, len(labels.first_of_each_id())) == ([kind], frames, objects)


def test_one_class_is_picked_out_of_a_file_that_mixes_both(saved):
    path = saved("1,1,10,20,4,4,0.5,-1,-1,-1\n1,2,50,20,40,16,0.5,-1,-1,-1\n")
    assert read_labels(path, 0.11, ["vehicle"]).id.tolist() == [2]
    assert read_labels(path, 0.11, ["pedestrian"]).id.tolist() == [1]


@pytest.mark.parametrize("extra", ["", "# a comment\n", ",,,,,,\n", "\n"])
def test_a_long_table_reads_as_a_short_one_does(saved, extra):
    rows = [f"{1 + n // 10},{n % 10},car,{n}.5,2,30,{'' if n == 900 else 16}\n" for n in range(1000)]
    head = "Flight 3\nframe,id,class,u,v,w,h\n" + "".join(rows[:700]) + extra
    labels = read_labels(saved(head + "".join(rows[700:900])))
    assert labels.uv_px[:, 0].tolist() == [n + 0.5 for n in range(900)] and labels.kind.all()
    with pytest.raises(InputError, match=f"line {903 + bool(extra)}: column 'h' is empty"):
        read_labels(saved(head + "".join(rows[700:])))
