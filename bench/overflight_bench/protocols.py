"""Which match each protocol uses for each class, and how runs are pooled."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overflight.classes import NAMES, PEDESTRIAN
from overflight_bench.metrics import ByDistance, ByOverlap, Counts, Match, evaluate
from overflight_bench.trials import Trial
from overflight_engines.errors import InputError

# About a body's width. A pedestrian's box is 4 px wide, so IoU 0.5 would ask for about a pixel.
_PEDESTRIAN_DISTANCE_M = 0.5


@dataclass(frozen=True)
class Rules:
    protocol: str = "automatic"  # or "seeded", or "detections"
    iou: float | None = None
    distance_m: float | None = None
    ignore_border: bool = False

    def __post_init__(self) -> None:
        if self.iou is not None and self.distance_m is not None:
            raise InputError("--iou and --distance each set the match; give only one")
        if self.iou is not None and not 0 < self.iou <= 1:
            raise InputError(f"--iou is {self.iou:g}; give a value above 0 and at most 1, such as 0.5")
        if self.distance_m is not None and not 0 < self.distance_m < math.inf:
            raise InputError(f"--distance is {self.distance_m:g}; give positive metres, such as 0.5")


@dataclass(frozen=True)
class Score:
    """One class under one match, for each run whose truth labels that class."""

    class_name: str
    match: str
    runs: list[tuple[str, Counts]]

    @property
    def pooled(self) -> Counts:
        return sum((counts for _, counts in self.runs), Counts())


def score_trials(trials: Sequence[Trial], rules: Rules) -> list[Score]:
    runs: dict[tuple[str, str], list[tuple[str, Counts]]] = defaultdict(list)
    all_have_scale = all(trial.gsd_m for trial in trials)
    for trial in trials:
        if rules.ignore_border and not trial.frame_size:
            raise InputError(f"{trial.name}: --ignore-border needs the frame's size; give --frame-size WxH")
        border = trial.frame_size if rules.ignore_border else None
        for kind in np.unique(trial.truth.kind):
            truth = trial.truth.take(trial.truth.kind == kind)
            for match in _matches(trial, kind, rules, all_have_scale):
                counts = evaluate(truth, trial.tracks, match, ignore_border=border)
                runs[NAMES[kind], str(match)].append((trial.name, counts))
    return [Score(class_name, match, counts) for (class_name, match), counts in runs.items()]


def _matches(trial: Trial, kind: int, rules: Rules, all_have_scale: bool) -> list[Match]:
    if rules.iou:
        return [ByOverlap(rules.iou)]
    if rules.distance_m:
        return [_within(rules.distance_m, trial)]
    if kind != PEDESTRIAN:
        return [ByOverlap()]
    if rules.protocol != "seeded":
        return [_within(_PEDESTRIAN_DISTANCE_M, trial)]
    # The second score is for every run or none: pooled over only some, it would mislead.
    return [ByOverlap(), _within(_PEDESTRIAN_DISTANCE_M, trial)] if all_have_scale else [ByOverlap()]


def _within(distance_m: float, trial: Trial) -> ByDistance:
    if trial.gsd_m is None:
        raise InputError(f"{trial.name}: a match within {distance_m:g} m needs the scale; give --gsd, or use --iou")
    return ByDistance(distance_m, trial.gsd_m)
