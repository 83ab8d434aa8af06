"""Exact maximum-weight matching on a sparse bipartite graph."""

import numpy as np
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from overflight.arrays import Array

_BATCH_EDGES = 256  # Small tangles share one matrix, to save calls.
_LARGEST_MATRIX = 4_000_000


def heaviest_matching(left: Array, right: Array, weight: Array) -> Array:
    """Indices of the edges, no two sharing an end, with the greatest total weight. Edges are distinct and positive."""
    chosen = np.zeros(len(weight), bool)
    undecided = np.arange(len(weight))
    while len(undecided) > _BATCH_EDGES:
        # An edge that outweighs its best rivals at both ends together is in every best matching.
        # In tracking nearly all are, which leaves the solver a few small tangles.
        rows, columns, weights = _compact(left[undecided]), _compact(right[undecided]), weight[undecided]
        sure = weights > _best_rival(rows, weights) + _best_rival(columns, weights)
        chosen[undecided[sure]] = True
        settled = np.isin(rows, rows[sure]) | np.isin(columns, columns[sure])
        undecided = undecided[~settled]
        if settled.mean() < 0.05:
            break
    for batch in _batches(left[undecided], right[undecided]):
        edges = undecided[batch]
        chosen[edges] = _solve(_compact(left[edges]), _compact(right[edges]), weight[edges])
    return np.flatnonzero(chosen)


def _compact(nodes: Array) -> Array:
    return np.unique(nodes, return_inverse=True)[1]


def _best_rival(node: Array, weight: Array) -> Array:
    """For each edge, the weight of the heaviest other edge at its node."""
    best, second = np.zeros((2, node.max() + 1))
    np.maximum.at(best, node, weight)
    is_best = weight == best[node]
    np.maximum.at(second, node[~is_best], weight[~is_best])
    is_alone = is_best & (np.bincount(node, is_best)[node] == 1)
    return np.asarray(np.where(is_alone, second[node], best[node]))


def _batches(left: Array, right: Array) -> list[Array]:
    """Groups of edges that share no node with any other group."""
    if len(left) <= _BATCH_EDGES:
        return [np.arange(len(left))] if len(left) else []
    rows = _compact(left)
    columns = _compact(right) + rows.max() + 1
    graph = coo_matrix((np.ones(len(rows)), (rows, columns)), shape=(columns.max() + 1,) * 2)
    component = connected_components(graph, directed=False)[1][rows]
    batch = (np.cumsum(np.bincount(component)) // _BATCH_EDGES)[component]
    order = np.argsort(batch, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(batch[order])) + 1)


def _solve(rows: Array, columns: Array, weight: Array) -> Array:
    """A mask of the chosen edges."""
    height, width = rows.max() + 1, columns.max() + 1
    if height * width <= _LARGEST_MATRIX:
        matrix = np.zeros((height, width))
        matrix[rows, columns] = weight
        picked_rows, picked_columns = linear_sum_assignment(matrix, maximize=True)
        partner = np.full(height, -1)
        partner[picked_rows] = picked_columns
        return np.asarray(partner[rows] == columns)
    # A tangle across a whole crowd. As a linear programme it stays sparse, and the simplex method ends on a matching.
    ends = (np.concatenate([rows, height + columns]), np.tile(np.arange(len(weight)), 2))
    incidence = coo_matrix((np.ones(2 * len(weight)), ends))
    return np.asarray(linprog(-weight / weight.mean(), incidence, np.ones(height + width), method="highs-ds").x > 0.5)
