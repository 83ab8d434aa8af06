"""Recordings: as other tools read them, cut, damaged, tracked again and replayed."""

import io
import json
import shutil
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import cv2
import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.exceptions import EndOfFile
from mcap.reader import make_reader
from mcap.records import Message
from mcap.stream_reader import StreamReader
from mcap.writer import Writer

from overflight import InputError, Subscriber, Tracker
from overflight.config import Config
from overflight.poses.pose import Pose
from overflight.recording import recorder
from overflight.recording.frames import pack_capture
from overflight.recording.inheritance import bequeath, inherit
from overflight.recording.reader import Recording
from overflight.recording.source import RecordingSource
from overflight.recording.writer import PartWriter
from overflight.sources import open_source
from overflight.sources.capture import BrokenFrame, Capture
from overflight.transport.letters import Record

# Six simulated frames, of which the run dropped the third. Every later release must open it: never make it anew.
FORMAT_1 = Path(__file__).with_name("format-1.mcap")
WHOLE = FORMAT_1.read_bytes()
FUZZ = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def by_the_library(path):
    with path.open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages(log_time_order=False)
        return [(channel.topic, message.data) for _, channel, message in messages]


def record(folder, captures, tracked=None, part_bytes=1e9, flight=None, attachments=None):
    writer = PartWriter(folder, part_bytes, {"run": str(time.time_ns())} | (flight or {}), attachments or {})
    for capture in captures:
        writer.write("frames", 0, capture.number, *pack_capture(capture))
        if tracked is None or capture.number in tracked:
            writer.write("tracked", 0, capture.number, b"")
    writer.close("finished")
    return [folder / name for name in writer.names]


def pictures(path, **keys):
    found = {}
    for capture in RecordingSource(path, Config(**keys)):
        with suppress(BrokenFrame):
            found[capture.number] = capture.read()
    return found


def grey(number):
    return Capture(number, number / 2, False, lambda: np.full((40, 40, 3), number, np.uint8))


def test_format_1_opens_and_is_tracked_again():
    messages = by_the_library(FORMAT_1)
    recording = Recording(FORMAT_1)
    assert [(entry.topic, entry.read()) for entry in recording.entries()] == messages and recording.ended
    assert recording.flight["config"]["gsd_m"] == 0.11 and len(recording.flight["model_hashes"]["detector"]) == 64
    jpegs = [msgpack.unpackb(body)["cameras"][0]["received"]["data"] for topic, body in messages if topic == "frames"]
    decoded = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in jpegs]
    np.testing.assert_array_equal(list(pictures(FORMAT_1, all_frames=True).values()), decoded)
    snapshots = list(Tracker().track(FORMAT_1))
    assert [(each.frame, each.time_s) for each in snapshots] == [(1, 0), (2, 0.5), (4, 1.00001), (5, 2), (6, 2.5)]
    first = msgpack.unpackb(next(body for topic, body in messages if topic == "tracks.pedestrian"))["tracks"]
    now = snapshots[0].tracks
    apart_px = np.hypot(np.subtract.outer(first["u"], now.u), np.subtract.outer(first["v"], now.v)).min(0)
    assert len(now) > len(first["u"]) / 2 and np.mean(apart_px < 4) > 0.8  # a later model's people are among those


def test_a_recording_cut_at_any_byte_gives_all_its_whole_frames(tmp_path):
    (path,) = record(tmp_path, [Capture(number, 0, False, lambda: None) for number in (1, 2, 3)])
    data, cut = path.read_bytes(), tmp_path / "cut.mcap"
    path.unlink()
    for length in range(len(data) + 1):
        cut.write_bytes(data[:length])
        expected = []
        with suppress(EndOfFile, struct.error):
            for each in StreamReader(io.BytesIO(data[:length])).records:
                expected += [each.sequence] if isinstance(each, Message) and each.data else []
        if expected:
            assert list(pictures(cut)) == expected
        else:
            with pytest.raises(InputError, match=r"cut\.mcap"):
                pictures(cut)
    assert expected == [1, 2, 3]


def test_a_damaged_byte_or_a_tail_of_zeros_costs_only_its_own_frame(tmp_path):
    (path,) = record(tmp_path, map(grey, range(1, 5)))
    data = bytearray(path.read_bytes())
    data[data.index(bytes([2]) * 1000) + 500] ^= 1
    tail = data.index(bytes([4]) * 1000) + 500
    path.write_bytes(data[:tail].ljust(len(data), b"\0"))
    assert list(pictures(path)) == [1, 3]


@FUZZ
@given(st.lists(st.tuples(st.integers(0, 6000) | st.integers(0, len(WHOLE)), st.binary(max_size=9)), max_size=8))
def test_a_mangled_recording_is_read_in_part_or_refused(tmp_path_factory, changes):
    data, folder = bytearray(WHOLE), tmp_path_factory.mktemp("mangled")
    for at, noise in changes:
        data[at : at + len(noise)] = noise
    (path := folder / "a.mcap").write_bytes(data)
    try:
        inherit(Recording(path), Config(), folder)
        found = pictures(path, all_frames=True)
    except InputError as error:
        assert "a.mcap" in str(error) and "\n" not in str(error)
    else:
        whole = pictures(FORMAT_1, all_frames=True).values()
        assert all(any(np.array_equal(picture, each) for each in whole) for picture in found.values())


PLAIN = st.recursive(
    st.none() | st.integers(-9, 2**40) | st.floats() | st.text(max_size=5) | st.sampled_from(["video", "pixels"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["kind", "codec", "lat"]), inner),
    max_leaves=5,
)


@FUZZ
@given(
    st.fixed_dictionaries(dict.fromkeys(("pose", "name", "time_assumed"), PLAIN) | {"time": st.floats() | PLAIN}),
    st.dictionaries(st.sampled_from(["kind", "shape", "data", "codec", "packets"]), PLAIN),
    st.dictionaries(st.sampled_from(["zones", "rig", "camera", "vehicle", "gsd_m", "engine", "later"]), PLAIN),
)
def test_whole_records_that_hold_nonsense_are_refused(tmp_path_factory, camera, received, recorded):
    folder = tmp_path_factory.mktemp("nonsense")
    writer = PartWriter(folder, 1e9, {"run": "a", "settings": recorded, "gsd_m": camera["time"]}, {})
    writer.write("frames", 0, 1, msgpack.packb({"cameras": [camera | {"received": received}]}))
    writer.close()
    assert pictures(folder) == {}
    with suppress(InputError):
        assert inherit(Recording(folder), Config(), folder).zones is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"frame,id\n1,2\n", "not an MCAP file"),
        (WHOLE.replace(b"format\1\0\0\0001", b"format\1\0\0\0002"), "format '2', but this version reads 1"),
        (WHOLE.replace(b"overflight", b"othersoft."), "not Overflight's"),
        (WHOLE[:9] + b"\xff" * 8 + WHOLE[17:], "ends before its first frame"),
    ],
    ids=["foreign", "newer", "other", "oversized"],
)
def test_what_is_no_recording_of_this_version_is_refused(tmp_path, data, cause):
    (tmp_path / "a.mcap").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        open_source(tmp_path / "a.mcap", Config())


def test_a_recording_that_another_tool_has_compressed_is_read(tmp_path):
    with FORMAT_1.open("rb") as file, (tmp_path / "a.mcap").open("wb") as copy:
        reader, writer, channels = make_reader(file), Writer(copy, chunk_size=30_000), {}
        writer.start()
        for metadata in reader.iter_metadata():
            writer.add_metadata(metadata.name, metadata.metadata)
        for _, channel, message in reader.iter_messages(log_time_order=False):
            if channel.topic not in channels:
                channels[channel.topic] = writer.register_channel(channel.topic, "msgpack", 0)
            writer.add_message(channels[channel.topic], message.log_time, message.data, 0, message.sequence)
        writer.finish()
    assert [(each.topic, each.read()) for each in Recording(tmp_path / "a.mcap").entries()] == by_the_library(FORMAT_1)


def test_a_videos_parts_each_stand_alone_and_give_the_same_pixels(small, tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as video:
        stream = video.add_stream("libx264", 4, width=192, height=160, options={"g": "10", "bf": "2"})
        for path in sorted(small.glob("*.jpg")):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.imread(path), "bgr24")))
        video.mux(stream.encode(None))
    expected = {each.number: each.read() for each in open_source(tmp_path / "a.mp4", Config())}
    tracked = list(expected)[::3]
    parts = record(tmp_path, open_source(tmp_path / "a.mp4", Config()), tracked, part_bytes=30_000)
    assert len(parts) > 2
    np.testing.assert_equal(pictures(parts[0]), {number: expected[number] for number in tracked})
    for path in parts[1:]:
        first = next(entry.sequence for entry in Recording(path).entries() if entry.topic == "frames")
        assert list(pictures(path, all_frames=True)) == [number for number in expected if number >= first]
    np.testing.assert_equal(next(RecordingSource(parts[0], Config()).after(tracked[5])).read(), expected[tracked[6]])


def test_poses_and_a_rigs_other_cameras_come_back(tmp_path):
    pose = Pose(lat=48.123456789012, lon=11.5, opk_deg=(1, 2, 3))
    other = Capture(1, 0.51, False, grey(7).read, Pose(yaw_deg=90))
    record(tmp_path, [Capture(1, 0.5, True, grey(3).read, pose, (other,))])
    (capture,) = RecordingSource(tmp_path, Config())
    assert (capture.pose, capture.time_assumed) == (pose, True)
    assert (capture.others[0].pose, capture.others[0].time_s) == (other.pose, 0.51)
    assert [image[0, 0, 0] for image in capture.read_all()] == [3, 7]


def test_an_earlier_recording_is_never_replaced_nor_mixed_in(tmp_path):
    first, second = (record(tmp_path, map(grey, numbers), part_bytes=1) for numbers in ([1, 2], [5, 6]))
    assert (list(pictures(first[0])), list(pictures(second[0]))) == ([1, 2], [5, 6])
    with pytest.raises(InputError, match=f"2 recorded flights; name one of {first[0].name}, {second[0].name}"):
        Recording(tmp_path)


def test_settings_and_their_files_are_inherited_but_no_code_and_no_endpoint(tmp_path):
    (zones := tmp_path / "zones.geojson").write_text("drawn")
    vehicle = {"coast_s": 9, "associator": "evil.py:run"}
    config = Config(
        gsd_m=0.2, zones=zones, vehicle=vehicle, publish="tcp://0.0.0.0:1", insecure=True, engine="tensorrt"
    )
    recorded, attachments = bequeath(config, config.model_dump(mode="json"))
    record(tmp_path, [grey(1)], flight={"settings": recorded}, attachments=attachments)
    zones.unlink()
    heir = inherit(Recording(tmp_path), Config(gsd_m=0.1), tmp_path)
    assert heir.zones.read_text() == "drawn"
    assert heir == Config(gsd_m=0.1, zones=heir.zones, vehicle={"coast_s": 9})


def test_a_slow_disk_stops_the_recording_and_holds_up_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_LAG_S", 0.05)
    monkeypatch.setattr("os.fdatasync", lambda fd: free.wait(60))
    free, slow = threading.Event(), recorder.Recorder(PartWriter(tmp_path, 1, {"run": "a"}, {}), tmp_path)
    for number in 1, 2:
        slow.add(Record("frames", 0, number, *pack_capture(grey(number))))
    for _ in range(600):
        time.sleep(0.05 * (not slow.fault))
    assert "too slow" in slow.fault
    slow.add(Record("frames", 0, 3, *pack_capture(grey(3))))
    free.set()
    slow.close("finished", 60)
    assert list(pictures(tmp_path)) == [1, 2] and by_the_library(tmp_path / "recording-0002.mcap")


def test_the_recording_leaves_the_last_of_the_disk_to_the_tables(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=10**6))
    full = recorder.Recorder(PartWriter(tmp_path, 1e9, {"run": "a"}, {}), tmp_path)
    full.add(Record("frames", 0, 1, *pack_capture(grey(1))))
    full.close("finished", 60)
    assert "nearly full" in full.fault


def test_a_recording_is_tracked_again_with_its_own_settings(call, endpoint, tmp_path):
    call("overflight", "run", FORMAT_1, "--out", "out", "--publish", endpoint, "--aggregates-only", "--record")
    report = json.loads((tmp_path / "out/summary.json").read_text())
    assert (report["frames_tracked"], report["config"]["gsd_m"], report["config"]["pace"]) == (5, 0.11, "fast")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"summary.json", "frames.csv", "recording-0001.mcap"}
    assert {topic for topic, _ in by_the_library(tmp_path / "out/recording-0001.mcap")} == {"zones", "health", "events"}


def test_an_aggregates_only_recording_has_no_copy_of_the_seeds_or_detections(tmp_path):
    files = {key: tmp_path / key for key in ("seed", "detections", "zones")}
    for path in files.values():
        path.write_text("1,1,5,5,4,4")
    for private, attached in (False, files.keys()), (True, {"zones"}):
        config = Config(**files, aggregates_only=private)
        assert bequeath(config, config.model_dump(mode="json"))[1].keys() == attached


def replayed(start, endpoint, path, *options):
    with Subscriber(endpoint, "") as subscriber:
        start("overflight", "replay", path, "--publish", endpoint, "--wait", *options)
        while True:
            yield (message := subscriber.receive(60))
            if message.get("event") == "end":
                return


def test_replay_publishes_what_was_published_from_any_time(start, endpoint):
    sent = [{"topic": topic} | msgpack.unpackb(body) for topic, body in by_the_library(FORMAT_1)]
    sent = [message for message in sent if message["topic"] not in ("frames", "tracked")]
    later = [message for message in sent if message["frame"] is None or message["frame"] >= 6]
    start_s = (later[0]["sent"] + sent[-len(later) - 1]["sent"]) / 2 - sent[0]["sent"]
    assert list(replayed(start, endpoint, FORMAT_1, "--speed", 4, "--start", start_s)) == later


def test_each_pass_of_a_loop_is_a_run_of_its_own(start, endpoint):
    frames = {}
    for message in replayed(start, endpoint, FORMAT_1, "--speed", 10, "--loop"):
        if message["topic"] == "tracks.vehicle":
            frames.setdefault(message["run"], []).append(message["frame"])
        if len(frames) == 3:
            break
    assert list(frames.values())[:2] == [[1, 2, 4, 5, 6]] * 2


def test_the_replay_of_a_cut_recording_ends(start, endpoint, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(WHOLE[: len(WHOLE) // 2])
    *messages, end = replayed(start, endpoint, "cut.mcap", "--speed", "inf")
    assert end["outcome"] == "cut" and {1, 2} <= {message["frame"] for message in messages}


@pytest.mark.parametrize(("options", "cause"), [(["--speed", 0], "--speed 0"), (["--start", 99], "start earlier")])
def test_replay_refuses_a_bad_option(call, options, cause):
    (line,) = call("overflight", "replay", FORMAT_1, *options, status=2).stderr.splitlines()
    assert cause in line
