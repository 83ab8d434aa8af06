"""The brushes that people, clutter and water are drawn with."""

import cv2
import numpy as np

from overflight.arrays import Array

FINE = 2  # strokes are drawn this much larger and reduced
BITS = 4  # OpenCV's fixed-point coordinates


def strokes(canvas: Array, start: Array, end: Array, width_px: Array, colour: Array | int, drawn: Array) -> None:
    ends = np.rint(((np.stack([start, end], 1)[drawn] + 0.5) * FINE - 0.5) * 2**BITS).astype(int).tolist()
    colours = np.c_[np.broadcast_to(colour, (len(start), 3)), np.full(len(start), 255)][drawn].tolist()
    widths = np.maximum(np.rint(width_px[drawn] * FINE - 1), 1).astype(int).tolist()
    for (first, second), paint, width in zip(ends, colours, widths, strict=True):
        cv2.line(canvas, first, second, paint, width, cv2.LINE_AA, BITS)


def soften(layer: Array, blur_px: float) -> Array:
    reduced = cv2.resize(layer, None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(reduced, (5, 5), blur_px).astype(np.float32)


def field(rng: np.random.Generator, side: int, grain_px: float) -> Array:
    """Smooth noise of unit spread, a little drawn out along one axis."""
    cells = np.maximum(side / (2 * grain_px * rng.uniform(0.8, 1.3, 2)), 3).astype(int)
    field: Array = cv2.resize(
        rng.standard_normal(tuple(cells), np.float32), (side, side), interpolation=cv2.INTER_CUBIC
    )
    return field / 0.87  # what the interpolation leaves
