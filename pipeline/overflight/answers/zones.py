"""A zone's figures in one frame."""

from typing import Any

import numpy as np
import shapely

from overflight.answers.observation import Objects
from overflight.arrays import Array, Points
from overflight.geometry import squared
from overflight.nearness import Nearness

WHOLE = 0.99  # of a zone or gate: with this much in view, its count is taken as complete
GLIMPSE, GLIMPSE_M2 = 0.1, 100  # with less than both in view, a zone is unseen
STILL_M_S = 0.05  # a slower mean velocity has no direction
NEIGHBOURS = 12  # a person's own density is that of the disc which holds this many others
DENSE_SHARE = 0.1  # of a zone's people
# Where people in company are barely detected, others beside them are not. Fitted on the training sequences.
FAINT_SCORE, COMPANY_M, MISSED_FOR_EACH_FAINT = 0.5, 2.0, 0.66
FIGURES = ("count", "estimate", "density", "speed", "direction")


def inside(shape: shapely.Polygon | shapely.MultiPolygon, xy_m: Points) -> Array:
    """Rows of the points within. One on the outline is outside, as in PedPy."""
    (left, bottom, right, top), (x, y) = shape.bounds, xy_m.T
    rows = np.flatnonzero((x > left) & (x < right) & (y > bottom) & (y < top))
    shapely.prepare(shape)
    within: Array = rows[shapely.contains_xy(shape, x[rows], y[rows])]
    return within


def judge_crowd(people: Objects, dense_per_m2: float) -> tuple[bool, float]:
    """Whether they stand too close to be told apart, and how many more the detector probably missed."""
    crammed_m = np.sqrt(NEIGHBOURS / (np.pi * dense_per_m2))
    distance_m = Nearness(people.xy_m).nearest(people.xy_m, NEIGHBOURS + 1, max(crammed_m, COMPANY_M))[0]
    faint = (people.score < FAINT_SCORE) & (distance_m[:, 2] <= COMPANY_M)
    return bool((distance_m[:, -1] <= crammed_m).mean() >= DENSE_SHARE), MISSED_FOR_EACH_FAINT * int(faint.sum())


def unknown(status: str) -> dict[str, Any]:
    return {"status": status, "lower_bound": False} | dict.fromkeys(FIGURES)


def measure(objects: Objects, seen_m2: float, in_view: float, dense_per_m2: float | None) -> dict[str, Any]:
    """Of the objects in a zone. Density is over the part in view."""
    if in_view < GLIMPSE and seen_m2 < GLIMPSE_M2:
        return unknown("unseen")
    dense, missed = judge_crowd(objects, dense_per_m2) if dense_per_m2 and len(objects) else (False, 0)
    figures = unknown("dense" if dense else "ok" if in_view >= WHOLE else "partial")
    figures |= {
        "lower_bound": figures["status"] != "ok",
        "count": len(objects),
        "estimate": round(len(objects) + missed),
    }
    figures["density"] = float(f"{len(objects) / seen_m2:.7g}")
    velocity_m_s = objects.velocity_m_s[np.isfinite(objects.velocity_m_s[:, 0])]
    if len(velocity_m_s):
        figures["speed"] = round(float(np.sqrt(squared(velocity_m_s)).mean()), 3)
        if squared(mean_m_s := velocity_m_s.mean(0)) >= STILL_M_S**2:
            figures["direction"] = round(bearing(mean_m_s), 1) % 360
    return figures


def bearing(vector: Array) -> float:
    """Degrees clockwise from north."""
    return float(np.degrees(np.arctan2(vector[0], vector[1])) % 360)
