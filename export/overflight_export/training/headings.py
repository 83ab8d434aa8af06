"""Model-labelled headings for vehicles that were labelled with upright boxes."""

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.geometry import upright

ASPECTS = np.geomspace(1.5, 7, 24)
USUAL_ASPECT = 2.1


def turned_box(image: Image, uv_px: Array, wh_px: Array) -> tuple[float, float, float]:
    """Length, width and axis angle. Edges give the angle up to a quarter turn; the box does the rest."""
    size = max(5, round(wh_px[0])), max(5, round(wh_px[1]))
    patch = cv2.GaussianBlur(cv2.getRectSubPix(image, size, tuple(uv_px)).astype(np.float32), (0, 0), 0.8)
    gradient = cv2.Scharr(patch, -1, 1, 0) + 1j * cv2.Scharr(patch, -1, 0, 1)
    window = np.outer(np.hanning(size[1] + 4)[2:-2], np.hanning(size[0] + 4)[2:-2])[..., None] ** 0.5
    unit = window * gradient / (np.abs(gradient) + 1e-6)
    sides = np.angle((np.abs(gradient) * unit**4).sum()) / 4  # sides and ends agree on this
    across = (np.abs(gradient) * unit**2).sum() / (np.abs(gradient) * window**2 + 1e-6).sum()  # long sides dominate
    axes = sides + np.array([0, np.pi / 2])[:, None, None] + np.radians(np.arange(-6, 7, 2))[:, None] + 0 * ASPECTS
    aspects = ASPECTS + 0 * axes
    unit_box = upright(np.stack([aspects, np.ones_like(aspects)], -1), axes)
    misfit = np.log(unit_box[..., 0] / unit_box[..., 1] * wh_px[1] / wh_px[0])
    cost = (misfit / 0.08) ** 2 + (np.log(aspects / USUAL_ASPECT) / 0.5) ** 2 + 8 * (across * np.exp(-2j * axes)).real
    best = np.unravel_index(np.argmin(cost + (np.sin(2 * (axes - sides)) / 0.15) ** 2), cost.shape)
    width = float(np.sqrt(np.prod(wh_px) / np.prod(unit_box[best])))
    return width * aspects[best], width, float(axes[best])
