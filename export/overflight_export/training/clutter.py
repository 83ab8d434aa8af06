"""Still things of about a person's size. The real backgrounds are too few: a detector learns them by heart."""

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.geometry import direction
from overflight_export.training.strokes import FINE, field, soften, strokes


def draw_clutter(rng: np.random.Generator, images: list[Image], open_ground: bool) -> None:
    """Only `open_ground`, where no real person is, gets what could hide one."""
    side = len(images[0])
    kinds = ((_stains, 0.4), (_posts, 0.15), (_dapples, 0.25 * open_ground), (_rubble, 0.15 * open_ground))
    for draw, chance in kinds:
        if rng.random() < chance:
            gain = draw(rng, side)
            for image in images:
                cv2.multiply(image, gain, image, dtype=cv2.CV_8U)


def _stains(rng: np.random.Generator, side: int) -> Array:
    """Manhole covers, drains and oil: faint and flat."""
    count = rng.integers(2, 14)
    start = rng.uniform(0, side, (count, 2))
    end = start + rng.normal(0, 1, (count, 2)) * rng.choice([0.01, 1.5], (count, 1))
    depth = rng.uniform(6, 28, (count, 1)) * rng.choice([-1, -1, 1], (count, 1))
    return _gain(rng, side, start, end, rng.uniform(2.5, 8, count), 128 + depth)


def _posts(rng: np.random.Generator, side: int) -> Array:
    """A fence or a row of bollards or lamps: thinner than people, and evenly spaced."""
    count = rng.integers(4, 24)
    pitch = rng.uniform(8, 30) * direction(np.array(rng.uniform(0, np.pi)))
    start = rng.uniform(0, side, 2) + (np.arange(count) - count / 2)[:, None] * pitch
    end = start + rng.normal(0, rng.choice([1.5, 5, 18]), 2)
    return _gain(rng, side, start, end, np.full(count, rng.uniform(1, 2)), np.full((count, 1), rng.uniform(30, 95)))


def _rubble(rng: np.random.Generator, side: int) -> Array:
    """A heap of stones, branches or scrap, of all sizes."""
    count = rng.integers(20, 90)
    start = rng.uniform(0, side, 2) + rng.normal(0, 1, (count, 2)) @ rng.normal(0, count**0.5 * 1.3, (2, 2))
    end = start + rng.normal(0, 1, (count, 2)) * rng.exponential(rng.uniform(2, 8), (count, 1))
    colour = np.exp(rng.normal(4.7, 0.5, (count, 1)) + rng.normal(0, rng.choice([0.03, 0.25]), (count, 3)))
    return _gain(rng, side, start, end, 1 + rng.exponential(rng.uniform(0.5, 3), count), np.minimum(colour, 255))


def _gain(rng: np.random.Generator, side: int, start: Array, end: Array, width_px: Array, colour: Array) -> Array:
    layer = np.full((side * FINE, side * FINE, 3), 128, np.uint8)
    strokes(layer, start, end, width_px, colour, np.ones(len(start), bool))
    return soften(layer, rng.uniform(0.4, 1.1)) / 128


def _dapples(rng: np.random.Generator, side: int) -> Array:
    """The shade of trees, which breaks up into flecks at its edge."""
    leaves = field(rng, side, rng.uniform(1, 2.2)) + rng.uniform(0.3, 1.2) * field(rng, side, rng.uniform(2.5, 5))
    crowns = rng.uniform(1.5, 3) * field(rng, side, rng.uniform(10, 30)) - rng.uniform(0.5, 3)
    shade = np.clip((crowns + leaves * np.clip(crowns / 2 + 1.7, 0, 1)) * rng.uniform(0.6, 2), 0, 1)
    depth = rng.uniform(0.35, 0.8) * np.array([rng.uniform(0.8, 1), rng.uniform(0.9, 1), 1])
    gain: Array = (1 - shade[..., None] * depth).astype(np.float32)
    return gain
