"""Each penalty's operations against its formula. A new penalty adds a row to `PENALTIES`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkpath.penalties import separable
from shrinkpath.penalties.base import Expansion
from shrinkpath.penalties.bridge import BridgePenalty
from shrinkpath.penalties.concave import MCPPenalty, SCADPenalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty

FACTORS, ALPHA, SQUARE = np.linspace(0.5, 2, 9), 0.6, 1.7
COLUMNS, TARGETS = np.arange(9), np.linspace(-3, 3.4, 9)


def net(ratio, positive=False):
    def value(b):
        size = ratio * np.abs(b) + (1 - ratio) * b**2 / 2
        return ALPHA * FACTORS * np.where(positive & (b < 0), np.inf, size)

    return ElasticNetPenalty(FACTORS, ratio, positive), value


def bridge(q):
    return BridgePenalty(FACTORS, q), lambda b: ALPHA * FACTORS * np.abs(b) ** q


def mcp(gamma):
    level = ALPHA * FACTORS

    def value(b):
        size = np.minimum(np.abs(b), gamma * level)
        return level * size - size**2 / (2 * gamma)

    return MCPPenalty(FACTORS, gamma), value


def scad(gamma):
    level = ALPHA * FACTORS

    def value(b):
        size = np.minimum(np.abs(b), gamma * level)
        return level * size - np.maximum(size - level, 0) ** 2 / (2 * (gamma - 1))

    return SCADPenalty(FACTORS, gamma), value


PENALTIES = [net(1), net(0.3), net(0.3, True), bridge(0.5), bridge(1.2), bridge(1.5), bridge(3)]
PENALTIES += [mcp(3.1), scad(3.7)]
pytestmark = pytest.mark.parametrize(("penalty", "value"), PENALTIES)


def proximal_point(penalty):
    z = TARGETS.copy()
    for block in COLUMNS:
        separable.prox.py_func(penalty.on(COLUMNS), ALPHA, block, SQUARE, np.zeros(9), z)
    return z


def test_the_proximal_step_beats_brute_force(penalty, value):
    b, tries = proximal_point(penalty), np.linspace(-4, 4, 8001)[:, None]
    lowest = (SQUARE * (tries - TARGETS) ** 2 / 2 + value(tries)).min(axis=0)
    assert (SQUARE * (b - TARGETS) ** 2 / 2 + value(b) <= lowest + 1e-14).all()


def test_only_the_optimum_meets_the_conditions(penalty, value):
    def violation(b):
        out, gradient = np.empty(9), SQUARE * (TARGETS - b)
        squares = np.full(9, SQUARE)
        separable.kkt_violation.py_func(penalty.on(COLUMNS), ALPHA, b, gradient, squares, out)
        return out

    b = proximal_point(penalty)
    assert (violation(b) < 1e-13).all()
    assert (violation(b + 0.01) > 1e-3).all()
    if penalty.shape <= 1:
        scores = penalty.screening_score(SQUARE * TARGETS, np.full(9, np.sqrt(SQUARE)))
        assert ((scores > ALPHA) == (b != 0)).all()


def test_the_expansion_and_the_change_follow_the_formula(penalty, value):
    b, h = np.abs(TARGETS) if penalty.positive else TARGETS, 1e-4
    expansion, parameters = Expansion(*np.empty((4, 9))), penalty.on(COLUMNS)
    separable.expand.py_func(parameters, ALPHA, b, expansion)
    assert_allclose(expansion.slope, (value(b + h) - value(b - h)) / (2 * h), rtol=1e-6)
    bend = (value(b + h) - 2 * value(b) + value(b - h)) / h**2
    assert_allclose(expansion.curvature, bend, atol=1e-5)
    assert ((expansion.low < b) & (b < expansion.high)).all()
    change = separable.change.py_func
    assert change(parameters, ALPHA, b, 3 * b) == pytest.approx((value(3 * b) - value(b)).sum())
    near = b * (1 + 1e-14)
    expected = expansion.slope @ (near - b)
    assert change(parameters, ALPHA, b, near) == pytest.approx(expected, rel=1e-9, abs=0)
