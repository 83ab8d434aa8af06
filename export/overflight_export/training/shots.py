"""A shot: a few frames of one square of ground, turned and scaled at random, with every object's path through it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.classes import PEDESTRIAN, VEHICLE
from overflight.geometry import angle, direction, rescaling
from overflight.views import COARSE, reduce
from overflight_export.training.clips import Clip
from overflight_export.training.clutter import draw_clutter
from overflight_export.training.crowds import lay_crowds, lift_crowd
from overflight_export.training.framing import MOMENTS, clock_of, framed, paths_in, pick_frames, pick_middle, pick_turn
from overflight_export.training.optics import photograph
from overflight_export.training.pasting import Cutout, cut_out_vehicles, drive, paste_vehicles
from overflight_export.training.people import draw_people, walk
from overflight_export.training.restless import flood, sway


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
        self._clocks = [clock_of(clip) for clip in clips]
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
        frames, durations = pick_frames(rng, clip, self._clocks[chosen])
        has_people, crowd, crowd_frames = bool((clip.kind == PEDESTRIAN).any()), self._crowds.get(chosen), frames
        if self._crowds and not has_people and subject != VEHICLE and rng.random() < (0.7 if subject is None else 0.6):
            donor = int(rng.choice(list(self._crowds), p=_odds([each.clip.share for each in self._crowds.values()])))
            crowd = self._crowds[donor]
            crowd_frames, durations = pick_frames(rng, crowd.clip, self._clocks[donor])
        shown = np.clip(frames, 0, len(clip.images) - 1)
        turned = pick_turn(rng, clip.gsd_m / self.gsd_m / reduction)
        zoom = np.hypot(*turned[0])
        to_shot = framed(turned, pick_middle(rng, clip, shown[-1], side / zoom, subject), np.full(2, side / 2))
        images = []
        for moment in moments:
            shake = np.eye(3)  # what registration leaves, and parallax
            shake[:2, 2] = rng.normal(0, (0.15 if len(clip.images) > 1 else rng.uniform(0.1, 0.9)) / reduction, 2)
            warp = shake @ to_shot @ clip.to_first[shown[moment]] @ rescaling(reduction, reduction)
            source = (self._coarse[chosen] if reduction == COARSE else clip.images)[shown[moment]]
            images.append(cv2.warpPerspective(source, warp, (side, side), flags=cv2.INTER_CUBIC))
        valid = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) > 2 for image in images]

        paths = paths_in(clip, frames, to_shot)
        box = clip.box[:, shown[-1]] * [zoom, zoom, 1]
        box[:, 2] = angle(direction(box[:, 2]) @ turned.T)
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
            if crowd is not None and rng.random() < (0.55 if subject is None or has_people else 1):
                crowd_turned = turned if has_people else pick_turn(rng, crowd.clip.gsd_m / self.gsd_m)
                laid = lay_crowds(rng, images, moments, crowd, crowd_frames, crowd_turned, real)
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


def _odds(shares: list[float]) -> Array:
    return np.array(shares) / sum(shares)


def _people(paths: Array, hidden: Array) -> tuple[Array, Array, Array, Array]:
    return np.full(len(paths), PEDESTRIAN), paths, np.zeros((len(paths), 3)), hidden


def _interest(clip: Clip, subject: int | None) -> float:
    """Clips with no track of the subject class only serve as ground to paste it on."""
    if subject is None or (len(clip.images) > 1 and (clip.kind == subject).any()):
        return 1.0
    return 0.02 if (clip.kind == PEDESTRIAN).any() else 0.3  # crowd scenes are too small to drive through
