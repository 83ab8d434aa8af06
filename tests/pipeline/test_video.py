"""Videos are made here with each frame's number painted on it, so a capture can be checked against its pixels."""

import wave
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from overflight.sources.capture import BrokenFrame
from overflight.sources.video import VideoSource
from overflight_engines.errors import InputError

GROUND = np.random.default_rng(0).integers(0, 256, (32, 96, 3), dtype=np.uint8)


def paint(number):
    bits = 255 * (number >> np.arange(12) & 1)
    stripes = np.broadcast_to(bits.repeat(8)[None, :, None], (16, 96, 3))
    return np.vstack([stripes, np.roll(GROUND, number**2, axis=0) // (1 + number % 3)]).astype(np.uint8)


def painted_number(image):
    return int((image[8, 4::8, 1] > 127) @ (1 << np.arange(12)))


def write_video(path, frames, rate=10, times_ms=None, codec="libx264", rotation=0, sound_s=0):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(f"file:{path}", "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=rate, width=96, height=48)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if codec == "libx264":
            stream.codec_context.options = {
                "preset": "ultrafast",
                "x264-params": "keyint=10:bframes=2:b-adapt=0:scenecut=0",
            }
        if times_ms:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if sound_s:
            sound = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(paint(index + 1), format="bgr24")
            frame.pts = times_ms[index] if times_ms else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def outcomes(source):
    """Each capture's number, checked against its pixels, or None where it is broken."""
    numbers = []
    for capture in list(source):
        try:
            assert painted_number(capture.read()) == capture.number
            numbers.append(capture.number)
        except BrokenFrame as error:
            assert "flight" in str(error)
            numbers.append(None)
    return numbers


def packet_spans(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize(
    "name, codec",
    [
        ("flight.mp4", "libx264"),
        ("flight.mkv", "libx264"),
        ("flight.ts", "libx264"),
        ("flight.avi", "mjpeg"),
        ("flight.avi", "libx264"),
        ("vol d'été 12:30.MOV", "mpeg4"),
    ],
)
def test_thins_to_the_tracking_rate_and_captures_stay_readable(tmp_path, name, codec):
    source = VideoSource(write_video(tmp_path / name, 30, codec=codec), rate_hz=2)
    assert outcomes(source) == [1, 6, 11, 16, 21, 26]
    assert [capture.time_s for capture in source] == pytest.approx([0, 0.5, 1, 1.5, 2, 2.5])
    assert not any(capture.time_assumed for capture in source)
    assert source.count == 6


def test_colours_are_bgr(tmp_path):
    path = tmp_path / "blue.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=2, width=50, height=30)
        stream.codec_context.pix_fmt = "yuv444p"
        frame = av.VideoFrame.from_ndarray(np.full((30, 50, 3), (20, 90, 200), np.uint8), format="rgb24")
        container.mux(stream.encode(frame) + stream.encode())
    image = next(iter(VideoSource(path, 2))).read()
    assert image.flags.c_contiguous and image.dtype == np.uint8
    np.testing.assert_allclose(image, np.full((30, 50, 3), (200, 90, 20)), atol=3)


def test_ntsc_rate_does_not_drift(tmp_path):
    source = VideoSource(write_video(tmp_path / "flight.mp4", 1200, rate=Fraction(30000, 1001)), rate_hz=2)
    times_s = np.array([capture.time_s for capture in source])
    assert len(times_s) == source.count == 81
    # Taking every 15th frame would be 40 ms late by the end.
    assert np.abs(times_s - np.arange(81) / 2).max() < 0.0175


@pytest.mark.parametrize(
    "times_ms, kept",
    [
        ([0, 100, 200, 480, 560, 900, 1010, 3000, 3050, 3100, 3500], [1, 4, 6, 8, 11]),
        ([0, 499, 1001, 1499, 2000, 2501], [1, 2, 3, 4, 5, 6]),
        ([0, 5000, 10000, 15000], [1, 2, 3, 4]),
    ],
    ids=["variable", "jitter", "slower"],
)
def test_thinning_follows_timestamps(tmp_path, times_ms, kept):
    source = VideoSource(write_video(tmp_path / "flight.mkv", len(times_ms), times_ms=times_ms), rate_hz=2)
    assert outcomes(source) == kept
    assert [capture.time_s for capture in source] == pytest.approx([times_ms[n - 1] / 1000 for n in kept])


def test_fps_overrides_timestamps(tmp_path):
    captures = list(VideoSource(write_video(tmp_path / "flight.mp4", 6), rate_hz=2, fps=4))
    assert [(c.number, c.time_s, c.time_assumed) for c in captures] == [(1, 0, True), (3, 0.5, True), (5, 1, True)]


def test_times_file_overrides_fps_and_timestamps(tmp_path):
    times = tmp_path / "times.csv"
    times.write_text("frame,time\n1,100\n2,100.1\n3,100.5\n4,102\n")
    captures = list(VideoSource(write_video(tmp_path / "flight.mp4", 4), rate_hz=2, fps=30, times=times))
    assert [(capture.number, capture.time_s) for capture in captures] == [(1, 100), (3, 100.5), (4, 102)]
    assert not captures[0].time_assumed


@pytest.mark.parametrize("name, problem", [("a.mp4", "2 times for 4 frames"), ("a.mkv", "no time for frame 3")])
def test_too_few_times_are_refused(tmp_path, name, problem):
    times = tmp_path / "times.txt"
    times.write_text("0\n1\n")
    with pytest.raises(InputError, match=problem):
        list(VideoSource(write_video(tmp_path / name, 4), rate_hz=2, times=times))


def test_raw_stream_needs_fps(tmp_path):
    path = write_video(tmp_path / "flight.h264", 12)
    with pytest.raises(InputError, match="--fps"):
        VideoSource(path, rate_hz=2)
    assert outcomes(VideoSource(path, rate_hz=2, fps=10)) == [1, 6, 11]


@pytest.mark.parametrize(
    "degrees, undo", [(90, cv2.ROTATE_90_CLOCKWISE), (-90, cv2.ROTATE_90_COUNTERCLOCKWISE), (180, cv2.ROTATE_180)]
)
def test_rotation_is_applied_counter_clockwise(tmp_path, degrees, undo):
    plain = next(iter(VideoSource(write_video(tmp_path / "plain.mp4", 2), 2))).read()
    turned = next(iter(VideoSource(write_video(tmp_path / "turned.mp4", 2, rotation=degrees), 2))).read()
    np.testing.assert_array_equal(cv2.rotate(turned, undo), plain)


@pytest.mark.parametrize("name, codec", [("flight.mp4", "libx264"), ("flight.mkv", "libx264"), ("flight.avi", "mjpeg")])
@pytest.mark.parametrize("packet", [14, 15, 16])
def test_cut_short_video_gives_whole_frames_then_one_broken(tmp_path, capfd, name, codec, packet):
    path = write_video(tmp_path / name, 40, codec=codec)
    start, size = packet_spans(path)[packet]
    path.write_bytes(path.read_bytes()[: start + size // 2])
    capfd.readouterr()
    *whole, last = outcomes(VideoSource(path, rate_hz=10))
    assert last is None
    assert whole == list(range(1, len(whole) + 1))
    assert packet - 1 <= len(whole) <= packet
    assert capfd.readouterr().err == ""


def test_decoding_resumes_after_damage_with_the_right_numbers(tmp_path):
    path = write_video(tmp_path / "flight.mp4", 60)
    start, size = packet_spans(path)[14]
    data = bytearray(path.read_bytes())
    data[start : start + size] = bytes(size)
    path.write_bytes(data)
    numbers = outcomes(VideoSource(path, rate_hz=10))
    assert numbers.count(None) == 1
    assert numbers[:11] == list(range(1, 12))
    assert numbers[-40:] == list(range(21, 61))


def test_frames_that_the_decoder_patched_up_are_not_passed_on(tmp_path):
    path = write_video(tmp_path / "flight.mp4", 30)
    clean = [capture.read() for capture in VideoSource(path, rate_hz=10)]
    start, size = packet_spans(path)[10]
    data = bytearray(path.read_bytes())
    data[start + size // 2 : start + size] = bytes(size - size // 2)
    path.write_bytes(data)
    source = VideoSource(path, rate_hz=10)
    assert outcomes(source) == [*range(1, 11), None, *range(21, 31)]
    assert all(np.array_equal(c.read(), clean[c.number - 1]) for c in source if c.number != 11)


@pytest.mark.parametrize("name", ["flight.mkv", "flight.mp4"])
def test_longer_sound_is_not_mistaken_for_a_cut(tmp_path, name):
    assert outcomes(VideoSource(write_video(tmp_path / name, 10, sound_s=3), rate_hz=2)) == [1, 6]


def write_sound(path):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))


@pytest.mark.parametrize(
    "name, make",
    [
        ("missing.mp4", lambda path: None),
        ("empty.mp4", Path.touch),
        ("notes.mp4", lambda path: path.write_text("not a film\n" * 500)),
        ("notes.txt", lambda path: path.write_text("not a film\n" * 500)),
        ("sound.wav", write_sound),
        ("still.png", lambda path: cv2.imwrite(str(path), GROUND)),
    ],
)
def test_non_video_is_one_line_naming_the_file(tmp_path, name, make):
    make(tmp_path / name)
    with pytest.raises(InputError, match=name) as refusal:
        VideoSource(tmp_path / name, rate_hz=2)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("fps, warned", [(2, True), (10, False)])
def test_a_rate_that_contradicts_the_video_is_reported(tmp_path, caplog, fps, warned):
    VideoSource(write_video(tmp_path / "a.mp4", 10), 2, fps)
    assert ("to thin it, use --rate" in caplog.text) == warned
