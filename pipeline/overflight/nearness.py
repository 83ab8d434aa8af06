"""Nearest neighbours in the plane."""

import os

import numpy as np
from scipy.spatial import KDTree

from overflight.arrays import Array, Points

QUERIES_A_THREAD = 1500  # fewer are done before a thread has started


class Nearness:
    def __init__(self, points: Points) -> None:
        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)  # built anew for every frame

    def nearest(self, queries: Points, count: int, reach: float) -> tuple[Array, Array]:
        """Distances and rows, nearest first. Past `reach` they are infinity and the number of points."""
        workers = min(1 + len(queries) // QUERIES_A_THREAD, os.process_cpu_count() or 1)
        found: tuple[Array, Array] = self._tree.query(queries, count, distance_upper_bound=reach, workers=workers)
        return found

    def nearest_within(self, queries: Points, count: int, reaches: Array) -> Array:
        """The rows of `nearest`, with a reach for each query. Like reaches go together, since a short one is quick."""
        rows, octave = np.empty((len(queries), count), int), np.frexp(reaches)[1]
        for each in np.unique(octave):
            group = np.flatnonzero(octave == each)
            distance, nearest = self.nearest(queries[group], count, reaches[group].max())
            rows[group] = np.where(distance < reaches[group, None], nearest, self._tree.n)
        return rows

    def pairs(self, reach: float) -> Array:
        """(n, 2): the rows of points within `reach` of each other, the lower first."""
        pairs: Array = self._tree.query_pairs(reach, output_type="ndarray")
        return pairs
