"""The graphs that cut their own input on a GPU, run on the CPU against OpenCV and numpy."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from overflight import Tracker
from overflight.config import Config
from overflight.detection import Detector
from overflight.following import Follower
from overflight.ingestion import Ingestor
from overflight.simulator import Scene, fly
from overflight.tracking.associator import Associator
from overflight_engines.engine import open_engine

SCENE = Scene(1320, 300, pedestrians=150, vehicles=12, frames=4, seed=3, shake=3)  # two tiles wide


@pytest.fixture(scope="module")
def frames():
    return list(fly(SCENE))


def test_they_detect_and_follow_as_the_host_does(model, frames):
    config, ingestor, previous = Config(), Ingestor(0.11, 0.11), None
    detectors = [Detector(open_engine(model, name, "onnx-cpu"), config) for name in ("detector", "detector.device")]
    followers = [Follower(open_engine(model, name, "onnx-cpu"), config) for name in ("follower", "follower.device")]
    associator = Associator(config)
    for frame in frames:
        view = ingestor.ingest(frame.image, frame.number, frame.time_s, False)
        found, also_found = (each.detect(view) for each in detectors)
        for host, device in zip(found, also_found, strict=True):
            assert len(host) == len(device) > 8
            np.testing.assert_allclose(np.c_[device.xy_m, device.size_m], np.c_[host.xy_m, host.size_m], atol=1e-3)
        answers, also_answers = (each.follow(previous, view, associator.queries()) for each in followers)
        for host, device in zip(answers or (), also_answers or (), strict=True):
            assert len(host) > 5
            np.testing.assert_allclose(device.xy_m[:, 0], host.xy_m[:, 0], atol=0.005)
            np.testing.assert_allclose(device.template, host.template, atol=0.05)
        associator.update(view, found, answers)
        previous = view


def test_tensorrt_uploads_a_frame_once_for_each_stage_and_tracks_as_the_cpu_does(simulated_gpu, frames):
    on_gpu, on_cpu = Tracker(gsd_m=0.11), Tracker(gsd_m=0.11, engine="onnx-cpu")
    assert on_gpu.engine == "tensorrt"
    for frame in frames:
        simulated_gpu.uploaded_bytes = 0
        ours, theirs = (each.update(frame.image, frame.time_s).tracks for each in (on_gpu, on_cpu))
    assert 2 < simulated_gpu.uploaded_bytes / (4 * SCENE.width * SCENE.height) < 3
    assert simulated_gpu.replays > 0 and len(ours) == pytest.approx(len(theirs), abs=5)
    assert np.mean(KDTree(np.c_[ours.u, ours.v]).query(np.c_[theirs.u, theirs.v])[0] < 0.1) > 0.9
