"""Tracks the public sequences with default settings, and scores them beside the published figures."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from overflight.labels import Labels, read_labels
from overflight.snapshots import Snapshot
from overflight.tracker import Tracker
from overflight_bench.protocols import Rules, Score, score_trials
from overflight_bench.report import markdown
from overflight_bench.trials import Trial, find_truth
from overflight_engines.errors import InputError

# The image sets do not state their scale. Metres a pixel, by the start of a sequence's name:
GSDS_M = {
    **{"bauma": 0.115, "karlsplatz": 0.1, "marienplatz": 0.105, "oac": 0.08, "pasing": 0.105, "witt": 0.13},
    **{"MunichAutobahn": 0.15, "MunichCrossroad": 0.12, "MunichStreet": 0.12, "Stuttgart": 0.17},
}
# AerialMPTNet in Azimi et al., seeded and matched at IoU 0.5: IDF1 and MOTA.
PUBLISHED = {"bauma3": (31.2, -32.0), "pasing7": (67.6, 33.1), "witt": (16.0, -65.9), "MunichStreet02": (83.2, 66.9)}
SHOWN = ("IDF1", "MOTA", "HOTA", "recall", "precision")

log = logging.getLogger(__name__)


def known_gsd_m(sequence: str) -> float | None:
    return next((gsd_m for start, gsd_m in GSDS_M.items() if sequence.startswith(start)), None)


def measure_accuracy(data: Path, split: str, names: Sequence[str], **settings: Any) -> dict[str, list[Score]]:
    """Scores by protocol. With `names`, only those sequences."""
    trials = defaultdict(list)
    for protocol, trial in _trials(data, split, names, settings):
        log.info("tracked %s, %s", trial.name, protocol)
        trials[protocol].append(trial)
    if not trials:
        raise InputError(
            f"{data}: no such sequence under aerialmpt/{split}, kit-vehicles/{split} or kit-pedestrians/{split}"
        )
    return {protocol: score_trials(each, Rules(protocol)) for protocol, each in trials.items()}


def _trials(data: Path, split: str, names: Sequence[str], settings: dict[str, Any]) -> Iterator[tuple[str, Trial]]:
    def find(pattern: str) -> list[Path]:
        return [path for path in sorted(data.glob(pattern)) if not names or path.stem in names]

    for folder in find(f"aerialmpt/{split}/*/") + find(f"kit-vehicles/{split}/*/"):
        if (gsd_m := known_gsd_m(folder.name)) is None:
            log.warning("left out %s, whose scale is unknown; score it with `run` and `eval`", folder)
            continue
        file = find_truth(folder)
        for protocol, seed in ("seeded", file), ("automatic", None):
            tracks = as_labels(Tracker(gsd_m=gsd_m, fps=2, seed=seed, **settings).track(folder))
            yield protocol, Trial(folder.name, read_labels(file, gsd_m), tracks, gsd_m, None)
    for file in find(f"kit-pedestrians/{split}/*.xml"):
        truth, tracks = read_labels(file), as_labels(Tracker(detections=file, **settings).track())
        yield "detections", Trial(file.stem, truth, tracks, truth.gsd_m, None)


def as_labels(snapshots: Iterable[Snapshot]) -> Labels:
    first, *others = every = list(snapshots)
    table = first.tracks.join(*(each.tracks for each in others))
    frame = np.repeat([each.frame for each in every], [len(each.tracks) for each in every])
    uv_px, wh_px = np.c_[table.u, table.v], np.c_[table.w, table.h]
    return Labels(frame, table.id, table.kind, uv_px, wh_px, table.score, frames=every[-1].frame)


def format_accuracy(scores: dict[str, list[Score]]) -> str:
    """Markdown, as in the model card."""
    rows = [["Protocol", "Match", "Sequence", *SHOWN, "Id switches", "Paper's IDF1 / MOTA"]]
    for protocol, score in ((protocol, score) for protocol, each in scores.items() for score in each):
        for name, counts in score.runs + [("pooled", score.pooled)] * (len(score.runs) > 1):
            metrics = counts.metrics()
            published = PUBLISHED.get(name, ()) if (protocol, score.match) == ("seeded", "IoU 0.5") else ()
            figures = [f"{100 * metrics[metric]:.1f}" for metric in SHOWN]
            rows.append([protocol, score.match, name, *figures, str(metrics["IDS"]), " / ".join(map(str, published))])
    return markdown(rows)
