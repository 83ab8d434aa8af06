"""CLEAR MOT (Bernardin and Stiefelhagen, 2008): matches frame by frame, switches and fragmentations."""

import numpy as np

from overflight.arrays import Array
from overflight_bench.metrics.assignment import heaviest_matching
from overflight_bench.metrics.counts import Counts
from overflight_bench.metrics.pairs import Pairs


def count_clear(pairs: Pairs, truth_index: Array, track_index: Array, truth_step: Array) -> Counts:
    """`pairs` all reach the threshold. By row: the ids, counted from 0, and the step that holds each label."""
    lifetime = np.bincount(truth_index)
    last_track, last_step = np.full((2, len(lifetime)), -1)
    times_matched = np.zeros_like(lifetime)
    switches = fragmentations = 0
    similarity = 0.0

    steps, starts = np.unique(truth_step[pairs.truth_row], return_index=True)
    for step, here in zip(steps, np.split(np.arange(len(pairs.similarity)), starts)[1:], strict=True):
        objects, tracks = truth_index[pairs.truth_row[here]], track_index[pairs.track_row[here]]
        # The last step's matches stand for as long as they reach the threshold, even against a closer rival.
        kept = (last_track[objects] == tracks) & (last_step[objects] == step - 1)
        free = np.flatnonzero(~np.isin(objects, objects[kept]) & ~np.isin(tracks, tracks[kept]))
        fresh = free[heaviest_matching(objects[free], tracks[free], pairs.similarity[here[free]])]
        matched = np.concatenate([np.flatnonzero(kept), fresh])

        objects, tracks = objects[matched], tracks[matched]
        seen = times_matched[objects] > 0
        switches += int((seen & (last_track[objects] != tracks)).sum())
        fragmentations += int((seen & (last_step[objects] != step - 1)).sum())
        similarity += float(pairs.similarity[here[matched]].sum())
        last_track[objects], last_step[objects] = tracks, step
        times_matched[objects] += 1

    share = times_matched / lifetime
    return Counts(
        matches=int(times_matched.sum()),
        similarity=similarity,
        id_switches=switches,
        fragmentations=fragmentations,
        mostly_tracked=int((share > 0.8).sum()),
        partly_tracked=int(((share >= 0.2) & (share <= 0.8)).sum()),
        mostly_lost=int((share < 0.2).sum()),
    )
