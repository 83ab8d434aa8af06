"""Draws walking people on real ground, and gives them and the real ones shadows of any length and direction."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array, Image
from overflight.geometry import direction
from overflight_export.training.strokes import FINE, soften, strokes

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
    u, v = np.moveaxis(places.astype(int), 2, 0)
    place = places[np.arange(groups), roughness(ground)[v, u].argmin(1)]
    last = place[group] + rng.normal(0, 4.5, (len(group), 2))
    paths = last[:, None] - np.pad(np.cumsum(steps[:, ::-1], 1)[:, ::-1], ((0, 0), (0, 1), (0, 0)))
    everyone = np.concatenate([taken[np.isfinite(taken[:, 0])], last])
    clear = np.ones(len(everyone), bool)
    clear[KDTree(everyone).query_pairs(APART_PX, output_type="ndarray")[:, 1]] = False
    kept: Array = paths[clear[len(everyone) - len(last) :]]
    return kept


def roughness(image: Image) -> Array:
    """High where nobody would walk: on clutter, and outside the picture."""
    grey = cv2.extractChannel(image, 1)
    rough: Array = cv2.blur(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), (13, 13)) + np.float32(99) * (grey < 3)
    return rough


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
    # Someone the colour of the ground would teach that every stain is a person, unless a long shadow shows them.
    u, v = np.clip(paths[:, -1], 0, side - 1).astype(int).T
    ground_tone = images[-1][v, u].mean(1) / light
    blends_in = (np.abs(tone - ground_tone) < 22) & (rng.random(count) < (0.85 if shadow_px < 12 else 0.2))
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
        strokes(shadows, start, feet + 0.5 * along, swing * 0.6, 255, present)
        strokes(shadows, feet + 0.45 * along, feet + 0.82 * along, swing * 0.9, 255, present)
        strokes(shadows, feet + 0.8 * along, feet + along, width * 0.45, 255, present)
        bodies = np.zeros((*shadows.shape, 4), np.uint8)
        body, here = middle[:count], present[:count]
        shoulders = direction(facing + rng.normal(0, 0.25, count)) * 0.7
        stride = rng.normal(0, 0.5, (count, 2))
        strokes(bodies, body - lean + stride, body, width[:count] * 0.65, trousers, here)
        strokes(bodies, body - shoulders, body + shoulders + 0.6 * lean, width[:count], coats, here)
        strokes(bodies, body + lean, body + lean, np.full(count, 1.6), hair, here)
        shadow, figures = (soften(layer, blur) for layer in (shadows, bodies))
        ground = image * (1 - shadow[..., None] * (shade / 255))
        image[:] = np.minimum(ground * (1 - figures[..., 3:] / 255) + figures[..., :3], 255)
