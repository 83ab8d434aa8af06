"""Loads runs, each with its truth and with what scoring needs to know about the imagery."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from overflight.classes import NAMES
from overflight.labels import NO_ID, Labels, read_labels
from overflight.tables import read_text
from overflight_engines.errors import InputError

_TRUTH_FILES = ("gt.txt", "gt/gt.txt", "*_gts.txt", "truth.csv")


@dataclass(frozen=True)
class Trial:
    name: str
    truth: Labels
    tracks: Labels
    gsd_m: float | None
    frame_size: tuple[int, int] | None  # width, height

    def doubts(self) -> list[str]:
        """Signs that the run and the truth do not belong together."""
        doubts = [
            f"{self.name} has no {NAMES[kind]} tracks; if it should, check --gsd and --classes"
            for kind in np.setdiff1d(self.truth.kind, self.tracks.kind)
        ]
        if self.tracks.frames > self.truth.frames:
            doubts.append(
                f"{self.name} runs past frame {self.truth.frames}, the truth's last; the rest counts as false"
            )
        if 0 < 2 * (tracked := len(np.unique(self.tracks.frame))) <= (labelled := len(np.unique(self.truth.frame))):
            doubts.append(
                f"{self.name} has tracks in {tracked} of {labelled} labelled frames, and the rest count as missed; "
                "if it is a thinned video, run it with --rate at the video's own"
            )
        return doubts


def load_trials(
    paths: Sequence[Path], gsds_m: Sequence[float], frame_sizes: Sequence[str], classes: Sequence[str]
) -> list[Trial]:
    """`paths` alternate between run and truth."""
    if len(paths) % 2:
        raise InputError(f"{paths[-1]} has no truth; give the paths in pairs, RUN TRUTH")
    if not all(map(_is_positive, gsds_m)):
        raise InputError("--gsd must be positive; give it in metres a pixel, such as 0.12")
    count = len(paths) // 2
    gsd_by_run = _for_each_run("--gsd", gsds_m, count)
    size_by_run = _for_each_run("--frame-size", [_parse_size(text) for text in frame_sizes], count)
    return [
        load_trial(paths[2 * index], paths[2 * index + 1], gsd_by_run[index], size_by_run[index], classes)
        for index in range(count)
    ]


def load_trial(
    run: Path,
    truth: Path,
    gsd_m: float | None = None,
    frame_size: tuple[int, int] | None = None,
    classes: Sequence[str] = NAMES,
) -> Trial:
    tracks_file = run / "tracks.csv" if run.is_dir() else run
    truth_file = find_truth(truth) if truth.is_dir() else truth
    run_gsd_m, run_frame_size = _read_summary(tracks_file)
    labelled = _read_tracks(truth_file, gsd_m or run_gsd_m, classes)
    if not len(labelled):
        raise InputError(f"{truth_file} labels no {' or '.join(classes)}; check the order, RUN TRUTH, and --classes")
    gsd_m = gsd_m or labelled.gsd_m or run_gsd_m
    # With no scale to tell classes by, a run that names none is taken to track what the truth labels.
    tracked = _read_tracks(tracks_file, gsd_m, classes if gsd_m else [NAMES[kind] for kind in np.unique(labelled.kind)])
    return Trial(str(run), labelled, tracked, gsd_m, frame_size or run_frame_size)


def _read_tracks(path: Path, gsd_m: float | None, classes: Sequence[str]) -> Labels:
    labels = read_labels(path, gsd_m, classes)
    if (labels.id == NO_ID).any():
        frame = labels.frame[labels.id == NO_ID][0]
        raise InputError(f"{path}: a box in frame {frame} has no id; give tracks, not detections")
    return labels


def find_truth(folder: Path) -> Path:
    found = [path for pattern in _TRUTH_FILES for path in folder.glob(pattern)]
    if len(found) != 1:
        raise InputError(f"{folder} holds {len(found)} files named {' or '.join(_TRUTH_FILES)}; name the truth file")
    return found[0]


def _read_summary(tracks_file: Path) -> tuple[float | None, tuple[int, int] | None]:
    path = tracks_file.with_name("summary.json")
    if tracks_file.name not in ("tracks.csv", "mot.txt") or not path.is_file():
        return None, None
    try:
        summary = json.loads(read_text(path))
        gsd_m, size = summary.get("gsd_m"), summary.get("frame_size")
        if (gsd_m is None or _is_positive(gsd_m)) and (size is None or (len(size) == 2 and min(size) > 0)):
            return gsd_m, size and (size[0], size[1])
    except ValueError, TypeError, AttributeError:
        pass
    raise InputError(f"{path}: not a run's summary, or damaged; remove it and give --gsd")


def _is_positive(value: Any) -> bool:
    return bool(0 < value < math.inf)


def _parse_size(text: str) -> tuple[int, int]:
    if size := re.fullmatch(r"([1-9]\d*)\s*[xX,]\s*([1-9]\d*)", text.strip()):
        return int(size[1]), int(size[2])
    raise InputError(f"--frame-size is {text!r}; give width and height in pixels, such as 1920x1080")


def _for_each_run[T](option: str, values: Sequence[T], count: int) -> Sequence[T | None]:
    if len(values) == count:
        return values
    if len(values) > 1:
        raise InputError(f"{option} is given {len(values)} times for {count} run(s); give it once, or once for each")
    return [values[0] if values else None] * count
