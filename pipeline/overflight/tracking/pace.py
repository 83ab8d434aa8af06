"""Estimates the real time step where only a nominal rate is known: everyone moves further after a longer one."""

import numpy as np

from overflight.arrays import Array
from overflight.config import Traits
from overflight.geometry import squared
from overflight.tracking.motion import log_density, predicted_variance
from overflight.tracking.pairings import Pairings
from overflight.tracking.state import Tracks

RATIOS = np.geomspace(1 / 4, 4, 57)  # real step over nominal
WITNESSES = 300  # moving tracks that are asked
TEMPER = 0.5  # their errors are not independent
MEMORY_FRAMES = 20  # the mean step over about this many frames is taken to be the nominal one


def step_evidence(tracks: Tracks, pairings: Pairings, nominal_s: float, traits: Traits) -> Array:
    """The log likelihood of each of RATIOS."""
    moving = np.flatnonzero((tracks.history[:, -1, 2] > 0) & (squared(tracks.velocity_m_s) > traits.moving_m_s**2))
    moving = moving[:: 1 + len(moving) // WITNESSES]
    asked = pairings.take(np.isin(pairings.track, moving, kind="table"))
    if not len(asked):
        return np.zeros(len(RATIOS))
    asked = asked.take(np.argsort(asked.track, kind="stable"))
    velocity_m_s = tracks.velocity_m_s[asked.track]
    # One variance for every ratio: were it to shrink with the step, short steps would always win.
    variance = predicted_variance(tracks.covariance[asked.track], velocity_m_s, nominal_s, traits)
    miss_m = asked.xy_m - tracks.xy_m[asked.track] - RATIOS[:, None, None] * nominal_s * velocity_m_s
    odds = np.exp(asked.evidence + log_density(squared(miss_m), variance))
    evidence: Array = np.log1p(np.add.reduceat(odds, np.unique(asked.track, return_index=True)[1], 1)).sum(1)
    return evidence


class Pace:
    def __init__(self) -> None:
        self._steps = 0
        self._unevenness = 0.1**2  # running variance of the log ratio: a steady camera earns a tight prior

    def estimate(self, evidence: Array) -> tuple[float, float]:
        """This step over the nominal one, and a factor for all velocities that keeps the mean step nominal."""
        prior = -2 * np.log1p(np.log(RATIOS) ** 2 / (3 * (self._unevenness + 0.03**2)))
        posterior = np.exp((score := TEMPER * evidence + prior) - score.max())
        ratio = float(np.exp(posterior @ np.log(RATIOS) / posterior.sum()))
        self._steps += 1
        self._unevenness += 0.2 * (np.log(ratio) ** 2 - self._unevenness)
        rescale = 1 + (ratio - 1) / min(self._steps, MEMORY_FRAMES)
        return ratio, rescale
