"""Checks the scale against the one ruler in every picture: most vehicles are cars."""

import logging

import numpy as np

from overflight.classes import VEHICLE
from overflight.snapshots import TrackTable
from overflight.views import View

FEWEST, ENOUGH = 8, 200  # vehicles
TOLERANCE = 1.25  # fleets differ by a tenth between countries
CAR_SHAPE = 3.0  # length over width: at any scale, buses and lorries are slimmer

log = logging.getLogger(__name__)


class ScaleCheck:
    def __init__(self, usual_m: float) -> None:
        self._usual_m, self._done = usual_m, False
        self._ids, self._lengths_m = np.zeros(0, int), np.zeros(0)

    def check(self, tracks: TrackTable, view: View) -> None:
        """Warns once."""
        if self._done:
            return
        new = (tracks.kind == VEHICLE) & np.isfinite(tracks.vx) & ~np.isin(tracks.id, self._ids)
        new &= tracks.length < CAR_SHAPE * tracks.width
        self._ids, self._lengths_m = np.r_[self._ids, tracks.id[new]], np.r_[self._lengths_m, tracks.length[new]]
        if len(self._ids) < FEWEST or not new.any():
            return
        ratio = float(np.median(self._lengths_m)) / self._usual_m
        wrong = not 1 / TOLERANCE < ratio < TOLERANCE
        self._done = wrong or len(self._ids) >= ENOUGH
        if wrong:
            log.warning(
                "the scale looks wrong: %d vehicles are %.1f m long in the median, where cars are about %.1f m, so "
                "distances and speeds may be %.2f times the true ones; check %s",
                *(len(self._ids), ratio * self._usual_m, self._usual_m, ratio),
                "--gsd" if view.sight is None else "--height, --camera and the height of the ground",
            )
