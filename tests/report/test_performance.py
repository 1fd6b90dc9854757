"""Calibration and confusion, against counting by hand."""

import numpy as np
from sklearn.metrics import confusion_matrix

from shrinkpath.report.performance import Bands, confusion


def test_bands_are_tenths_by_prediction():
    rng = np.random.default_rng(0)
    predicted, observed = rng.random((2, 1000))
    bands, order = Bands.of(observed, predicted, np.ones(1000)), predicted.argsort()
    tenths = observed[order].reshape(10, 100)
    np.testing.assert_allclose(bands.observed, tenths.mean(axis=1))
    np.testing.assert_allclose(bands.se, tenths.std(axis=1) / 10)


def test_equal_predictions_share_a_band_and_weights_count():
    bands = Bands.of(np.array([0.0, 1, 1, 0]), np.array([0.2, 0.2, 0.7, 0.7]), np.r_[3.0, 1, 1, 1])
    np.testing.assert_allclose([bands.predicted, bands.observed], [[0.2, 0.7], [0.25, 0.5]])


def test_confusion_weighs_its_rows():
    rng = np.random.default_rng(0)
    actual, chances, weights = rng.integers(3, size=50), rng.random((50, 3)), rng.random(50)
    expected = confusion_matrix(actual, chances.argmax(axis=1), sample_weight=weights)
    np.testing.assert_allclose(confusion(np.eye(3)[actual], chances, weights), expected)
