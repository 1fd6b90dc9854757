"""Folds that do not depend on how the rows arrive."""

import numpy as np

from shrinkpath.tuning.fold_assignment import RUN, by_position


def test_a_row_has_its_fold_whatever_other_rows_there_are():
    positions = np.arange(3 * RUN + 11)
    folds = by_position(positions, 7, entropy=5)
    for some in positions[RUN - 2 : RUN + 2], positions[5::1000], positions[-1:]:
        assert (by_position(some, 7, entropy=5) == folds[some]).all()


def test_folds_are_balanced_and_follow_no_pattern():
    positions = np.arange(4 * RUN)
    folds = by_position(positions, 10, entropy=5)
    assert np.ptp(np.bincount(folds)) <= 1
    others = [by_position(positions, 10, entropy=6), *(np.roll(folds, k) for k in (1, 10, RUN))]
    assert all(abs((folds == other).mean() - 0.1) < 0.01 for other in others)
