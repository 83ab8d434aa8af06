"""Decides who is in the picture, so that the count holds wherever the camera is.

The town simulates more objects than were asked for. Each is let in, with a new id, or left out as it nears the edge of
the frame, and that decision stands until it has left again: nothing appears or vanishes in view.
"""

from collections.abc import Iterator

import numpy as np

from overflight.arrays import Array, Points
from overflight.simulator.scene import Scene


class Roster:
    def __init__(self, scene: Scene, wanted: int, margin_m: Array, favoured: int, ids: Iterator[int]) -> None:
        """The first `favoured` objects may overfill the frame a little; the others only make up the number."""
        self._wanted, self._favoured, self._ids = wanted, favoured, ids
        self._half_px = np.array([scene.width, scene.height]) / 2
        self._margin_px = margin_m / scene.gsd_m
        self._margin_share = np.prod(1 + self._margin_px.sum() / max(len(margin_m), 1) / self._half_px) - 1
        self._was_near: Array | None = None
        self._copy: Array = np.zeros((len(margin_m), 2))
        self._id = np.zeros(len(margin_m), np.int64)

    def update(self, uv_px: Points, copy: Array) -> Array:
        """Returns each object's id, 0 if it is left out. `copy` says in which repeat of the town it is seen."""
        outside_px = (np.abs(uv_px + 0.5 - self._half_px) - self._half_px).max(axis=1)
        near, inside = outside_px < self._margin_px, outside_px < 0
        in_margin = int(self._wanted * self._margin_share)
        if self._was_near is None:
            admitted = np.r_[np.flatnonzero(inside)[: self._wanted], np.flatnonzero(near & ~inside)[:in_margin]]
        else:
            stayed = near & self._was_near & (copy == self._copy).all(axis=1)
            self._id[~stayed] = 0
            arriving = np.flatnonzero(near & ~stayed)
            vacancies = self._wanted + in_margin - np.count_nonzero(self._id)
            allowance = np.where(arriving < self._favoured, round(0.15 * self._wanted), 0)
            admitted = arriving[np.arange(len(arriving)) < vacancies + allowance]
        self._id[admitted] = np.fromiter(self._ids, np.int64, len(admitted))
        self._was_near, self._copy = near, copy
        return self._id
