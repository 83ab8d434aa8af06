"""Scores one sequence."""

from dataclasses import replace

import numpy as np

from overflight.labels import NO_ID, Labels
from overflight_bench.metrics.assignment import heaviest_matching
from overflight_bench.metrics.clear import count_clear
from overflight_bench.metrics.counts import Counts
from overflight_bench.metrics.hota import count_hota
from overflight_bench.metrics.identity import count_identity
from overflight_bench.metrics.match import Match
from overflight_bench.metrics.pairs import find_pairs

# A box that was clipped to the image ends within a pixel of its edge, whichever pixel convention clipped it.
_BORDER_PX = 1.0


def evaluate(
    truth: Labels, tracks: Labels, match: Match, *, hota: bool = True, ignore_border: tuple[int, int] | None = None
) -> Counts:
    """Scores each class that the truth labels, on its own, and adds them up.

    `ignore_border` is the frame's width and height. With it, unmatched predictions that the edge cuts are left out.
    """
    if (truth.id == NO_ID).any() or (tracks.id == NO_ID).any():
        raise ValueError("every label and prediction needs an id")
    frames = max(truth.frames, int(truth.frame.max(initial=0)), int(tracks.frame.max(initial=0)))
    total = Counts(frames=frames)
    for kind in np.unique(truth.kind):
        labelled, predicted = truth.take(truth.kind == kind), tracks.take(tracks.kind == kind)
        if ignore_border:
            predicted = _without_cut_boxes(labelled, predicted, match, ignore_border)
        total += _count(labelled, predicted, match, hota)
    return total if hota else replace(total, hota_matches=None, hota_association=None)


def _count(truth: Labels, tracks: Labels, match: Match, hota: bool) -> Counts:
    truth_index, track_index = (np.unique(labels.id, return_inverse=True)[1] for labels in (truth, tracks))
    pairs = find_pairs(truth, tracks, match)
    close = pairs.reaching(match.threshold)
    # As in TrackEval, a frame with no labels or no predictions is not a step: it interrupts no match.
    truth_step = np.searchsorted(np.intersect1d(truth.frame, tracks.frame), truth.frame)
    return (
        Counts(labels=len(truth), predictions=len(tracks))
        + count_clear(close, truth_index, track_index, truth_step)
        + count_identity(close, truth_index, track_index)
        + (count_hota(pairs, truth_index, track_index) if hota else Counts())
    )


def _without_cut_boxes(truth: Labels, tracks: Labels, match: Match, frame_size: tuple[int, int]) -> Labels:
    centre_px = tracks.uv_px + 0.5
    clearance_px = np.minimum(centre_px, np.array(frame_size) - centre_px) - tracks.wh_px / 2
    keep = (clearance_px > _BORDER_PX).all(axis=1)
    # Leaving out a prediction that has a label would turn a match into a miss.
    close = find_pairs(truth, tracks, match).reaching(match.threshold)
    keep[close.track_row[heaviest_matching(close.truth_row, close.track_row, close.similarity)]] = True
    return tracks.take(keep)
