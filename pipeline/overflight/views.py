"""A camera's picture as the networks see it, and where it lies on the ground."""

from dataclasses import dataclass

import numpy as np

from overflight.arrays import Array, Homography, Points
from overflight.geometry import rescaling, transform

COARSE = 4  # working pixels a coarse pixel


@dataclass(frozen=True)
class Pixels:
    """Channels are blue, green, red, and the registered previous frame in grey (0 where there is none)."""

    fine: Array  # (h, w, 4) uint8 at the working GSD, padded with black to multiples of 16
    coarse: Array  # (h/4, w/4, 4) uint8
    valid: Array  # (h/4, w/4) uint8; 0 where the camera has no data


def pixel_bytes(height: int, width: int) -> int:
    return height * width * 4 + height * width // COARSE**2 * 5


def lay_out_pixels(height: int, width: int, memory: Array | None = None) -> Pixels:
    """In `memory`, which is uint8 and at least `pixel_bytes` long, or else in new memory."""
    size, coarse = pixel_bytes(height, width), (height // COARSE, width // COARSE)
    memory = np.empty(size, np.uint8) if memory is None else memory[:size]
    fine, reduced, valid = np.split(memory, [height * width * 4, size - coarse[0] * coarse[1]])
    return Pixels(fine.reshape(height, width, 4), reduced.reshape(*coarse, 4), valid.reshape(coarse))


@dataclass(frozen=True)
class View:
    frame: int  # the source's number, from 1
    time_s: float
    time_assumed: bool
    step_s: float  # since the previous view; 0 for the first
    clock_fault: bool  # the time did not advance, so the step is the last sound one
    gsd_m: float  # of the working pixels
    pixel_to_ground: Homography  # from working pixels
    source_to_ground: Homography  # from the source's own pixels
    source_size: tuple[int, int] | None  # width, height; None when only detections are given
    registered: bool  # False: the place on the ground is a guess from the camera's last motion
    pixels: Pixels | None

    def level(self, reduction: int) -> tuple[Array, Homography]:
        """The fine (1) or coarse (4) image, and its pixel-to-ground transform."""
        assert self.pixels is not None
        image = {1: self.pixels.fine, COARSE: self.pixels.coarse}[reduction]
        return image, self.pixel_to_ground @ rescaling(reduction, reduction)

    def to_source(self, xy_m: Points) -> Points:
        return transform(np.linalg.inv(self.source_to_ground), xy_m)

    def sees(self, xy_m: Points) -> Array:
        if self.pixels is None or self.source_size is None:
            return np.ones(len(xy_m), bool)
        uv_px = self.to_source(xy_m) + 0.5
        cell = np.rint(transform(np.linalg.inv(self.level(COARSE)[1]), xy_m)).astype(int)
        cell = np.clip(cell, 0, np.array(self.pixels.valid.shape[::-1]) - 1)
        seen: Array = ((uv_px >= 0) & (uv_px <= self.source_size)).all(1) & (
            self.pixels.valid[cell[:, 1], cell[:, 0]] > 0
        )
        return seen

    def footprint(self) -> Points:
        """The frame's corners on the ground, clockwise from the top left."""
        if self.source_size is None:
            return np.zeros((0, 2))
        return transform(self.source_to_ground, corners(self.source_size))


def corners(size: tuple[int, int]) -> Points:
    result: Points = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size - 0.5
    return result
