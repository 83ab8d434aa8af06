"""Varies what lies between the ground and the file: light, haze, focus, noise and compression."""

from functools import cache

import cv2
import numpy as np

from overflight.arrays import Array, Image


@cache
def _noise() -> Array:
    return np.random.default_rng(0).standard_normal((512, 512, 3), np.float32)


def photograph(rng: np.random.Generator, images: list[Image], valid: list[Array], reduction: int) -> list[Image]:
    """The same conditions for every image, with small changes from one to the next."""
    side = len(images[0])
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.6, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    cast = np.exp(rng.normal(0, 0.06, 3) * (saturation > 0) + rng.normal(0, 0.2))
    haze = rng.uniform(0, 0.55) if rng.random() < 0.3 else 0.0
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22)) * cast * (1 - haze) + haze * rng.uniform(
        0.2, 1
    )
    blur = rng.uniform(0.4, 1.15) if rng.random() < 0.4 else 0.0
    sharpen = rng.uniform(0.5, 2) if rng.random() < 0.4 else 0.0
    noise = rng.uniform(0.3, 3.5) / reduction
    quality = int(rng.integers(55, 96)) if reduction == 1 and rng.random() < 0.25 else 0
    shade = _shade(rng, side) if rng.random() < 0.25 else None
    photographs = []
    for image, has_data in zip(images, valid, strict=True):
        if shade is not None:
            image = cv2.multiply(image, shade, scale=1 / 255)
        table = np.clip(255 * curve * rng.normal(1, 0.025), 4, 255).astype(np.uint8)
        image = cv2.LUT(cv2.transform(image, mixing), table[None])
        if blur:
            soft = cv2.GaussianBlur(image, (5, 5), blur * rng.uniform(0.85, 1.15))
            image = cv2.addWeighted(image, 1 + sharpen, soft, -sharpen, 0) if sharpen else soft
        top, left = rng.integers(0, 512 - side, 2)
        image = cv2.addWeighted(image, 1, _noise()[top : top + side, left : left + side], noise, 0, dtype=cv2.CV_8U)
        if quality:
            packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
        photographs.append(cv2.bitwise_and(image, image, mask=has_data.view(np.uint8)))
    return photographs


def _shade(rng: np.random.Generator, side: int) -> Image:
    """The shadow of a building."""
    light = np.full((side, side, 3), 255, np.uint8)
    level = rng.uniform(60, 190)
    outline = rng.uniform(-0.5 * side, 1.5 * side, (4, 2)).astype(np.int32)
    cv2.fillConvexPoly(light, cv2.convexHull(outline), (level * 1.15, level * 1.05, level))
    return cv2.GaussianBlur(light, (7, 7), rng.uniform(0.7, 2))


def with_previous(rng: np.random.Generator, image: Image, previous: Image, first: float = 0) -> Array:
    """The networks' four channels. The previous frame is sometimes withheld, as over ground that it did not cover.

    `first` is the chance that the image stands in for it, as at the start of a flight.
    """
    grey = cv2.cvtColor(image if rng.random() < first else previous, cv2.COLOR_BGR2GRAY)
    return cv2.merge([image, grey if rng.random() < 0.88 else np.zeros_like(grey)])
