"""Sparse assignment, in time proportional to the number of pairings."""

import numpy as np

from overflight.arrays import Array

ROUNDS = 20
SHARPNESS = 2.0  # above 1, beliefs lean from the marginals towards the single best assignment


def believe(track: Array, site: Array, log_odds: Array) -> Array:
    """The probability of each pairing, given that a track takes at most one site and a site at most one track.

    Loopy belief propagation. Odds are against leaving both the track and the site free.
    """
    odds = np.exp(np.clip(log_odds, -30, 30))
    free = np.ones(len(odds))  # how free the site is for this track
    for _ in range(ROUNDS):
        wanted = odds * free
        claim = odds / (1 + (np.bincount(track, wanted)[track] - wanted))
        free = 1 / (1 + (np.bincount(site, claim)[site] - claim))
    wanted = odds * free
    belief: Array = wanted / (1 + np.bincount(track, wanted)[track])
    return belief


def assign(track: Array, site: Array, log_odds: Array) -> Array:
    """The rows of the chosen pairings: likeliest first, and only those that beat being free."""
    rows = np.flatnonzero(log_odds > 0)
    rows = rows[np.argsort(-believe(track[rows], site[rows], SHARPNESS * log_odds[rows]), kind="stable")]
    chosen = [rows[:0]]
    while len(rows):
        best = rows[_first(track[rows]) & _first(site[rows])]
        chosen.append(best)
        rows = rows[~np.isin(track[rows], track[best], kind="table") & ~np.isin(site[rows], site[best], kind="table")]
    return np.concatenate(chosen)


def _first(keys: Array) -> Array:
    rank = np.arange(len(keys))
    first = np.full(keys.max() + 1, len(keys))
    np.minimum.at(first, keys, rank)
    leads: Array = first[keys] == rank
    return leads
