import numpy as np

from overflight.following import search_sides


def test_a_few_tracks_search_as_far_as_they_may_have_gone():
    assert search_sides(np.array([2, 8, 20, 500])).tolist() == [24, 32, 64, 112]
    assert not len(search_sides(np.zeros(0)))


def test_a_long_gap_does_not_multiply_the_work_for_a_crowd():
    assert set(search_sides(np.full(10_000, 40))) == {32}


def test_a_few_lost_tracks_in_a_crowd_still_search_widely():
    assert set(search_sides(np.r_[np.full(9_900, 2), np.full(100, 40)])) == {24, 112}
