"""The background picture: a north-up mosaic of the ground that the flight has seen."""

from dataclasses import dataclass
from html import escape
from pathlib import Path

import cv2
import numpy as np

from overflight.arrays import Array, Homography, Image, Points
from overflight.geometry import rescaling, transform
from overflight.views import COARSE, View, corners
from overflight_engines.errors import InputError

PICTURE, WORLD, PROJECTION = "background.jpg", "background.jgw", "background.jpg.aux.xml"
LONGEST_PX = 3072  # beyond this, the scale is halved
CELL = 16  # pixels. The mosaic grows by whole JPEG blocks, so that saving it again does not blur it
PROBES = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 16)] * 2), -1).reshape(-1, 2)
NEW_SHARE, NEW_SHARE_LATER, LATER_S = 0.4, 0.05, 5.0  # of a frame, that is worth painting now, and after a while


@dataclass(frozen=True)
class Background:
    """Kept as a JPEG, so that it is small to hand on."""

    jpeg: bytes
    pixel_to_ground: Homography
    painted: Array  # (h/CELL, w/CELL) uint8; 255 where all of the cell is
    time_s: float
    oriented: bool  # False: it is begun again once north is known

    def files(self, crs: str) -> dict[str, bytes]:
        files = {PICTURE: self.jpeg, WORLD: "".join(f"{each}\n" for each in self.pixel_to_ground[:2].T.flat).encode()}
        if crs != "local":
            files[PROJECTION] = f"<PAMDataset><SRS>{escape(crs)}</SRS></PAMDataset>\n".encode()
        return files


def read_placement(folder: Path) -> Homography:
    """The pixel-to-ground transform of a run's background picture."""
    return np.vstack([np.loadtxt(folder / WORLD).reshape(3, 2).T, [0, 0, 1]])


def read_background(folder: Path) -> tuple[Image, Homography] | None:
    """None for a run that kept no picture."""
    if not (folder / PICTURE).exists():
        return None
    try:
        picture = cv2.imdecode(np.fromfile(folder / PICTURE, np.uint8), cv2.IMREAD_COLOR)
        if picture is not None:
            return picture, read_placement(folder)
    except OSError, ValueError, cv2.error:
        pass
    raise InputError(f"{folder / PICTURE}: it or {WORLD} is damaged; restore them, or remove the picture")


def extend(old: Background | None, view: View) -> Background | None:
    """With the new ground in this view painted in, or None if there is too little of it."""
    oriented, placed = view.quality != "unoriented", view.registered or view.crs != "local"
    old = None if old and oriented and not old.oriented else old
    if view.pixels is None or not view.pixels.valid.any() or (old and not (placed and _adds(old, view))):
        return None
    left, top, width, height = cv2.boundingRect(view.pixels.valid)
    outline_m = transform(view.level(COARSE)[1], corners((width, height)) + np.array([left, top]))
    if old is None:
        grid = np.array([[view.gsd_m, 0, outline_m[:, 0].min()], [0, -view.gsd_m, outline_m[:, 1].max()], [0, 0, 1]])
        grid = grid @ _shift(np.array([0.5, 0.5]))
    else:
        grid = old.pixel_to_ground
        outline_m = np.vstack([outline_m, transform(grid, corners(old.painted.T.shape) * CELL + (CELL - 1) / 2)])
    grid, cells = _fit(grid, outline_m)
    size = cells[0] * CELL, cells[1] * CELL
    canvas, painted = _warp(*_source(view, grid[0, 0]), grid, size), np.zeros(cells[::-1], np.uint8)
    valid = _warp((view.pixels.valid > 0).view(np.uint8) * 255, view.level(COARSE)[1], grid, size)
    if old is not None:
        earlier = cv2.imdecode(np.frombuffer(old.jpeg, np.uint8), cv2.IMREAD_COLOR)
        assert earlier is not None
        by_cell = rescaling(CELL, CELL)
        painted = _warp(old.painted, old.pixel_to_ground @ by_cell, grid @ by_cell, cells)
        kept = (cv2.resize(painted, size, interpolation=cv2.INTER_NEAREST) == 255) | (valid < 255)
        cv2.copyTo(_warp(earlier, old.pixel_to_ground, grid, size), kept.view(np.uint8), canvas)
    painted = np.maximum(painted, cv2.resize(valid, cells, interpolation=cv2.INTER_AREA))
    # Late in a long flight a frame is too small a part of a cell to count, and every frame would seem new.
    column, row = np.clip(_probed_cells(grid, view), 0, np.subtract(cells, 1)).T
    painted[row, column] = np.maximum(painted[row, column], 1)
    jpeg = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    return Background(jpeg, grid, painted, view.time_s, oriented)


def _probed_cells(grid: Homography, view: View) -> Array:
    """The column and row under each of the probes that shows ground."""
    assert view.pixels is not None
    probes = (PROBES * view.pixels.valid.T.shape).astype(int)
    probes = probes[view.pixels.valid[probes[:, 1], probes[:, 0]] > 0]
    to_cell = np.linalg.inv(grid @ rescaling(CELL, CELL)) @ view.level(COARSE)[1]
    cells: Array = np.rint(transform(to_cell, probes)).astype(int)
    return cells


def _adds(old: Background, view: View) -> bool:
    column, row = np.clip(_probed_cells(old.pixel_to_ground, view) + 1, 0, np.add(old.painted.T.shape, 1)).T
    new = int((np.pad(old.painted, 1)[row, column] == 0).sum())
    return new > len(row) * (NEW_SHARE_LATER if abs(view.time_s - old.time_s) >= LATER_S else NEW_SHARE)


def _fit(grid: Homography, outline_m: Points) -> tuple[Homography, tuple[int, int]]:
    """The grid moved by whole cells, and coarsened if need be, to hold the outline; and its size in cells."""
    while True:
        cells = ((transform(np.linalg.inv(grid), outline_m) + 0.5) / CELL).round(3)
        first = np.floor(cells.min(0))
        columns, rows = (np.ceil(cells.max(0)) - first).astype(int).tolist()
        if max(columns, rows) * CELL <= LONGEST_PX:
            return grid @ _shift(first * CELL), (max(1, columns), max(1, rows))
        grid = grid @ rescaling(2, 2)


def _source(view: View, gsd_m: float) -> tuple[Image, Homography]:
    image, to_ground = view.level(COARSE if gsd_m >= 0.99 * COARSE * view.gsd_m else 1)
    return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR), to_ground


def _warp(image: Array, to_ground: Homography, grid: Homography, size: tuple[int, int]) -> Array:
    middle = np.array(image.shape[1::-1]) / 2
    while np.hypot(*np.diff(transform(np.linalg.inv(grid) @ to_ground, middle + np.eye(2)), axis=0)[0]) < 0.6:
        if min(image.shape[:2]) < 2:
            break
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        to_ground, middle = to_ground @ rescaling(2, 2), middle / 2
    return cv2.warpPerspective(image, np.linalg.inv(grid) @ to_ground, size)


def _shift(offset_px: Array) -> Homography:
    return np.array([[1, 0, offset_px[0]], [0, 1, offset_px[1]], [0, 0, 1]])
