"""Ground that changes between frames. Without it, the detector takes whatever flickers for a person."""

import cv2
import numpy as np

from overflight.arrays import Array, Image
from overflight.geometry import direction
from overflight_export.training.strokes import field


def flood(rng: np.random.Generator, images: list[Image]) -> Array:
    """Covers the ground beyond a ragged shore with rippling, glinting water. Returns how wet each pixel is, 0 to 1."""
    side = len(images[0])
    across = (np.indices((side, side)).T - side / 2) @ direction(rng.uniform(0, 2 * np.pi))
    shore = across + rng.uniform(0, 8) * field(rng, side, 10) + rng.uniform(-0.2, 0.7) * side
    wet: Array = np.clip(shore / rng.uniform(1, 5), 0, 1).astype(np.float32)
    colour = rng.uniform(20, 140) * np.exp(rng.normal(0, 0.13, 3)) * (1 + 0.06 * field(rng, side, 25))[..., None]
    ripple_px, ripple = rng.uniform(0.8, 3), rng.exponential(4)
    glint_px, glint, rarity = rng.uniform(0.6, 2), np.exp(rng.uniform(3.5, 6)), rng.uniform(1.5, 3.2)
    patches, lasting = rng.uniform(0, 0.7) * field(rng, side, 14), rng.choice([0, 0, rng.random()])
    foam, current_px = field(rng, side, glint_px), rng.normal(0, 3, 2).round().astype(int)
    softness_px = rng.uniform(0.4, 1.1)
    for moment, image in enumerate(images):
        crests = lasting**0.5 * np.roll(foam, moment * current_px, (0, 1))
        crests += (1 - lasting) ** 0.5 * field(rng, side, glint_px)
        glints = cv2.GaussianBlur(np.maximum(crests + patches - rarity, 0).astype(np.float32), (5, 5), softness_px)
        water = colour + (ripple * field(rng, side, ripple_px) + glint * glints)[..., None]
        image[:] = np.clip(image + wet[..., None] * (water - image), 4, 255)
    return wet


def sway(rng: np.random.Generator, image: Image) -> None:
    """Moves parts of a picture by a few pixels: every which way as wind moves trees, or as parallax moves roofs."""
    side, rigid = len(image), rng.random() < 0.5
    reach_px = rng.uniform(0.5, 2.5) * np.clip(field(rng, side, 30) * 6 if rigid else field(rng, side, 12), 0, 1)
    u, v = (
        along + reach_px * (rng.normal(0, 1.3) if rigid else field(rng, side, rng.uniform(3, 12)))
        for along in np.indices((side, side))[::-1]
    )
    image[:] = cv2.remap(image, u.astype(np.float32), v.astype(np.float32), cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
