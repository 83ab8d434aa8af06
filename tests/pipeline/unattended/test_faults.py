"""Stages are killed and stopped, disks fill, and the run goes on or says why not."""

import csv
import json
import os
import random
import resource
import shutil
import signal
import socket
import sys
import threading
import time
from itertools import count, takewhile

import av
import cv2
import numpy as np
import pytest

from overflight import Tracker
from overflight.recording.reader import Recording
from overflight.stages import STAGES
from overflight_bench.endurance.recovery import FAULTS, plan

SCALE = "--gsd", 0.11, "--fps", 2
GATE = {"type": "Feature", "properties": {"name": "middle"}, "geometry": {"type": "LineString"}}
GATE["geometry"]["coordinates"] = [[10, 0], [10, -17]]


def summary(run):
    return json.loads((run.out / "summary.json").read_text())


def finish(run, status=0):
    while run.health():
        pass
    assert run.process.returncode == status, run.log.read_text()


def until(run, condition):
    """The first health message for which it holds."""
    deadline_s = time.monotonic() + 120
    while not condition(health := run.health()):
        assert time.monotonic() < deadline_s, health
    return health


@pytest.mark.parametrize(
    ("faults", "laps"),
    [
        pytest.param([*plan(5), ("stop", "associate")], 2, id="short"),
        pytest.param(list(plan(50)), 12, marks=pytest.mark.long, id="50"),
    ],
)
def test_a_file_run_ends_with_the_files_of_an_undisturbed_one_beside_it(watch, small, tmp_path, faults, laps):
    pictures = sorted(small.glob("*.jpg"))
    for number, path in enumerate((pictures + pictures[::-1]) * (laps // 2)):
        shutil.copy(path, tmp_path / f"{number}.jpg")
    (tmp_path / "5.jpg").write_text("broken")
    (tmp_path / "gate.geojson").write_text(json.dumps(GATE))
    arguments = tmp_path, *SCALE, "--zones", tmp_path / "gate.geojson"
    disturbed, calm, chance = watch(*arguments, "--record"), watch(*arguments), random.Random(1)
    disturbed.frame()
    for restarts, (fault, stage) in enumerate(faults):
        time.sleep(chance.uniform(0, 0.04))
        disturbed.strike(stage, FAULTS[fault], restarts)
    finish(disturbed)
    finish(calm)
    names = {path.name for path in calm.out.iterdir()} - {"summary.json"}
    assert {"tracks.csv", "mot.txt", "frames.csv", "crossings.csv"} <= names
    assert [name for name in names if (calm.out / name).read_bytes() != (disturbed.out / name).read_bytes()] == []
    assert len((calm.out / "tracks.csv").read_text().splitlines()) > 1000
    report = summary(disturbed)
    assert sum(report["restarts"].values()) >= len(faults) and set(report["restarts"]) == set(STAGES)
    assert (report["frames_tracked"], report["frames_broken"]) == (60 * laps - 1, 1)
    recorded = [(entry.topic, entry.sequence) for entry in Recording(disturbed.out).entries()]
    assert {number for topic, number in recorded if topic == "frames"} == set(range(1, 60 * laps + 1))
    assert {number for topic, number in recorded if topic == "tracked"} == set(range(1, 60 * laps + 1)) - {6}


@pytest.mark.parametrize(
    "faults",
    [
        pytest.param([("kill", "associate"), ("kill", "publish"), ("stop", "ingest")], id="short"),
        pytest.param(list(plan(50)), marks=pytest.mark.long, id="50"),
    ],
)
def test_a_live_run_keeps_its_ids_and_its_recording_gives_the_same_tracks(watch, camera, faults):
    run, chance = watch(camera.source, "--gsd", 0.11), random.Random(2)
    for restarts, (fault, stage) in enumerate(faults):
        before = [run.frame() for _ in range(3)][-1]
        time.sleep(chance.uniform(0, camera.pause_s))
        after = run.strike(stage, FAULTS[fault], restarts)
        assert stage in after["alarms"]["restarted"] and after["run"] == before["run"] and after["recording"]
        assert run.ids(before["frame"]) & run.ids(after["frame"])
    last = [run.frame() for _ in range(3)][-1]
    killed_s = time.time()
    for pid in run.process.pid, *run.stages().values():
        os.kill(pid, signal.SIGKILL)
    assert last["frames_dropped"] > 0

    # An id is never given twice: new ones only ever count up.
    seen = [run.ids(frame) for frame in sorted(run.tracks)]
    known = set()
    for ids in seen:
        assert all(each > max(known, default=0) for each in ids - known)
        known |= ids

    recorded = {entry.sequence for entry in Recording(run.out).entries() if entry.topic == "frames"}
    assert recorded >= set(run.tracks)
    tracker = Tracker()
    again = {snapshot.frame: snapshot for snapshot in tracker.track(run.out)}
    assert again[max(again)].time_s >= max(time_s for time_s, (at_s, _) in camera.sent.items() if at_s < killed_s - 1)
    assert len(again) < len(recorded)
    for frame, messages in run.tracks.items():
        for kind, name in enumerate(["tracks.pedestrian", "tracks.vehicle"]):
            if name in messages:
                tracks, sent = again[frame].tracks.take(again[frame].tracks.kind == kind), messages[name]["tracks"]
                assert tracks.id.tolist() == sent["id"]
                np.testing.assert_array_equal(np.c_[tracks.x, tracks.y].round(3), np.c_[sent["x"], sent["y"]])


def test_a_stage_that_keeps_dying_fails_the_run_in_json_and_systemd_is_told(watch, camera, tmp_path):
    (tmp_path / "once.toml").write_text("max_restarts = 1")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{tmp_path}"[:100])
        systemd.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{tmp_path}"[:100], "WATCHDOG_USEC": "4000000"}
        run = watch(camera.source, "--gsd", 0.11, "--config", tmp_path / "once.toml", "--log", "json", env=environment)
        told = []
        while "WATCHDOG=1" not in told:
            told += systemd.recv(4096).decode().splitlines()
    assert told[0].startswith("EXTEND_TIMEOUT_USEC=") and "READY=1" in told
    run.frame()
    os.kill(first := run.stages()["follow"], signal.SIGKILL)
    while (second := run.stages().get("follow", first)) == first:
        time.sleep(0.01)
    os.kill(second, signal.SIGSTOP)
    assert "killed by SIGKILL" in until(run, lambda health: "stage_down" in health["alarms"])["alarms"]["stage_down"]
    finish(run, status=1)
    lines = [json.loads(line) for line in run.log.read_text().splitlines()]
    assert [(line["level"], line["stage"]) for line in lines if line.get("alarm")] == [("warning", "follow")]
    assert lines[-1]["level"] == "error" and "the follow stage hung" in lines[-1]["message"]
    assert summary(run)["outcome"] == "failed" and (run.out / "mot.txt").read_text()
    recording = Recording(run.out)
    assert list(recording.entries())[-1].topic == "events" and recording.ended


def test_a_live_run_outlasts_an_unused_gpu_a_huge_frame_a_full_disk_and_a_silent_camera(watch, camera, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, overflight_engines.gpu as gpu\n"
        "gpu.has_gpu = lambda: True\n"
        "sys.modules.update(torch=None, tensorrt=None)"
    )
    (tmp_path / "a.toml").write_text("stale_s = 1.5")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = watch(camera.source, "--gsd", 0.11, "--config", tmp_path / "a.toml", env=environment)
    health = run.frame()
    assert health["engine"].startswith("onnx-cuda") != ("gpu_unused" in health["alarms"])

    too_wide = cv2.imencode(".png", np.zeros((8, 32_100), np.uint8))[1].tobytes()
    camera.instead = too_wide
    until(run, lambda _: "past the limit" in run.log.read_text())
    camera.instead = None
    until(run, lambda health: health["frames_broken"])

    for pid in run.process.pid, run.stages()["publish"]:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (120_000, 120_000))
    camera.pause_s = 0.02
    health = until(run, lambda health: {"recording_stopped", "files_stopped"} <= set(health["alarms"]))
    assert not health["recording"] and run.ids(run.frame()["frame"])

    camera.running = False
    health = until(run, lambda health: "no_frames" in health["alarms"])
    until(run, lambda later: later["sent"] > health["sent"] + 1)  # by now a silent stage would count as hung
    run.process.terminate()
    finish(run, status=130)
    report, rows = summary(run), list(csv.DictReader((run.out / "tracks.csv").read_text().splitlines()))
    assert not report["restarts"] and "tracks.csv: File too large" in report["files_fault"]
    assert sum(row["frame"] == rows[-1]["frame"] for row in rows) == len(run.ids(int(rows[-1]["frame"])))
    assert next(iter(Tracker().track(run.out))).tracks.id.tolist() == sorted(run.ids(int(rows[0]["frame"])))


@pytest.mark.long
def test_a_frame_that_keeps_crashing_a_stage_is_given_up_in_a_live_run(watch, small, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from overflight.detection import Detector\n"
        "detect = Detector.detect\n"
        "Detector.detect = lambda self, view: 1 / 0 if view.frame == 1 else detect(self, view)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = watch(small, *SCALE, "--pace", "realtime", env=environment)
    health = run.frame()
    assert health["restarts"] == {"detect": 2} and "ZeroDivisionError" in health["alarms"]["restarted"]
    assert health["frames_in"] == health["frame"]
    finish(on_file := watch(small, *SCALE, env=environment), status=1)
    assert "5 restarts in a row did not help" in on_file.log.read_text()


@pytest.mark.long
@pytest.mark.parametrize("hang", ["__import__('time').sleep(999)", "[0 for _ in iter(int, 1) if _]"])
def test_a_stage_that_deadlocks_or_spins_is_restarted(watch, small, tmp_path, hang):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nfrom overflight.detection import Detector\n"
        "detect = Detector.detect\n"
        "def once(self, view):\n"
        f"    if not os.path.exists('{tmp_path}/hung'):\n"
        f"        os.mkdir('{tmp_path}/hung')\n"
        f"        {hang}\n"
        "    return detect(self, view)\n"
        "Detector.detect = once"
    )
    (tmp_path / "a.toml").write_text(f"hang_s = {999 if 'sleep' in hang else 5}")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    health = watch(small, *SCALE, "--config", tmp_path / "a.toml", env=environment).frame()
    assert health["alarms"]["restarted"] == "the detect stage hung" and health["frame"] == 1


@pytest.mark.long
def test_real_photos_with_poses_end_on_the_same_ground_after_faults_and_from_the_recording(watch, data):
    disturbed = watch(photos := data / "geo/dji-photos/line2", "--record")
    disturbed.frame()
    os.kill(disturbed.stages()["ingest"], signal.SIGKILL)
    os.kill(disturbed.stages()["publish"], signal.SIGKILL)
    finish(disturbed)
    finish(calm := watch(photos))
    finish(again := watch(disturbed.out))
    assert summary(disturbed)["restarts"] == {"ingest": 1, "publish": 1} and summary(calm)["crs"].startswith("EPSG")
    for name in "tracks.csv", "frames.csv", "background.jpg":
        assert len({(run.out / name).read_bytes() for run in (calm, disturbed, again)}) == 1


@pytest.mark.long
def test_a_stream_is_picked_up_again_and_its_recording_gives_the_same_tracks_and_no_secret(watch, small):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"udp://127.0.0.1:{probe.getsockname()[1]}"
    run, pictures = watch(f"{url}?token=hunter2", "--gsd", 0.11), sorted(small.glob("*.jpg"))

    def send():
        with av.open(f"{url}?pkt_size=1316", "w", "mpegts") as video:
            stream = video.add_stream("libx264", 10, width=192, height=160, options={"g": "10", "tune": "zerolatency"})
            for index in takewhile(lambda _: run.process.poll() is None, count()):
                picture = cv2.imread(pictures[abs(index // 5 % 118 - 59)])
                video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
                time.sleep(0.1)

    threading.Thread(target=send, daemon=True).start()
    # A death can be mended before any frame is dropped; a hang lasts longer.
    kills = [(stage, signal.SIGKILL) for stage in ("detect", "ingest", "publish")]
    for restarts, fault in enumerate([*kills, ("follow", signal.SIGSTOP)]):
        before = [run.frame() for _ in range(4)][-1]
        assert run.ids(before["frame"]) & run.ids(run.strike(*fault, restarts)["frame"])
    run.process.terminate()
    finish(run, status=130)
    finish(again := watch(run.out))
    assert summary(run)["frames_dropped"] and summary(run)["frames_tracked"] == summary(again)["frames_tracked"]
    assert (again.out / "tracks.csv").read_bytes() == (run.out / "tracks.csv").read_bytes()
    assert not [path for path in (run.log, *run.out.iterdir()) if b"hunter2" in path.read_bytes()]
