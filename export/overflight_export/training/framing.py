"""Picks the frames and the square of ground that a shot shows."""

import numpy as np

from overflight.arrays import Array, Homography
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.geometry import transform
from overflight_export.training.clips import Clip

MOMENTS = 7  # five steps of history, then the step to follow


def clock_of(clip: Clip) -> Array:
    """Frame times in mean steps. They are unrecorded and uneven, but show in everyone moving further at once."""
    steps = np.linalg.norm(np.diff(clip.uv_px[clip.kind == PEDESTRIAN], axis=1), axis=-1)
    usual = np.nansum(steps, 1) / np.maximum(np.isfinite(steps).sum(1), 1)
    ratios = np.ma.masked_invalid(steps[usual > 1.5] / usual[usual > 1.5, None])
    lengths = np.ma.median(ratios, 0).filled(1) if len(ratios) >= 5 else np.ones(len(clip.images) - 1)
    return np.r_[0, np.cumsum(lengths)]


def pick_frames(rng: np.random.Generator, clip: Clip, clock: Array) -> tuple[Array, Array]:
    """Frame indices for the moments (some may lie outside the clip), and the time between them."""
    count = len(clip.images)
    if count == 1:
        return np.zeros(MOMENTS, int), np.ones(MOMENTS - 1)
    brisk = (clip.kind == VEHICLE).any()
    stride = 1 if brisk else min(int(rng.choice([1, 2, 3, 4], p=[0.45, 0.25, 0.2, 0.1])), (count - 1) // 2)
    frames = rng.integers(min(stride, count - 1), count) - max(stride, 1) * np.arange(MOMENTS)[::-1]
    if rng.random() < 0.5:
        frames = count - 1 - frames
    return frames, np.maximum(np.abs(np.diff(clock[np.clip(frames, 0, count - 1)])), 0.2)


def pick_turn(rng: np.random.Generator, zoom: float) -> Array:
    """(2, 2): it may mirror too, and zooms by about `zoom`."""
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    scales = zoom * np.exp(rng.uniform(-0.18, 0.18)) * np.array([1, rng.choice([-1, 1])])
    turned: Array = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * scales
    return turned


def pick_middle(rng: np.random.Generator, clip: Clip, frame: int, side_px: float, subject: int | None) -> Array:
    """More often than not it is near an object, and always near one of the `subject` class."""
    present = np.isfinite(clip.uv_px[:, frame, 0]) & ((clip.kind == subject) | (subject is None))
    if present.any() and rng.random() < (0.6 if subject is None else 1.0):
        middle: Array = rng.choice(clip.uv_px[present, frame]) + rng.uniform(-0.3, 0.3, 2) * side_px
        return middle
    return rng.uniform(0.1, 0.9, 2) * clip.images[0].shape[1::-1]


def framed(turned: Array, in_clip: Array, in_shot: Array) -> Homography:
    return np.vstack([np.c_[turned, in_shot - turned @ in_clip], [0, 0, 1]])


def paths_in(clip: Clip, frames: Array, to_shot: Array) -> Array:
    shown = np.clip(frames, 0, len(clip.images) - 1)
    paths = transform(to_shot, clip.uv_px[:, shown])
    paths[:, frames != shown] = np.nan
    return paths
