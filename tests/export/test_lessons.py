"""Whether the training examples' labels fit their pictures, and what the detector's loss asks for."""

import numpy as np
import pytest
import torch

from overflight.classes import PEDESTRIAN
from overflight_export.training import detector_lessons
from overflight_export.training.clips import Clip
from overflight_export.training.crowds import lay_crowd, lift_crowd
from overflight_export.training.shots import Shot

FRAMES = 8
NOBODY = np.zeros((0, 2))


@pytest.fixture(scope="module")
def crowd():
    """Two walk and one stands, on ground with a dark stripe."""
    starts, steps = np.array([[10, 10], [50, 40], [45, 54]]), np.array([[5, 0], [-4, 0], [0, 0]])
    paths = starts[:, None] + steps[:, None] * np.arange(FRAMES)[:, None]
    images = np.full((FRAMES, 64, 64, 3), 200, np.uint8)
    images[:, :, 23:25] = 120
    for path in paths:
        for image, (u, v) in zip(images, path, strict=True):
            image[v - 1 : v + 2, u - 1 : u + 2] //= 4
    tables = np.full(3, PEDESTRIAN), 1.0 * paths, np.zeros((3, FRAMES, 3)), np.zeros((3, FRAMES), bool)
    return lift_crowd(Clip(list(images), np.tile(np.eye(3), (FRAMES, 1, 1)), 0.11, *tables, (1, 0), 1))


@pytest.mark.parametrize(("taken", "expected"), [(NOBODY, [1, 1, 1]), (np.array([[29.0, 11.0]]), [0, 1, 1])])
def test_a_crowd_is_laid_without_its_ground_and_on_nobody(crowd, taken, expected):
    images = [np.full((64, 64, 3), 100, np.uint8) for _ in range(2)]
    kept = lay_crowd(np.random.default_rng(0), images, (3, 4), crowd, np.eye(3), crowd.clip.uv_px[:, 4], taken)
    assert kept.tolist() == expected
    for image, frame in zip(images, (3, 4), strict=True):
        people = np.zeros((64, 64), bool)
        for u, v in crowd.clip.uv_px[kept, frame].astype(int):
            people[v - 1 : v + 2, u - 1 : u + 2] = True
        assert image[people].max() < 45 and np.abs(image[~people] - 100.0).max() < 12


def test_the_detector_may_answer_a_cell_off_the_label_but_once_for_each_person():
    places = np.array([[41.0, 40.3], [45.2, 40.3], [100.0, 120.0]])
    tables = np.full(3, PEDESTRIAN), places[:, None], np.zeros((3, 3)), np.zeros(3, bool)
    shot = Shot([], np.ones((160, 160), bool), (1, 1), np.ones(1), *tables)
    target = torch.from_numpy(detector_lessons._pedestrian_targets(shot))[None]
    logit = torch.zeros(1, 80, 80)
    logit[0, 20, 19] = logit[0, 60, 55] = 5  # beside the first, and 10 px from the last
    assert detector_lessons._answering(logit, target)[0].nonzero().tolist() == [[20, 19], [20, 22], [60, 50]]


def test_a_crowd_is_lifted_from_part_of_a_long_flight_of_large_frames():
    count, steps = 40, np.arange(40)[:, None]
    to_first = np.tile(np.eye(3), (count, 1, 1))
    to_first[:, 0, 2] = 7 * steps[:, 0]  # the camera moves
    paths = np.array([[1500, 50] + steps * [5, 0], [1300, 20] + steps * [-2, 1], [400, 30] + steps * [1, 0]])
    images = np.full((count, 100, 2000, 3), 200, np.uint8)
    for path in paths - to_first[:, :2, 2].astype(int):
        images[steps[:, 0], path[:, 1], path[:, 0]] = 50
    tables = np.full(3, PEDESTRIAN), 1.0 * paths, np.zeros((3, count, 3)), np.zeros((3, count), bool)
    crowd = lift_crowd(Clip(list(images), to_first, 0.11, *tables, (1, 0), 1))
    assert np.shape(crowd.gains) == (30, 100, 768, 3)
    image, places = np.full((768, 768, 3), 100, np.uint8), crowd.clip.uv_px[:, 20]
    assert lay_crowd(np.random.default_rng(0), [image], [20], crowd, np.eye(3), places, NOBODY).tolist() == [1, 1, 0]
    assert sorted(np.argwhere(image[..., 0] < 60)[:, ::-1].tolist()) == sorted(places[:2].round().tolist())
