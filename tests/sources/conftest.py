"""Videos with each frame's number painted on it, KLV written from the standard, and rotations worked by hand."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from overflight.config import Config
from overflight.sources import open_source

GROUND = np.random.default_rng(0).integers(0, 256, (32, 96, 3), dtype=np.uint8)
ST_0601 = bytes.fromhex("060e2b34020b01010e01030101000000")


class Film:
    @staticmethod
    def paint(number):
        bits = 255 * (number >> np.arange(12) & 1)
        stripes = np.broadcast_to(bits.repeat(8)[None, :, None], (16, 96, 3))
        return np.vstack([stripes, np.roll(GROUND, number, axis=0)]).astype(np.uint8)

    @staticmethod
    def number(image):
        return int((image[8, 4::8, 1] > 127) @ (1 << np.arange(12)))

    @classmethod
    def write(cls, path, numbers, rate=10, x264="keyint=10:bframes=2:b-adapt=0", created=None, cues=(), klv=None):
        """`cues` are subtitles, one a second. `klv` gives a frame's packet from its number."""
        with av.open(str(path), "w") as container:
            container.metadata.update({"creation_time": created} if created else {})
            video = container.add_stream("libx264", rate=rate, width=96, height=48)
            video.codec_context.options = {"preset": "ultrafast", "x264-params": x264 + ":scenecut=0"}
            data = container.add_data_stream("klv") if klv else None
            if cues:
                subtitles = container.add_mux_stream("mov_text", time_base=Fraction(1, 1000))
            for second, cue in enumerate(cues):
                container.mux(cls.packet(subtitles, struct.pack(">H", len(cue)) + cue.encode(), second, 1))
            for index, number in enumerate(numbers):
                frame = av.VideoFrame.from_ndarray(cls.paint(number), format="bgr24")
                frame.pts = index
                if klv:
                    container.mux(cls.packet(data, klv(number), index, rate))
                container.mux(video.encode(frame))
            container.mux(video.encode())
        return path

    @staticmethod
    def packet(stream, data, index, rate):
        packet = av.Packet(data)
        packet.stream, packet.time_base = stream, Fraction(1, rate)
        packet.pts, packet.dts, packet.duration = index, index, 1
        return packet

    @staticmethod
    def klv(time_s=1.7e9, lat=None, lon=None, more=b""):
        body = b"\x02\x08" + round(time_s * 1e6).to_bytes(8)
        for tag, value, most in ((13, lat, 90), (14, lon, 180)):
            body += b"" if value is None else struct.pack(">BBi", tag, 4, round(value / most * (2**31 - 1)))
        data = ST_0601 + b"\x81" + bytes([len(body + more) + 4]) + body + more + b"\x01\x02"
        return data + (sum(byte << 8 * (1 - at % 2) for at, byte in enumerate(data)) & 0xFFFF).to_bytes(2)


@pytest.fixture(scope="session")
def film():
    return Film


@pytest.fixture
def opened():
    """Opens a source as a run does, and closes it with the test."""
    sources = []

    def opened(name, **settings):
        poses = {"poses": str(settings.pop("poses"))} if "poses" in settings else {}
        sources.append(open_source(name, Config(**settings, **poses)))
        return sources[-1]

    yield opened
    for source in sources:
        source.close()


@pytest.fixture(scope="session")
def axes():
    def axes(pose):
        """Where the lens and the picture's top point, each as north, east, down."""
        (cy, cp, cr), (sy, sp, sr) = (
            f(np.radians([pose.yaw_deg, pose.pitch_deg, pose.roll_deg])) for f in (np.cos, np.sin)
        )
        lens = [cp * cy, cp * sy, -sp]
        top = [-(cr * sp * cy + sr * sy), -(cr * sp * sy - sr * cy), -cr * cp]
        return pytest.approx(lens + top, abs=2e-3)

    return axes
