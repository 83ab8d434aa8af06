"""Identity metrics (Ristani et al., 2016): each object gets one track for the whole sequence."""

import numpy as np

from overflight.arrays import Array
from overflight_bench.metrics.assignment import heaviest_matching
from overflight_bench.metrics.counts import Counts
from overflight_bench.metrics.pairs import Pairs, id_pairs


def count_identity(pairs: Pairs, truth_index: Array, track_index: Array) -> Counts:
    """`pairs` all reach the threshold. The indices are the ids by row, counted from 0."""
    objects, tracks, which = id_pairs(truth_index[pairs.truth_row], track_index[pairs.track_row])
    shared_frames = np.bincount(which).astype(float)
    return Counts(id_matches=int(shared_frames[heaviest_matching(objects, tracks, shared_frames)].sum()))
