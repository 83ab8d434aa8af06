"""Cuts many small patches out of one image at once."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from overflight.arrays import Array, Points

ROWS_A_CALL = 8192  # keeps the sampling maps in cache, and under OpenCV's limit of 32,767 rows


def cut(image: Array, centres_px: Points, side: int) -> Array:
    """As an upright `crop` whose samples fall on whole pixels, and several times quicker."""
    corner = np.rint(centres_px - (side - 1) / 2).astype(int)
    inside = ((corner >= 0) & (corner + side <= image.shape[1::-1])).all(1)
    if not inside.any():
        return crop(image, centres_px, side)
    lines = image.reshape(len(image), -1)
    depth = lines.shape[1] // image.shape[1]
    u, v = (corner * inside[:, None]).T
    patches: Array = sliding_window_view(lines, (side, side * depth))[v, u * depth]
    patches = patches.reshape(-1, side, side, *image.shape[2:])
    patches[~inside] = crop(image, centres_px[~inside], side)
    return patches


def crop(image: Array, centres_px: Points, side: int, axes: Array | None = None) -> Array:
    """(n, side, side, ...) bilinear patches, black outside the image.

    `axes` (n, 2, 2) turns a step in the patch into a step in the image; the default is upright and unscaled.
    """
    offsets = np.arange(side, dtype=np.float32) - (side - 1) / 2
    grid = np.stack([np.tile(offsets, side), np.repeat(offsets, side), np.ones(side * side, np.float32)])
    affine = np.empty((2, len(centres_px), 3), np.float32)
    affine[:, :, :2] = np.eye(2)[:, None] if axes is None else axes.transpose(1, 0, 2)
    affine[:, :, 2] = centres_px.T
    patches = np.empty((len(centres_px) * side, side, *image.shape[2:]), image.dtype)
    count = ROWS_A_CALL // side
    for start in range(0, len(centres_px), count):
        u, v = (affine[:, start : start + count] @ grid).reshape(2, -1, side)
        cv2.remap(image, u, v, cv2.INTER_LINEAR, dst=patches[start * side : (start + count) * side])
    return patches.reshape(-1, side, side, *image.shape[2:])
