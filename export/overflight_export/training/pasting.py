"""Cuts real vehicles out of their pictures and drives them over other ground."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.classes import VEHICLE
from overflight.geometry import direction, squared, transform
from overflight_export.training.clips import Clip

MARGIN_PX = 8  # room for the shadow


@dataclass(frozen=True)
class Cutout:
    bgra: Array  # lying along x, in the middle
    size_px: Array  # length, width
    gsd_m: float


@dataclass(frozen=True)
class Traffic:
    cutouts: list[Cutout]
    scale: Array  # (cars,): shot pixels a cutout pixel
    paths: Array  # (cars, moments, 2)
    axes: Array  # (cars, moments)
    box: Array
    hidden: Array


def cut_out_vehicles(clip: Clip) -> Iterator[Cutout]:
    for frame in range(0, len(clip.images), 5):
        for row in np.flatnonzero((clip.kind == VEHICLE) & np.isfinite(clip.uv_px[:, frame, 0])):
            *size, axis = clip.box[row, frame]
            width, height = (round(side) + 2 * MARGIN_PX for side in size)
            to_image = np.array([[np.cos(axis), -np.sin(axis), 0], [np.sin(axis), np.cos(axis), 0], [0, 0, 1]])
            to_image[:2, 2] = clip.uv_px[row, frame] - transform(to_image, np.array([width - 1, height - 1]) / 2)
            to_image = np.linalg.inv(clip.to_first[frame]) @ to_image
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            colour = cv2.warpPerspective(clip.images[frame], to_image, (width, height), flags=flags)
            u, v = np.meshgrid(np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2)
            outline = ((2 * u / size[0]) ** 6 + (2.15 * v / size[1]) ** 6) ** (1 / 6)
            alpha = np.clip((1 - outline) * 8 + 0.5, 0, 1)
            if colour[alpha > 0].max(1).min() > 0:  # not cut by the picture's edge
                yield Cutout(np.dstack([colour, (255 * alpha).astype(np.uint8)]), np.array(size), clip.gsd_m)


def drive(
    rng: np.random.Generator, cutouts: list[Cutout], side: int, durations: Array, gsd_m: float, paths: Array, box: Array
) -> Traffic:
    """Files of cars in lanes, parked, queueing or moving, that keep clear of the vehicles at `paths`."""
    taken = [(place, length) for place, length in zip(paths[:, -1], box[:, 0], strict=True) if length > 0]
    cars, odds = [], np.cumsum([(each.size_px[0] * each.gsd_m) ** 2 for each in cutouts])  # lorries are rare
    for _ in range(rng.integers(1, 3) if gsd_m < 0.2 else rng.integers(3, 7)):
        heading, place = rng.uniform(0, 2 * np.pi), rng.uniform(0, side, 2)
        step_m = rng.choice([0, rng.uniform(0, 4), rng.uniform(3, 10), rng.uniform(3, 18)])
        abreast = step_m == 0 and rng.random() < 0.4
        others = list(taken)
        for _ in range(rng.integers(1, 6)):
            cutout = cutouts[np.searchsorted(odds, rng.uniform(0, odds[-1]))]
            scale = cutout.gsd_m / gsd_m * rng.uniform(0.88, 1.12)
            size = cutout.size_px * scale
            ahead = direction(np.array(heading + abreast * np.pi / 2))
            half = (size[int(abreast)] + (rng.uniform(0.2, 1.5) + step_m * rng.uniform(0.5, 2)) / gsd_m) / 2 * ahead
            middle, place = place + half, place + 2 * half
            if any(squared(middle - other) < (0.45 * (size[0] + length)) ** 2 for other, length in others):
                continue
            back = np.arange(len(durations), -1, -1)
            axes = heading + rng.normal(0, 0.03) + back * rng.normal(0, 0.12 if 0 < step_m < 5 else 0.01)
            speeds = np.maximum(step_m * rng.normal(1, 0.08) + (step_m > 0) * back[1:] * rng.normal(0, 0.3), 0)
            steps = (speeds / gsd_m * durations / durations[-1])[:, None] * direction((axes[1:] + axes[:-1]) / 2)
            path = middle - np.r_[np.cumsum(steps[::-1], 0)[::-1], [[0, 0]]]
            cars.append((cutout, scale, path, axes, [*size, axes[-1]]))
            taken.append((middle, size[0]))
    moments = len(durations) + 1
    shapes = (), (moments, 2), (moments,), (3,)
    scales, paths, axes, box = (
        np.reshape([car[at] for car in cars], (-1, *shape)) for at, shape in enumerate(shapes, 1)
    )
    return Traffic(
        [car[0] for car in cars], scales, paths, axes, box, rng.random(len(cars)) < (0.04 if gsd_m > 0.2 else 0)
    )


def paste_vehicles(
    rng: np.random.Generator, images: list[Image], moments: Sequence[int], traffic: Traffic, points: Array
) -> Array:
    """Paints the traffic into the images, and says which of `points` it covers in the last one."""
    side = len(images[0])
    sun, shade = rng.normal(0, 3, 2), rng.uniform(0.1, 0.65)
    light = np.clip(np.mean(cv2.mean(images[-1])[:3]) / 115, 0.6, 1.2)
    covered = np.zeros(len(points), bool)
    for index, cutout in enumerate(traffic.cutouts):
        scale = traffic.scale[index]
        sprite = cutout.bgra[..., [*rng.permutation(3), 3]].astype(np.float32) * np.float32(
            [light, light, light, 1 / 255]
        )
        if scale < 0.5:
            sprite = cv2.GaussianBlur(sprite, (0, 0), 0.35 / scale)
        reach = int(scale * (sprite.shape[1] / 2 + MARGIN_PX)) + 2
        for image, moment in zip(images, moments, strict=True):
            middle, axis = traffic.paths[index, moment], traffic.axes[index, moment]
            low, high = (np.clip(middle.astype(int) + offset, 0, side) for offset in (-reach, reach))
            if (low == high).any() or (traffic.hidden[index] and moment == moments[-1]):
                continue
            linear = scale * np.array([[np.cos(axis), -np.sin(axis)], [np.sin(axis), np.cos(axis)]])
            shift = middle - low - linear @ (np.array(sprite.shape[1::-1]) - 1) / 2
            car = cv2.warpAffine(sprite, np.c_[linear, shift], (high - low).tolist())
            shadow = cv2.warpAffine(sprite[..., 3], np.c_[linear, shift + sun * scale], (high - low).tolist())
            window = image[low[1] : high[1], low[0] : high[0]]
            ground = window * (1 - shade * shadow[..., None])
            window[:] = np.minimum(ground + (car[..., :3] - ground) * car[..., 3:], 255)
        offset, along = points - traffic.paths[index, -1], direction(traffic.axes[index, -1])
        covered |= (np.abs(offset @ np.c_[along, along[::-1] * [-1, 1]]) < traffic.box[index, :2] / 2).all(1)
    return covered
