"""Stands in for registration where there are no pictures: when the camera jolts, everyone misses by the same step."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from overflight.arrays import Array
from overflight.detection import Detections
from overflight.geometry import squared
from overflight.nearness import Nearness
from overflight.tracking.state import Tracks

REACH_M = 2.5
BIN_M = 0.05
AGREEMENT_M = 0.12  # spread of the misses about the common one
CANDIDATES = 12  # detections a track
WITNESSES, FEWEST_WITNESSES = 400, 6
QUORUM = 0.2  # share of the witnesses that must agree
MEMORY_FRAMES = 10  # the camera is taken to stay in place over about this many


class Jolts:
    def __init__(self) -> None:
        self._steps = 0

    def remove(self, classes: list[Tracks], detections: list[Detections], step_s: float) -> list[Tracks]:
        """Moves the tracks along with the picture. What persists is their own motion, and goes to their velocity."""
        self._steps += 1
        misses_m = np.concatenate([_misses(*each, step_s) for each in zip(classes, detections, strict=True)])
        jolt_m = _common(misses_m)
        own_m = jolt_m / min(self._steps, MEMORY_FRAMES)
        return [
            replace(tracks, xy_m=tracks.xy_m + jolt_m - own_m, velocity_m_s=tracks.velocity_m_s + own_m / step_s)
            for tracks in classes
        ]


def _misses(tracks: Tracks, found: Detections, step_s: float) -> Array:
    """(witnesses, CANDIDATES, 2): from where a track is expected to the detections around; infinite where none is."""
    rows = np.flatnonzero(tracks.measured & (tracks.history[:, -1, 2] > 0))
    rows = rows[:: 1 + len(rows) // WITNESSES]
    expected_m = tracks.xy_m[rows] + tracks.velocity_m_s[rows] * step_s
    nearest = Nearness(found.xy_m).nearest(expected_m, CANDIDATES, REACH_M)[1]
    misses_m: Array = np.r_[found.xy_m, [[np.inf, np.inf]]][nearest] - expected_m[:, None]
    return misses_m


def _common(misses_m: Array) -> Array:
    votes_m = misses_m[np.isfinite(misses_m[..., 0])]
    if len(misses_m) < FEWEST_WITNESSES or not len(votes_m):
        return np.zeros(2)
    edges_m = np.arange(-REACH_M, REACH_M + BIN_M, BIN_M)
    middles_m = np.stack(np.meshgrid(*2 * [edges_m[:-1] + BIN_M / 2], indexing="ij"), -1)
    density = gaussian_filter(np.histogramdd(votes_m, [edges_m, edges_m])[0], AGREEMENT_M / BIN_M)
    # Among equals, as in rows of parked cars, the smallest jolt wins.
    best_m = middles_m.reshape(-1, 2)[(density * np.exp(-squared(middles_m) / REACH_M**2)).argmax()]
    weights = np.exp(-squared(votes_m - best_m) / (2 * AGREEMENT_M**2))
    agreed = weights.sum() >= max(QUORUM * len(misses_m), FEWEST_WITNESSES / 2)
    return weights @ votes_m / weights.sum() if agreed else np.zeros(2)
