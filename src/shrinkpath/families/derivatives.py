"""Each smooth family's deviance and its two derivatives in eta, for kernels.

They work on a *block* of rows: an array of shape (PARTS, responses, rows) for y, the deviance,
the residual, the curvature, and a spare. That can keep the part of the deviance that y alone gives.
"""

from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Matrix, Stack
from shrinkpath.linalg.simd.elementary import exp, log, log1p
from shrinkpath.linalg.vectors import copy, fill
from shrinkpath.runtime.kernel import formula, kernel, subroutine

RESPONSE, DEVIANCE, RESIDUAL, CURVATURE, _SPARE, PARTS = range(6)
_BLOCK_ROWS = 256
BINOMIAL, POISSON, GAMMA, TWEEDIE, HUBER, MULTINOMIAL = range(6)
# The exponential of this can still be squared and summed.
LARGEST_EXPONENT = 340.0
# Huber's far rows have no curvature. This share of their reweighting keeps a Newton step finite.
_FAR_CURVATURE = 1e-4


class Form(NamedTuple):
    """A `Family` as kernels take it."""

    kind: int
    shape: float = 0.0
    """Tweedie's power, or Huber's delta."""


@subroutine
def differentiate(form: Form, eta: Matrix, block: Stack, is_new: bool) -> None:
    """Fill the block from eta and from its y, which is either new or that of the last call."""
    if form.kind == MULTINOMIAL:
        _multinomial(eta, block)
        return
    y, at, shape = block[RESPONSE, 0], eta[0], form.shape
    deviance, residual, curvature = block[DEVIANCE, 0], block[RESIDUAL, 0], block[CURVATURE, 0]
    spare = block[_SPARE, 0]
    for i in range(len(y) if is_new and form.kind in (POISSON, GAMMA, TWEEDIE) else 0):
        spare[i] = log(y[i] if y[i] > 0 else 1.0)
    for i in range(len(y) if is_new and form.kind == TWEEDIE else 0):
        spare[i] = exp((2 - shape) * spare[i]) if y[i] > 0 else 0.0
    # A loop for each, since only a loop without branches is vectorised.
    if form.kind == BINOMIAL:
        for i in range(len(y)):  # apart, so that the processor can overlap more rows
            spare[i] = exp(-abs(at[i]))
        for i in range(len(y)):
            deviance[i], residual[i], curvature[i] = _binomial(y[i], at[i], spare[i])
    elif form.kind == POISSON:
        for i in range(len(y)):
            deviance[i], residual[i], curvature[i] = _poisson(y[i], spare[i], at[i])
    elif form.kind == GAMMA:
        for i in range(len(y)):
            deviance[i], residual[i], curvature[i] = _gamma(spare[i] - at[i])
    elif form.kind == TWEEDIE:
        for i in range(len(y)):
            deviance[i], residual[i], curvature[i] = _tweedie(y[i], spare[i], at[i], shape)
    elif form.kind == HUBER:
        for i in range(len(y)):
            deviance[i], residual[i], curvature[i] = _huber(y[i] - at[i], shape)
    else:
        fill(block.reshape(-1), np.nan)


@formula
def _capped_exp(x: float) -> float:
    return exp(LARGEST_EXPONENT if x > LARGEST_EXPONENT else x)


@formula
def _binomial(y: float, eta: float, odds: float) -> tuple[float, float, float]:
    """In terms of the `odds` of the less likely class, nothing cancels or overflows."""
    sign = 2 * y - 1
    against = -sign * eta
    likelier = 1 / (1 + odds)
    deviance = 2 * (log1p(odds) + (against if against > 0 else 0.0))
    return deviance, sign * likelier * (1.0 if against > 0 else odds), odds * likelier * likelier


@formula
def _poisson(y: float, log_y: float, eta: float) -> tuple[float, float, float]:
    mean = _capped_exp(eta)
    return 2 * (y * (log_y - eta) - (y - mean)), y - mean, mean


@formula
def _gamma(excess: float) -> tuple[float, float, float]:
    ratio = _capped_exp(excess)
    return 2 * abs(ratio - 1 - excess), ratio - 1, ratio


@formula
def _tweedie(y: float, saturated: float, eta: float, power: float) -> tuple[float, float, float]:
    low, high = power - 1, 2 - power
    falling, rising = y * _capped_exp(-low * eta), _capped_exp(high * eta)
    deviance = (high * falling + low * rising - saturated) * (2 / (low * high))
    return deviance, falling - rising, low * falling + high * rising


@formula
def _huber(error: float, delta: float) -> tuple[float, float, float]:
    clipped = delta if error > delta else -delta if error < -delta else error
    curvature = _FAR_CURVATURE * delta / abs(error) if abs(error) > delta else 1.0
    return clipped * (2 * error - clipped), clipped, curvature


@subroutine
def _multinomial(eta: Matrix, block: Stack) -> None:
    """Its curvature is the diagonal. Between classes it is minus their probabilities' product."""
    y, deviance = block[RESPONSE], block[DEVIANCE]
    residual, curvature = block[RESIDUAL], block[CURVATURE]
    # The first class is finished last, so until then its rows can hold these.
    largest = total = curvature[0]
    for c in range(len(y)):
        for i in range(len(largest)):
            largest[i] = eta[c, i] if c == 0 or eta[c, i] > largest[i] else largest[i]
    for c in range(len(y)):
        for i in range(len(largest)):
            deviance[c, i] = eta[c, i] - largest[i]
            residual[c, i] = exp(deviance[c, i])
    for c in range(len(y)):
        for i in range(len(total)):
            total[i] = residual[c, i] + (total[i] if c else 0.0)
    for c in range(len(y) - 1, -1, -1):
        for i in range(len(total)):
            deviance[c, i] = 2 * y[c, i] * (log(total[i]) - deviance[c, i])
        for i in range(len(total)):
            residual[c, i] /= total[i]
        for i in range(len(total)):
            mean = residual[c, i]
            residual[c, i], curvature[c, i] = y[c, i] - mean, mean * (1 - mean)


def tabulate(form: Form, part: int, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """The deviance, the residual or the curvature, of arrays that broadcast."""
    shape = np.broadcast_shapes(np.shape(y), np.shape(eta))
    values = np.array(np.broadcast_to(eta, shape), np.float64, order="C")
    if values.size:
        last = shape[-2:] if form.kind == MULTINOMIAL else (1, *(shape[-1:] or [1]))
        shared = np.size(y) == last[0] * last[1] and np.shape(y)[-1:] == shape[-1:]
        ys = np.array(y if shared else np.broadcast_to(y, shape), np.float64, order="C")
        work = np.zeros((PARTS + 1, last[0], _BLOCK_ROWS))
        _overwrite(form, part, ys.reshape(-1, *last), values.reshape(-1, *last), work)
    return values


@kernel
def _overwrite(form: Form, part: int, ys: Stack, etas: Stack, work: Stack) -> None:
    for top in range(0, etas.shape[2], _BLOCK_ROWS):
        for fit in range(len(etas)):
            y, eta = ys[fit % len(ys)], etas[fit]
            for c in range(len(y)):
                ours, theirs = y[c, top:], eta[c, top : top + _BLOCK_ROWS]
                for i in range(len(theirs)):
                    work[RESPONSE, c, i], work[PARTS, c, i] = ours[i], theirs[i]
            differentiate(form, work[PARTS], work, fit < len(ys))
            for c in range(len(y)):
                copy(eta[c, top : top + _BLOCK_ROWS], work[part, c])
