"""Nearest neighbours in the plane."""

import os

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

    def pairs(self, reach: float) -> Array:
        """(n, 2): the rows of points within `reach` of each other, the lower first."""
        pairs: Array = self._tree.query_pairs(reach, output_type="ndarray")
        return pairs
