"""HOTA (Luiten et al., 2021): detection and association accuracy, averaged over thresholds."""

import numpy as np

from overflight.arrays import Array
from overflight_bench.metrics.assignment import heaviest_matching
from overflight_bench.metrics.counts import Counts
from overflight_bench.metrics.pairs import Pairs, id_pairs, reaches

_THRESHOLDS = np.arange(1, 20) / 20


def count_hota(pairs: Pairs, truth_index: Array, track_index: Array) -> Counts:
    """The indices are the ids by row, counted from 0."""
    truth_row, track_row, similarity = pairs.truth_row, pairs.track_row, pairs.similarity
    objects, tracks, which = id_pairs(truth_index[truth_row], track_index[track_row])
    both_lives = np.bincount(truth_index)[objects] + np.bincount(track_index)[tracks]

    claims = np.bincount(truth_row, similarity)[truth_row] + np.bincount(track_row, similarity)[track_row] - similarity
    likely_matches = np.bincount(which, similarity / claims)
    alignment = likely_matches / (both_lives - likely_matches)
    # No row is in two frames, so one matching over rows is the matchings of all frames.
    matched = heaviest_matching(truth_row, track_row, alignment[which] * similarity)

    matches, association = np.zeros((2, len(_THRESHOLDS)))
    for level, threshold in enumerate(_THRESHOLDS):
        shared_frames = np.bincount(which[matched[reaches(similarity[matched], threshold)]], minlength=len(objects))
        matches[level] = shared_frames.sum()
        association[level] = (shared_frames**2 / (both_lives - shared_frames)).sum()
    return Counts(hota_matches=matches, hota_association=association)
