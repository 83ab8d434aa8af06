"""Recognises a label file's format, checks its rows and settles their classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from overflight.arrays import Array
from overflight.classes import NAMES, PEDESTRIAN, VEHICLE
from overflight.labels.columns import NO_ID, NO_KIND, Labels
from overflight.labels.delimited import parse_delimited
from overflight.labels.kit import parse_kit
from overflight.tables import parse_table, read_text
from overflight_engines.errors import InputError

# From above, a person with bags stays under 1.5 m, and the shortest cars are 2.5 m long.
_SHORTEST_VEHICLE_M = 2.0
_BEYOND_DOUBT_M = {PEDESTRIAN: 2.5, VEHICLE: 1.0}  # no person is longer, and no vehicle shorter


def read_labels(path: Path, gsd_m: float | None = None, classes: Sequence[str] = ("pedestrian", "vehicle")) -> Labels:
    """The file's boxes of the given classes. `gsd_m` only serves to tell classes apart where the file does not."""
    if not classes or not set(classes) <= set(NAMES):
        raise InputError(f"--classes is {','.join(classes)!r}; choose from {','.join(NAMES)}")
    wanted = sorted({NAMES.index(name) for name in classes})

    text = read_text(path)
    labels, lines = parse_kit(path, text) if text.lstrip()[:1] == "<" else parse_delimited(parse_table(path, text))
    _check(path, labels, lines)
    if (unknown := labels.kind == NO_KIND).any():
        guess = _guess_kinds(path, labels, gsd_m or labels.gsd_m, wanted)
        labels = replace(labels, kind=np.where(unknown, guess, labels.kind).astype(np.uint8))
    order = np.argsort(labels.frame, kind="stable")
    return labels.take(order[np.isin(labels.kind[order], wanted)])


def _check(path: Path, labels: Labels, lines: Array) -> None:
    order = np.lexsort((labels.id, labels.frame))
    repeated = np.zeros(len(labels), bool)
    repeated[order[1:]] = (np.diff(labels.frame[order]) == 0) & (np.diff(labels.id[order]) == 0)
    for bad, problem in (
        (labels.frame < 1, "frame {frame} is before the first; number the frames from 1"),
        (labels.id < NO_ID, "id {id} is negative; use 0 or more, or -1 for none"),
        ((labels.wh_px < 0).any(axis=1), "the box has a negative size; give its width and height in pixels"),
        (repeated & (labels.id != NO_ID), "id {id} is in frame {frame} twice; remove a row or give it another id"),
    ):
        if bad.any():
            row = bad.argmax()
            raise InputError(f"{path}, line {lines[row]}: {problem.format(frame=labels.frame[row], id=labels.id[row])}")


def _guess_kinds(path: Path, labels: Labels, gsd_m: float | None, wanted: list[int]) -> Array | int:
    if len(wanted) > 1:
        if gsd_m is None:
            raise InputError(f"{path} names no classes; give --gsd to tell them by size, or one class with --classes")
        return _kind_by_size(labels, _SHORTEST_VEHICLE_M / gsd_m)
    if gsd_m is None:
        return wanted[0]
    # A file may hold both classes, as a run's mot.txt does. If no box fits the class named, the user knows better.
    kinds = _kind_by_size(labels, _BEYOND_DOUBT_M[wanted[0]] / gsd_m)
    return kinds if wanted[0] in kinds else wanted[0]


def _kind_by_size(labels: Labels, vehicle_px: float) -> Array:
    # An id's boxes vote, so that a car cut by the border stays a car.
    objects = np.where(labels.id == NO_ID, -1 - np.arange(len(labels)), labels.id)
    index = np.unique(objects, return_inverse=True)[1]
    long_enough = labels.wh_px.max(axis=1) >= vehicle_px
    return np.where(2 * np.bincount(index, long_enough) >= np.bincount(index), VEHICLE, PEDESTRIAN)[index]
