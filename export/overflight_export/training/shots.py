"""A shot: a few frames of one square of ground, turned and scaled at random, with every object's path through it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.geometry import angle, direction, rescaling, transform
from overflight.views import COARSE, reduce
from overflight_export.training.clips import Clip
from overflight_export.training.clutter import draw_clutter
from overflight_export.training.crowds import Crowd, lay_crowd, lift_crowd
from overflight_export.training.optics import photograph
from overflight_export.training.pasting import Cutout, cut_out_vehicles, drive, paste_vehicles
from overflight_export.training.people import draw_people, walk
from overflight_export.training.restless import flood, sway

MOMENTS = 7  # five steps of history, then the step to follow


@dataclass(frozen=True)
class Shot:
    images: list[Image]  # one for each moment asked for
    valid: Array  # (side, side) bool, at the last moment
    empty: tuple[float, float]
    durations: Array  # (MOMENTS - 1,): relative lengths of the steps
    kind: Array  # (objects,)
    paths: Array  # (objects, MOMENTS, 2) in the shot's pixels; NaN where absent
    box: Array  # (objects, 3): length, width and axis angle at the last moment
    hidden: Array  # (objects,) at the last moment


class Studio:
    def __init__(self, clips: list[Clip], gsd_m: float) -> None:
        self._clips, self.gsd_m = clips, gsd_m
        self._coarse = [[reduce(image) for image in clip.images] for clip in clips]
        self._clocks = [_clock(clip) for clip in clips]
        self._cutouts: list[Cutout] = [each for clip in clips if not clip.simulated for each in cut_out_vehicles(clip)]
        self._crowds = {
            index: lift_crowd(clip)
            for index, clip in enumerate(clips)
            if len(clip.images) >= MOMENTS and (clip.kind == PEDESTRIAN).any() and not clip.simulated
        }

    def shoot(
        self,
        rng: np.random.Generator,
        side: int,
        moments: Sequence[int],
        reduction: int = 1,
        subject: int | None = None,
    ) -> Shot:
        """With a `subject` class, the shot is sure to hold objects of it that can be followed."""
        chosen = rng.choice(len(self._clips), p=_odds([clip.share * _interest(clip, subject) for clip in self._clips]))
        clip = self._clips[chosen]
        frames, durations = _pick_frames(rng, clip, self._clocks[chosen])
        has_people, crowd, crowd_frames = bool((clip.kind == PEDESTRIAN).any()), self._crowds.get(chosen), frames
        if self._crowds and not has_people and subject != VEHICLE and rng.random() < (0.7 if subject is None else 0.6):
            donor = rng.choice(list(self._crowds), p=_odds([each.clip.share for each in self._crowds.values()]))
            crowd = self._crowds[donor]
            crowd_frames, durations = _pick_frames(rng, crowd.clip, self._clocks[donor])
        shown = np.clip(frames, 0, len(clip.images) - 1)
        zoom = self._zoom(rng, clip) / reduction
        to_shot = _aim(rng, clip, shown[-1], side, zoom, subject)
        images = []
        for moment in moments:
            shake = np.eye(3)  # what registration leaves, and parallax
            shake[:2, 2] = rng.normal(0, (0.15 if len(clip.images) > 1 else rng.uniform(0.1, 0.9)) / reduction, 2)
            warp = shake @ to_shot @ clip.to_first[shown[moment]] @ rescaling(reduction, reduction)
            source = (self._coarse[chosen] if reduction == COARSE else clip.images)[shown[moment]]
            images.append(cv2.warpPerspective(source, warp, (side, side), flags=cv2.INTER_CUBIC))
        valid = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) > 2 for image in images]

        paths = _paths(clip, frames, to_shot)
        box = clip.box[:, shown[-1]] * [zoom, zoom, 1]
        box[:, 2] = angle(direction(box[:, 2]) @ to_shot[:2, :2].T)
        objects = [(clip.kind, paths, box, clip.hidden[:, shown[-1]])]
        on_foot = reduction == 1 and not clip.simulated
        if on_foot:
            draw_clutter(rng, images, not has_people)
        if (
            self._cutouts
            and subject != PEDESTRIAN
            and rng.random() < (0.8 if subject else 0.15 if has_people else 0.45)
        ):
            cars = drive(rng, self._cutouts, side, durations, self.gsd_m * reduction, paths, box)
            covered = paste_vehicles(rng, images, moments, cars, paths[:, -1])
            objects[0][3][covered] = True
            objects.append((np.full(len(cars.paths), VEHICLE), cars.paths, cars.box, cars.hidden))
        if on_foot:
            real = paths[clip.kind == PEDESTRIAN]
            if crowd is not None and rng.random() < (0.55 if subject is None else 0.55 if has_people else 1):
                laid = self._lay(rng, images, moments, crowd, crowd_frames, to_shot if has_people else None, real)
                objects.append(_people(laid, np.zeros(len(laid), bool)))
                real = np.concatenate([real, laid])
            wanted = rng.random() < (0.2 if len(real) else 1.0 if subject == PEDESTRIAN else 0.45)
            walkers = walk(rng, side, durations, wanted, np.r_[paths[:, -1], real[:, -1]], images[-1])
            hidden = rng.random(len(walkers)) < (0.04 if subject == PEDESTRIAN else 0)
            draw_people(rng, images, moments, walkers, hidden, real)
            objects.append(_people(walkers, hidden))
        kind, paths, box, hidden = map(np.concatenate, zip(*objects, strict=True))
        if subject is None and rng.random() < 0.25:
            sway(rng, images[0])
        if subject is None and clip.empty[PEDESTRIAN] > 0.6 and rng.random() < 0.17:
            u, v = np.clip(np.nan_to_num(paths[:, -1]), 0, side - 1).astype(int).T
            paths[flood(rng, images)[v, u] > 0.5] = np.nan
        return Shot(
            photograph(rng, images, valid, reduction), valid[-1], clip.empty, durations, kind, paths, box, hidden
        )

    def _lay(
        self,
        rng: np.random.Generator,
        images: list[Image],
        moments: Sequence[int],
        crowd: Crowd,
        frames: Array,
        to_shot: Array | None,
        present: Array,
    ) -> Array:
        """The paths of a few layers of the crowd. All are turned as `to_shot` is, so that one sun shines on them."""
        clip, side = crowd.clip, len(images[0])
        shown, paths = np.clip(frames, 0, len(clip.images) - 1), present
        if to_shot is None:
            to_shot = _aim(rng, clip, shown[-1], side, self._zoom(rng, clip), PEDESTRIAN)
        people = clip.uv_px[(clip.kind == PEDESTRIAN) & np.isfinite(clip.uv_px[:, shown[-1], 0]), shown[-1]]
        for _ in range(rng.choice([1, 1, 2, 3, 5]) if len(people) else 0):
            to_layer = to_shot.copy()
            to_layer[:2, 2] = side * rng.uniform(0.25, 0.75, 2) - to_shot[:2, :2] @ rng.choice(people)
            layer = _paths(clip, frames, to_layer)
            layer[clip.kind != PEDESTRIAN] = np.nan
            kept = lay_crowd(rng, images, shown[list(moments)], crowd, to_layer, layer[:, -1], paths[:, -1])
            paths = np.concatenate([paths, layer[kept]])
        return paths[len(present) :]

    def _zoom(self, rng: np.random.Generator, clip: Clip) -> float:
        return float(clip.gsd_m / self.gsd_m * np.exp(rng.uniform(-0.18, 0.18)))


def _pick_frames(rng: np.random.Generator, clip: Clip, clock: Array) -> tuple[Array, Array]:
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


def _aim(rng: np.random.Generator, clip: Clip, frame: int, side: int, zoom: float, subject: int | None) -> Array:
    present = np.isfinite(clip.uv_px[:, frame, 0]) & ((clip.kind == subject) | (subject is None))
    if present.any() and rng.random() < (0.6 if subject is None else 1.0):
        middle = rng.choice(clip.uv_px[present, frame]) + rng.uniform(-0.3, 0.3, 2) * side / zoom
    else:
        middle = rng.uniform(0.1, 0.9, 2) * clip.images[0].shape[1::-1]
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    linear = zoom * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * [1, rng.choice([-1, 1])]
    return np.vstack([np.c_[linear, side / 2 - linear @ middle], [0, 0, 1]])


def _odds(shares: list[float]) -> Array:
    return np.array(shares) / sum(shares)


def _paths(clip: Clip, frames: Array, to_shot: Array) -> Array:
    shown = np.clip(frames, 0, len(clip.images) - 1)
    paths = transform(to_shot, clip.uv_px[:, shown])
    paths[:, frames != shown] = np.nan
    return paths


def _people(paths: Array, hidden: Array) -> tuple[Array, Array, Array, Array]:
    return np.full(len(paths), PEDESTRIAN), paths, np.zeros((len(paths), 3)), hidden


def _interest(clip: Clip, subject: int | None) -> float:
    """Clips with no track of the subject class only serve as ground to paste it on."""
    if subject is None or (len(clip.images) > 1 and (clip.kind == subject).any()):
        return 1.0
    return 0.02 if (clip.kind == PEDESTRIAN).any() else 0.3  # crowd scenes are too small to drive through


def _clock(clip: Clip) -> Array:
    """Frame times in mean steps. They are unrecorded and uneven, but show in everyone moving further at once."""
    steps = np.linalg.norm(np.diff(clip.uv_px[clip.kind == PEDESTRIAN], axis=1), axis=-1)
    usual = np.nansum(steps, 1) / np.maximum(np.isfinite(steps).sum(1), 1)
    ratios = np.ma.masked_invalid(steps[usual > 1.5] / usual[usual > 1.5, None])
    lengths = np.ma.median(ratios, 0).filled(1) if len(ratios) >= 5 else np.ones(len(clip.images) - 1)
    return np.r_[0, np.cumsum(lengths)]
