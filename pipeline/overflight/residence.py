"""Keeps frames in a GPU's memory, for the graphs that cut their own tiles and patches."""

from typing import Any

import numpy as np

from overflight.arrays import Array
from overflight.views import View
from overflight_engines.engine import Engine
from overflight_engines.interface import Held


class Residence:
    """Holds the last two frames at each level, so that each is uploaded once."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._slots: dict[int, list[tuple[View | None, Held | None, str]]] = {}  # the least recently used first

    def hold(self, view: View, reduction: int) -> Held:
        slots = self._slots.setdefault(reduction, [(None, None, f"level {reduction}{half}") for half in "ab"])
        found, held, slot = slots.pop(1 if slots[1][0] is view else 0)
        if found is not view or held is None:
            held = self._engine.hold(slot, view.level(reduction)[0].view(np.int32).ravel())
        slots.append((view, held, slot))
        return held


def sizes(image: Array, count: int) -> Array:
    return np.tile(np.array(image.shape[:2], np.int32), (count, 1))


def windows(held: Held | Array, image: Array, corners_px: Array, height: int, width: int) -> dict[str, Any]:
    """The inputs that stand for upright rectangles of `image`, given the u, v of their top-left pixels."""
    u, v = np.rint(corners_px).clip(-1e6, 1e6).astype(np.int32).T[..., None]
    down, across = v + np.arange(height, dtype=np.int32), u + np.arange(width, dtype=np.int32)
    return {"frame": held, "size": sizes(image, len(u)), "down": down, "across": across}
