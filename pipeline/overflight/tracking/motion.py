"""A constant-velocity Kalman filter whose covariance is the same along both axes: three numbers a track."""

import numpy as np

from overflight.arrays import Array, Points
from overflight.config import Traits
from overflight.geometry import squared

STEP_DOUBT = 0.45  # spread of the real time step, as a share of the nominal one, where only that is known


def predict_covariance(covariance: Array, velocity_m_s: Array, step_s: float, traits: Traits) -> Array:
    position, both, velocity = covariance.T
    # White acceleration, scaled so that the class table's figure is its spread over half a second.
    noise = (traits.acceleration_m_s2 + traits.agility_per_s * np.sqrt(squared(velocity_m_s))) ** 2 * 0.5 * step_s
    return np.stack(
        [
            position + 2 * step_s * both + step_s**2 * (velocity + noise / 3),
            both + step_s * (velocity + noise / 2),
            velocity + noise,
        ],
        1,
    )


def predicted_variance(covariance: Array, velocity_m_s: Array, step_s: float, traits: Traits) -> Array:
    """Of the next measurement about the predicted position, along each axis."""
    return predict_covariance(covariance, velocity_m_s, step_s, traits)[:, 0] + traits.noise_m**2


def correct(
    xy_m: Points, velocity_m_s: Array, covariance: Array, measured_m: Points, seen: Array, traits: Traits
) -> tuple[Points, Array, Array]:
    """Takes and returns predicted states; rows that were not `seen` stay as they are."""
    gain = covariance[:, :2] / (covariance[:, :1] + traits.noise_m**2) * seen[:, None]
    innovation = measured_m - xy_m
    shrink = gain[:, [0, 0, 1]] * covariance[:, [0, 1, 1]]
    return xy_m + gain[:, :1] * innovation, velocity_m_s + gain[:, 1:] * innovation, covariance - shrink


def log_density(distance_squared: Array, variance: Array) -> Array:
    """Student's t in the plane, with 4 degrees of freedom: people and cars turn more often than a Gaussian allows."""
    result: Array = -np.log(2 * np.pi * variance) - 3 * np.log1p(distance_squared / (4 * variance))
    return result
