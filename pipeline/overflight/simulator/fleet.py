"""Vehicle models: their sizes, and their pictures from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from overflight.arrays import Array

_MODELS = 160
_CAR, _VAN, _LORRY, _BUS = range(4)
_TYPE_SHARES = (0.82, 0.1, 0.045, 0.035)
# Length, width and height.
_SMALLEST_M = np.array([(3.7, 1.65, 1.4), (4.9, 1.9, 1.9), (6.8, 2.3, 2.8), (10.5, 2.5, 3.0)])
_LARGEST_M = np.array([(4.8, 1.9, 1.65), (6.0, 2.05, 2.5), (9.5, 2.5, 3.6), (12.0, 2.55, 3.2)])
_PAINTS = {  # BGR: share
    (238, 238, 236): 0.2,
    (190, 186, 180): 0.21,
    (118, 112, 106): 0.15,
    (46, 41, 38): 0.21,
    (98, 62, 42): 0.09,
    (165, 110, 60): 0.03,
    (52, 48, 175): 0.06,
    (66, 80, 48): 0.02,
    (165, 200, 212): 0.02,
    (45, 165, 232): 0.01,
}
_TEXEL_M = 0.04
SPRITE_BORDER_PX = 2


@dataclass(frozen=True)
class Fleet:
    size_m: Array  # (models, 3): length, width, height; shortest first
    sprites: list[Array]  # BGRA float32, colour multiplied by alpha (0 to 1), nose to the right


def build_fleet(gsd_m: float, rng: np.random.Generator) -> Fleet:
    types = rng.choice(4, _MODELS, p=_TYPE_SHARES)
    size_m = _SMALLEST_M[types] + (_LARGEST_M - _SMALLEST_M)[types] * rng.random((_MODELS, 1))
    order = np.argsort(size_m[:, 0])
    return Fleet(size_m[order], [_sprite(types[i], size_m[i], gsd_m, rng) for i in order])


def _sprite(body: int, size_m: Array, gsd_m: float, rng: np.random.Generator) -> Array:
    columns, rows = (size_m[:2] / _TEXEL_M).astype(int)
    canvas = np.zeros((rows, columns, 4), np.float32)
    paint = rng.choice(list(_PAINTS), p=list(_PAINTS.values())) * rng.uniform(0.88, 1.05) + rng.normal(0, 3, 3)
    white = np.full(3, rng.uniform(195, 245))
    if body != _CAR and rng.random() < 0.55:
        paint = white
    glass = np.array([52, 44, 36]) * rng.uniform(0.6, 1.5)

    def panel(colour: Array, *outline: tuple[float, float]) -> None:
        """The outline is (share of the length from the tail, share of the width), mirrored about the middle."""
        half = np.array(outline)
        points = np.vstack([half, half[::-1] * (1, -1)]) * (columns - 1, (rows - 1) / 2) + (0, (rows - 1) / 2)
        cv2.fillPoly(canvas, [points.round().astype(np.int32)], (*colour.tolist(), 1.0))

    if body == _CAR:
        tail = rng.choice([0.04, 0.07, 0.16])  # estate, hatchback, saloon
        roof, screen = tail + 0.08 + tail / 3, rng.uniform(0.55, 0.6)
        panel(paint * 0.8, (0, 0.6), (0.04, 0.88), (0.15, 1), (0.8, 1), (0.94, 0.85), (1, 0.45))
        panel(paint, (0.02, 0.6), (0.12, 0.86), (0.8, 0.86), (0.93, 0.7), (0.98, 0.35))
        panel(glass, (tail, 0.45), (tail + 0.04, 0.76), (0.45, 0.86), (screen + 0.12, 0.82), (screen + 0.18, 0.35))
        panel(paint * 1.03 + 8, (roof, 0.6), (0.42, 0.66), (screen, 0.64))
        if rng.random() < 0.25:
            panel(glass, (screen - rng.uniform(0.12, 0.22), 0.42), (screen - 0.04, 0.42))
    elif body == _VAN:
        panel(paint * 0.85, (0, 0.92), (0.03, 1), (0.88, 1), (0.97, 0.85), (1, 0.5))
        panel(glass, (0.62, 0.9), (0.84, 0.88), (0.88, 0.4))
        panel(paint + 5, (0.02, 0.8), (0.74, 0.78))
        for rib in np.arange(0.1, 0.6, 0.12):
            panel(paint * 0.9, (rib, 0.6), (rib + 0.01, 0.6))
    elif body == _LORRY:
        cab = 1 - 2.0 / size_m[0]
        panel(glass * 0.7, (0.1, 0.7), (0.9, 0.7))
        panel(paint * 0.9, (cab + 0.04, 0.92), (0.98, 0.92), (1, 0.75))
        panel(glass, (0.94, 0.85), (0.98, 0.75))
        load = white if rng.random() < 0.6 else rng.choice(list(_PAINTS))
        panel(load * 0.8, (0, 1), (cab, 1))
        panel(load, (0.015, 0.88), (cab - 0.015, 0.88))
    else:
        panel(paint * 0.8, (0, 0.85), (0.015, 1), (0.98, 1), (1, 0.8))
        panel(glass, (0.95, 0.9), (0.99, 0.75))
        panel(white, (0.02, 0.82), (0.95, 0.82))
        for hatch in (0.1, 0.32, 0.54, 0.76):
            width = rng.uniform(0.3, 0.7)
            panel(white * rng.uniform(0.5, 0.9), (hatch, width), (hatch + rng.uniform(0.05, 0.16), width))
    # Curved panels catch the sky on one side.
    canvas[..., :3] += canvas[..., 3:] * np.linspace(-1, 1, rows)[:, None, None] * rng.uniform(-14, 14)
    size_px = np.ceil(size_m[:2] / gsd_m).astype(int).tolist()
    sprite = cv2.resize(canvas, size_px, interpolation=cv2.INTER_AREA)
    return np.pad(sprite, [(SPRITE_BORDER_PX,) * 2] * 2 + [(0, 0)])
