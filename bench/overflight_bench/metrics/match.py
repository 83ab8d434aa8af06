"""When a prediction is a labelled object, and how alike the two are."""

from dataclasses import dataclass

import numpy as np

from overflight.arrays import Array
from overflight.labels import Labels


@dataclass(frozen=True)
class ByOverlap:
    """Similarity is IoU."""

    threshold: float = 0.5

    def __str__(self) -> str:
        return f"IoU {self.threshold:g}"

    def reach_px(self, boxes: Labels) -> Array:
        return np.asarray(boxes.wh_px.max(axis=1) / 2)

    def similarity(self, offset_px: Array, wh_px: Array, other_wh_px: Array) -> Array:
        shared = np.clip((wh_px + other_wh_px) / 2 - np.abs(offset_px), 0, np.minimum(wh_px, other_wh_px)).prod(axis=1)
        union = wh_px.prod(axis=1) + other_wh_px.prod(axis=1) - shared
        return np.asarray(shared / np.maximum(union, np.finfo(float).tiny))


@dataclass(frozen=True)
class ByDistance:
    """Similarity falls from 1 at no distance, through the threshold at `distance_m`, to 0 at twice that."""

    distance_m: float
    gsd_m: float
    threshold = 0.5

    def __str__(self) -> str:
        return f"{self.distance_m:g} m"

    def reach_px(self, boxes: Labels) -> Array:
        return np.full(len(boxes), self.distance_m / self.gsd_m)

    def similarity(self, offset_px: Array, wh_px: Array, other_wh_px: Array) -> Array:
        return np.asarray(1 - np.linalg.norm(offset_px, axis=1) * self.gsd_m / (2 * self.distance_m))


# Two boxes have a positive similarity only if, on both axes, they are closer than the sum of their reaches.
Match = ByOverlap | ByDistance
