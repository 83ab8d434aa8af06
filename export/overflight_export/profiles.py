"""The shapes each network is exported for, and made-up inputs of those shapes."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from overflight_engines.interface import Tensors
from overflight_engines.model import InputRange, Profile

# TensorRT reserves memory for the largest batch of the largest patches, so this is kept below a crowd's size.
FOLLOWER_BATCH = 512


def _per_track(dtype: str, *row: int) -> InputRange:
    return InputRange(dtype, (1, *row), (FOLLOWER_BATCH, *row), (FOLLOWER_BATCH, *row), (1,) * (1 + len(row)))


PROFILES: dict[str, Profile] = {
    "detector": {"pixels": InputRange("uint8", (1, 32, 32, 4), (4, 512, 512, 4), (8, 768, 768, 4), (1, 16, 16, 1))},
    "follower": {
        "target": _per_track("uint8", 16, 16, 4),
        "search": InputRange(
            "uint8", (1, 24, 24, 4), (FOLLOWER_BATCH, 32, 32, 4), (FOLLOWER_BATCH, 112, 112, 4), (1, 8, 8, 1)
        ),
        "memory": _per_track("float32", 32),
        "flags": _per_track("float32", 3),
        "history": _per_track("float32", 5, 3),
        "neighbours": _per_track("float32", 8, 5),
    },
}


def sample_inputs(network: str, count: int, height: int, width: int) -> Tensors:
    """Seeded inputs in the ranges of real ones. Height and width are the tile's or the search patch's."""
    rng = np.random.default_rng(0)
    if network == "detector":
        return {"pixels": _ground(rng, count, height, width)}
    search = _ground(rng, count, height, width)
    history, neighbours = rng.normal(0, 2, (count, 5, 3)), rng.uniform(-1, 1, (count, 8, 5))
    for rows in (history, neighbours):
        rows[..., -1] = 1
        rows *= rng.random((*rows.shape[:2], 1)) < 0.8
    return {
        "target": search[:, 4:20, 4:20].copy(),
        "search": search,
        "memory": rng.normal(0, 0.5, (count, 32)).astype(np.float32),
        "flags": rng.integers(0, 2, (count, 3)).astype(np.float32),
        "history": history.astype(np.float32),
        "neighbours": neighbours.astype(np.float32),
    }


def _ground(rng: np.random.Generator, count: int, height: int, width: int) -> NDArray[np.uint8]:
    """Nearly grey blobs the size of people. White noise would drive a trained network far outside its range."""
    blobs = gaussian_filter(rng.standard_normal((count, height, width, 1), np.float32), (0, 2, 2, 0))
    pixels = 128 + 250 * blobs + 4 * rng.standard_normal((count, height, width, 4), np.float32)
    return np.asarray(pixels.clip(0, 255), np.uint8)
