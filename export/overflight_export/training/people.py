"""Draws walking people on real ground, and gives them and the real ones shadows of any length and direction."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array, Image
from overflight.geometry import direction

FINE = 2  # figures are drawn this much larger and reduced
BITS = 4  # OpenCV's fixed-point coordinates
APART_PX = 3.8


def walk(rng: np.random.Generator, side: int, durations: Array, wanted: bool, taken: Array, ground: Image) -> Array:
    """(people, moments, 2): groups that stand, stroll or stream along together."""
    groups = int(rng.choice([2, 5, 10, 22]) * (side / 160) ** 2) if wanted else 0
    group = np.repeat(np.arange(groups), rng.choice([1, 1, 1, 2, 2, 3, 4, 6], groups))
    stream = rng.uniform(0, 2 * np.pi)
    heading = np.where(rng.random(groups) < rng.random(), rng.normal(stream, 0.25, groups), rng.uniform(0, 7, groups))
    speed = rng.uniform(2, 11) * rng.normal(1, 0.2, groups) * (rng.random(groups) > rng.uniform(0, 0.5))
    turning = np.cumsum(rng.normal(0, 0.1, (groups, len(durations))), 1)
    steps = (speed[:, None, None] * direction(heading[:, None] + turning))[group]
    steps = steps * (durations / durations[-1])[:, None] * rng.normal(1, 0.07, steps.shape)
    steps += rng.normal(0, 0.2, steps.shape)
    # People keep to open ground: of three places, each group takes the smoothest.
    places = rng.uniform(0, side - 1, (groups, 3, 2))
    roughness = cv2.blur(np.abs(cv2.Laplacian(ground[..., 1], cv2.CV_32F)), (13, 13)) + 99 * (ground[..., 1] < 3)
    place = places[np.arange(groups), roughness[places[..., 1].astype(int), places[..., 0].astype(int)].argmin(1)]
    last = place[group] + rng.normal(0, 4.5, (len(group), 2))
    paths = last[:, None] - np.pad(np.cumsum(steps[:, ::-1], 1)[:, ::-1], ((0, 0), (0, 1), (0, 0)))
    everyone = np.concatenate([taken[np.isfinite(taken[:, 0])], last])
    clear = np.ones(len(everyone), bool)
    clear[KDTree(everyone).query_pairs(APART_PX, output_type="ndarray")[:, 1]] = False
    kept: Array = paths[clear[len(everyone) - len(last) :]]
    return kept


def draw_people(
    rng: np.random.Generator, images: list[Image], moments: Sequence[int], paths: Array, hidden: Array, real: Array
) -> None:
    """Paints `paths` into the images. `real` are the paths of people already there, who may get longer shadows."""
    count, side = len(paths), len(images[0])
    shadow_px = rng.choice([rng.uniform(0, 3), rng.uniform(4, 14), rng.uniform(12, 42)])
    if not (count or rng.random() < 0.25) or shadow_px < 10:
        real = real[:0]
    real = real[np.abs(np.nan_to_num(real[:, -1], nan=1e6) - side / 2).max(1) < side / 2 + 40]
    if not count + len(real):
        return
    sun = direction(np.array(rng.uniform(0, 2 * np.pi)))
    shade = rng.uniform(0.25, 0.72) * np.array([rng.uniform(0.8, 1), rng.uniform(0.92, 1), 1], np.float32)
    lean = rng.normal(0, 1.1, 2) * (2.2 if rng.random() < 0.2 else 1)  # half the body, seen from off the vertical
    light = np.clip(np.mean(cv2.mean(images[-1])[:3]) / 120, 0.5, 1.3)
    tone = np.where(rng.random(count) < 0.7, rng.uniform(12, 65, count), rng.uniform(70, 235, count))
    # Someone the colour of the ground would teach that every stain is a person.
    u, v = np.clip(paths[:, -1], 0, side - 1).astype(int).T
    ground_tone = images[-1][v, u].mean(1) / light
    blends_in = (np.abs(tone - ground_tone) < 22) & (rng.random(count) < 0.85)
    tone = np.where(blends_in, np.where(ground_tone > 55, 0.3 * ground_tone, ground_tone + 70), tone)
    tint = np.exp(rng.normal(0, 1, (count, 3)) * rng.choice([0.05, 0.15, 0.55], (count, 1)))
    coats = np.clip(light * tone[:, None] * tint, 0, 255)
    trousers = light * rng.uniform(15, 80, (count, 1)) * [1.15, 1, 0.9]
    hair = light * rng.choice([25, 40, 70, 130], (count, 1)) * [0.75, 0.9, 1.15]
    height = rng.normal(1, 0.08, (count + len(real), 1))
    width = rng.uniform(2.4, 3.8, count + len(real)) * rng.uniform(0.85, 1.15)
    facing = rng.uniform(0, np.pi, count)
    blur = rng.uniform(0.4, 0.9)
    for image, moment in zip(images, moments, strict=True):
        middle = np.concatenate([paths[:, moment], real[:, moment]])
        present = np.isfinite(middle[:, 0])
        present[:count] &= ~hidden | (moment != moments[-1])
        feet = np.concatenate([middle[:count] - lean, middle[count:]])
        along = sun * shadow_px * height
        shadows = np.zeros((side * FINE, side * FINE), np.uint8)
        start = feet + (np.arange(len(feet)) >= count)[:, None] * sun * 2.5  # leaves a real body as it is
        swing = width * rng.uniform(0.8, 1.15, len(width))
        _strokes(shadows, start, feet + 0.5 * along, swing * 0.6, 255, present)
        _strokes(shadows, feet + 0.45 * along, feet + 0.82 * along, swing * 0.9, 255, present)
        _strokes(shadows, feet + 0.8 * along, feet + along, width * 0.45, 255, present)
        bodies = np.zeros((*shadows.shape, 4), np.uint8)
        body, here = middle[:count], present[:count]
        shoulders = direction(facing + rng.normal(0, 0.25, count)) * 0.7
        stride = rng.normal(0, 0.5, (count, 2))
        _strokes(bodies, body - lean + stride, body, width[:count] * 0.65, trousers, here)
        _strokes(bodies, body - shoulders, body + shoulders + 0.6 * lean, width[:count], coats, here)
        _strokes(bodies, body + lean, body + lean, np.full(count, 1.6), hair, here)
        shadow, figures = (_soften(layer, blur) for layer in (shadows, bodies))
        ground = image * (1 - shadow[..., None] * (shade / 255))
        image[:] = np.minimum(ground * (1 - figures[..., 3:] / 255) + figures[..., :3], 255)


def draw_stains(rng: np.random.Generator, images: list[Image]) -> None:
    """Manhole covers, drains and oil: about a person's size, but faint, flat and still."""
    side, count = len(images[0]), rng.integers(2, 14)
    start = rng.uniform(0, side, (count, 2))
    end = start + rng.normal(0, 1, (count, 2)) * rng.choice([0.01, 1.5], (count, 1))
    layer = np.full((side * FINE, side * FINE), 128, np.uint8)
    depth = rng.uniform(6, 28, (count, 1)) * rng.choice([-1, -1, 1], (count, 1))
    _strokes(layer, start, end, rng.uniform(2.5, 8, count), 128 + depth, np.ones(count, bool))
    gain = cv2.cvtColor(_soften(layer, rng.uniform(0.5, 1.1)) / 128, cv2.COLOR_GRAY2BGR)
    for image in images:
        cv2.multiply(image, gain, image, dtype=cv2.CV_8U)


def _strokes(canvas: Array, start: Array, end: Array, width_px: Array, colour: Array | int, drawn: Array) -> None:
    ends = np.rint(((np.stack([start, end], 1)[drawn] + 0.5) * FINE - 0.5) * 2**BITS).astype(int).tolist()
    colours = np.c_[np.broadcast_to(colour, (len(start), 3)), np.full(len(start), 255)][drawn].tolist()
    widths = np.maximum(np.rint(width_px[drawn] * FINE - 1), 1).astype(int).tolist()
    for (first, second), paint, width in zip(ends, colours, widths, strict=True):
        cv2.line(canvas, first, second, paint, width, cv2.LINE_AA, BITS)


def _soften(layer: Array, blur_px: float) -> Array:
    reduced = cv2.resize(layer, None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(reduced, (5, 5), blur_px).astype(np.float32)
