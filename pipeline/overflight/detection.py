"""Finds pedestrians and vehicles over a whole view, or takes them from the user's file."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array, Homography, Points
from overflight.classes import NAMES
from overflight.columns import Columns
from overflight.config import Config, Traits
from overflight.geometry import angle, direction, jacobian, squared, transform, turn
from overflight.labels import Labels, read_labels
from overflight.views import View
from overflight_engines.engine import Engine, open_engine
from overflight_engines.errors import InputError
from overflight_engines.model import load_model

TILE_PX = 768
MARGIN_PX = 32  # context around the part of a tile that is used
ALIGN_PX = 16  # the network's coarsest stride, so that every tile sees the same grid


@dataclass(frozen=True)
class Detections(Columns):
    """Of one class."""

    xy_m: Points
    size_m: Array  # (n, 2): length, width
    axis_rad: Array  # of the length, anticlockwise from east
    score: Array


class Detector:
    def __init__(self, engine: Engine, config: Config) -> None:
        self._engine, self._config = engine, config
        self.engine_name = engine.name

    def detect(self, view: View) -> list[Detections]:
        """By class, in the order of `config.kinds`."""
        image, to_ground = view.level(1)
        maps = self._run_tiles(image)
        found = []
        for kind in self._config.kinds:
            traits, cells = self._config.of(kind), maps[NAMES[kind]]
            detections = _decode(cells, len(image) // cells.shape[1], to_ground, traits)
            found.append(_without_doubles(detections.take(view.sees(detections.xy_m))))
        return found

    def _run_tiles(self, image: Array) -> dict[str, Array]:
        """Joins the tiles' maps before any peak is picked, so that an object on a seam is found once."""
        tiles = list(product(_spans(image.shape[0]), _spans(image.shape[1])))
        maps: dict[str, Array] = {}
        count = self._engine.max_batch if self._engine.on_gpu else 1
        for first in range(0, len(tiles), count):
            batch = tiles[first : first + count]
            pixels = np.stack([image[rows[0] : rows[3], columns[0] : columns[3]] for rows, columns in batch])
            for name, outputs in self._engine.run({"pixels": pixels}).items():
                stride = pixels.shape[1] // outputs.shape[2]
                if first == 0:
                    maps[name] = np.empty(
                        (outputs.shape[1], len(image) // stride, image.shape[1] // stride), np.float32
                    )
                for tile, output in zip(batch, outputs, strict=True):
                    (v0, top, bottom, _), (u0, left, right, _) = np.array(tile) // stride
                    maps[name][:, top:bottom, left:right] = output[:, top - v0 : bottom - v0, left - u0 : right - u0]
        return maps


def _spans(length: int) -> list[tuple[int, int, int, int]]:
    """Equal tiles along one axis: where each starts, where its used part starts and ends, and where it ends."""
    count = max(1, -(-(length - 2 * MARGIN_PX) // (TILE_PX - 2 * MARGIN_PX)))
    side = -(-(length + 2 * MARGIN_PX * (count - 1)) // (count * ALIGN_PX)) * ALIGN_PX
    starts = [min(index * (side - 2 * MARGIN_PX), length - side) for index in range(count)]
    cuts = [0, *(start + MARGIN_PX for start in starts[1:]), length]
    return [(start, cuts[index], cuts[index + 1], start + side) for index, start in enumerate(starts)]


def _decode(cells: Array, stride: int, to_ground: Homography, traits: Traits) -> Detections:
    logit = cells[0]
    floor = np.clip(traits.detect_score, 1e-3, 1 - 1e-3)
    row, column = np.divmod(np.flatnonzero(logit > np.float32(np.log(floor / (1 - floor)))), logit.shape[1])
    down, across = np.indices((3, 3)).reshape(2, 9, 1) - 1
    around = logit[np.clip(row + down, 0, len(logit) - 1), np.clip(column + across, 0, logit.shape[1] - 1)]
    peak = around[4] >= around.max(0)
    row, column = row[peak], column[peak]
    values = cells[:, row, column].T.astype(float)
    uv_px = (np.c_[column, row] + 0.5 + values[:, 1:3]) * stride - 0.5
    score = 1 / (1 + np.exp(-values[:, 0]))
    if values.shape[1] == 3:
        return Detections(transform(to_ground, uv_px), np.full((len(row), 2), traits.size_m), np.zeros(len(row)), score)
    return _on_ground(to_ground, uv_px, np.exp(values[:, 3:5]) * stride, angle(values[:, 5:7]) / 2, score)


def _on_ground(to_ground: Homography, uv_px: Points, size_px: Array, axis_rad: Array, score: Array) -> Detections:
    along = turn(jacobian(to_ground, uv_px), direction(axis_rad))
    return Detections(transform(to_ground, uv_px), size_px * np.sqrt(squared(along))[:, None], angle(along), score)


def _without_doubles(found: Detections) -> Detections:
    """Drops each detection whose middle lies inside a stronger one, as along a bus."""
    if len(found) < 2:
        return found
    found = found.take(np.argsort(-found.score, kind="stable"))
    reach_m = np.hypot(*found.size_m.max(0)) / 2
    strong, weak = KDTree(found.xy_m, balanced_tree=False).query_pairs(reach_m, output_type="ndarray").T
    offset = ((found.xy_m[weak] - found.xy_m[strong]) @ [1, 1j]) * np.exp(-1j * found.axis_rad[strong])
    inside = (np.abs(np.c_[offset.real, offset.imag]) < found.size_m[strong] / 2).all(1)
    return found.take(np.bincount(weak[inside], minlength=len(found)) == 0)


def place_labels(labels: Labels, view: View) -> Detections:
    """Upright boxes in source pixels, on the ground."""
    tall = labels.wh_px[:, 1] > labels.wh_px[:, 0]
    return _on_ground(
        view.source_to_ground, labels.uv_px, np.sort(labels.wh_px)[:, ::-1], tall * np.pi / 2, labels.score
    )


class GivenDetections:
    engine_name = None

    def __init__(self, labels: Labels, config: Config) -> None:
        self._labels = [labels.take(labels.kind == kind) for kind in config.kinds]

    def detect(self, view: View) -> list[Detections]:
        return [place_labels(labels.at(view.frame), view) for labels in self._labels]


def open_detector(config: Config) -> Detector | GivenDetections:
    if config.detections is not None:
        labels = read_labels(config.detections, config.gsd_m, config.classes)
        if len(wrong := labels.take((labels.score < 0) | (labels.score > 1))):
            raise InputError(
                f"{config.detections}: frame {wrong.frame[0]} has a score of {wrong.score[0]:g}; scale all to 0..1"
            )
        return GivenDetections(labels, config)
    return Detector(open_engine(load_model(config.model), "detector", config.engine), config)
