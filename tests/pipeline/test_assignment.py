import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from overflight.tracking.assignment import assign


def test_a_crowds_assignment_is_one_to_one_and_near_the_optimum():
    rng = np.random.default_rng(0)
    before = rng.uniform(0, 15, (600, 2))
    log_odds = 6 - cdist(before, before + rng.normal(0, 0.2, before.shape), "sqeuclidean") / 0.08
    track, site = np.nonzero(log_odds > -2)
    rows = assign(track, site, log_odds[track, site])
    assert len(set(track[rows])) == len(set(site[rows])) == len(rows)
    gains = log_odds.clip(0)
    assert log_odds[track[rows], site[rows]].sum() > 0.99 * gains[linear_sum_assignment(gains, maximize=True)].sum()


def test_a_track_gives_way_to_one_with_no_other_choice():
    assert sorted(assign(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([5.0, 4.0, 4.5]))) == [1, 2]
