"""Folds that do not depend on how the rows arrive."""

import numpy as np

from shrinkpath.tuning.fold_assignment import RUN, by_content, by_position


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


def test_folds_by_content_ignore_the_order_and_the_last_digits():
    rng = np.random.default_rng(0)
    columns, order = np.array([np.arange(RUN), rng.normal(size=RUN)]), rng.permutation(RUN)
    folds = by_content(columns, 10, entropy=5)
    assert (by_content(columns[:, order] * (1 - 2e-16), 10, entropy=5) == folds[order]).all()
    others = by_content(columns, 10, entropy=6), np.roll(folds, 1), np.zeros(RUN)
    assert all(abs((folds == other).mean() - 0.1) < 0.01 for other in others)


def test_equal_rows_are_spread_over_the_folds():
    values = np.arange(1000) % 2
    folds = by_content([values], 10, entropy=5)
    assert (np.bincount(folds[values == 1]) == 50).all()
