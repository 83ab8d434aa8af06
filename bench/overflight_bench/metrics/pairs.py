"""The sparse stand-in for a similarity matrix per frame."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array
from overflight.labels import Labels
from overflight_bench.metrics.match import Match


@dataclass(frozen=True)
class Pairs:
    """Each label and prediction that share a frame and have a positive similarity, sorted by frame."""

    truth_row: Array  # (pairs,)
    track_row: Array  # (pairs,)
    similarity: Array  # (pairs,)

    def reaching(self, threshold: float) -> Pairs:
        keep = reaches(self.similarity, threshold)
        return Pairs(self.truth_row[keep], self.track_row[keep], self.similarity[keep])


def reaches(similarity: Array, threshold: float) -> Array:
    # Rounding must not decide a pair that sits exactly on the threshold.
    return np.asarray(similarity >= threshold - np.finfo(float).eps)


def find_pairs(truth: Labels, tracks: Labels, match: Match) -> Pairs:
    truth_reach_px, track_reach_px = match.reach_px(truth), match.reach_px(tracks)
    # Frames are stacked along a third axis, out of each other's reach, so one search serves the whole sequence.
    spacing_px = 2 * (truth_reach_px.max(initial=0) + track_reach_px.max(initial=0)) + 1
    found = [np.empty((2, 0), np.intp)]
    for (truth_rows, truth_tree), (track_rows, track_tree) in product(
        _trees(truth, truth_reach_px, spacing_px), _trees(tracks, track_reach_px, spacing_px)
    ):
        radius_px = truth_reach_px[truth_rows].max() + track_reach_px[track_rows].max()
        near = truth_tree.sparse_distance_matrix(track_tree, radius_px, p=np.inf, output_type="ndarray")
        found.append(np.stack([truth_rows[near["i"]], track_rows[near["j"]]]))

    truth_row, track_row = np.concatenate(found, axis=1)
    offset_px = truth.uv_px[truth_row] - tracks.uv_px[track_row]
    similarity = match.similarity(offset_px, truth.wh_px[truth_row], tracks.wh_px[track_row])
    keep = np.flatnonzero(similarity > 0)
    keep = keep[np.argsort(truth_row[keep] * len(tracks) + track_row[keep])]
    return Pairs(truth_row[keep], track_row[keep], similarity[keep])


def id_pairs(truth_index: Array, track_index: Array) -> tuple[Array, Array, Array]:
    """The distinct (object, track) pairs, as two columns, and which of them each input pair is."""
    stride = track_index.max(initial=0) + 1
    keys, which = np.unique(truth_index * stride + track_index, return_inverse=True)
    return keys // stride, keys % stride, which


def _trees(boxes: Labels, reach_px: Array, spacing_px: float) -> list[tuple[Array, KDTree]]:
    """A tree for each order of size, so that one huge box does not widen the search around all the others."""
    points = np.column_stack([boxes.uv_px, boxes.frame * spacing_px])
    order_of_size = np.floor(np.log2(reach_px + 1) / 2)
    groups = [np.flatnonzero(order_of_size == order) for order in np.unique(order_of_size)]
    return [(rows, KDTree(points[rows], balanced_tree=False)) for rows in groups]
