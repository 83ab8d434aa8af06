import json
import sys
from pathlib import Path

import pytest

from overflight_bench.cli import main


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """Runs `eval` beside a run whose person is 0.2 m off (IoU 1/3) and whose second car is cut by the border."""
    monkeypatch.chdir(tmp_path)
    files = {
        "run/tracks.csv": "frame,time,id,class,u,v,w,h,x\n"
        "1,0,5,pedestrian,12,10,4,4,0\n2,0.5,5,pedestrian,13,10,4,4,0\n"
        "2,0.5,6,vehicle,60,50,40,20,0\n2,0.5,7,vehicle,190,50,40,20,0\n",
        "run/summary.json": '{"gsd_m": 0.1, "frame_size": [200, 100]}',
        "people/square_gts.txt": "1 1 10 10 4 4 1 -1 -1\n2 1 11 10 4 4 1 -1 -1\n",
        "others.txt": "".join(f"{frame} 1 90 90 4 4 1 -1 -1\n" for frame in range(1, 7)),
        "cars/gt.txt": "2,1,40,40,40,20,1,0,-1\n",
        "peer.txt": "1,3,8,8,4,4,0.9,-1,-1,-1\n2,3,9,8,4,4,0.9,-1,-1,-1\n",
        "det.txt": "1,-1,8,8,4,4,0.9,-1,-1,-1\n",
        "empty.txt": "",
        "cut/tracks.csv": "frame,id,class,u,v,w,h\n",
        "cut/summary.json": '{"gsd_m": 0.',
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)

    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["overflight-bench", "eval", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("arguments", "idf1"),
    [
        ("run people", {"pedestrian 0.5 m": 100}),
        ("run/tracks.csv people/square_gts.txt --protocol detections", {"pedestrian 0.5 m": 100}),
        ("run people --protocol seeded", {"pedestrian IoU 0.5": 0, "pedestrian 0.5 m": 100}),
        ("run people --iou 0.3", {"pedestrian IoU 0.3": 100}),
        ("run people --distance 0.15", {"pedestrian 0.15 m": 0}),
        ("run people --gsd 0.3", {"pedestrian 0.5 m": 0}),
        ("peer.txt people --protocol seeded", {"pedestrian IoU 0.5": 100}),
        ("run cars", {"vehicle IoU 0.5": 200 / 3}),
        ("run cars --ignore-border", {"vehicle IoU 0.5": 100}),
        ("run cars --ignore-border --frame-size 400x100", {"vehicle IoU 0.5": 200 / 3}),
        ("run run/tracks.csv --classes vehicle", {"vehicle IoU 0.5": 100}),
        ("run people run people --gsd 0.1 --gsd 0.3", {"pedestrian 0.5 m": 50}),
        ("run people run cars", {"pedestrian 0.5 m": 100, "vehicle IoU 0.5": 200 / 3}),
    ],
)
def test_protocol_and_options_choose_the_match(bench, arguments, idf1):
    scores = json.loads(bench(f"{arguments} --json").out)["scores"]
    assert {f"{score['class']} {score['match']}": score["pooled"]["IDF1"] for score in scores} == pytest.approx(idf1)


def test_the_table_pools_counts_rather_than_averaging_scores(bench):
    rows = [line.split() for line in bench("run people run others.txt").out.splitlines()]
    assert ["IDF1", "100.0", "0.0", "33.3"] in rows
    assert ["FN", "0", "6", "6"] in rows


def test_a_run_without_the_labelled_class_is_scored_and_doubted(bench):
    result = bench("empty.txt people --gsd 0.1 --json")
    assert json.loads(result.out)["scores"][0]["pooled"]["FN"] == 2
    assert "no pedestrian tracks" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run", "in pairs"),
        ("nowhere people", "nowhere: No such file"),
        ("run run", "name the truth file"),
        ("run empty.txt", "empty.txt labels no"),
        ("cut people", "summary.json"),
        ("peer.txt people", "--gsd"),
        ("det.txt people --gsd 0.1", "has no id"),
        ("peer.txt people --gsd 0.1 --ignore-border", "--frame-size"),
        ("run people --frame-size big", "1920x1080"),
        ("run people --gsd 0", "positive"),
        ("run people --gsd 0.1 --gsd 0.2", "2 times"),
        ("run people --iou 50", "at most 1"),
        ("run people --distance nan", "positive metres"),
        ("run people --iou 0.5 --distance 1", "only one"),
        ("run people --classes bikes", "choose from"),
    ],
)
def test_bad_input_is_one_line(bench, arguments, words):
    error = bench(arguments, status=2).err
    assert words in error
    assert error.count("\n") == 1
