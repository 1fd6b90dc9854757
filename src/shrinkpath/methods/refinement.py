"""Iterative refinement of least squares, with residuals and gradients in twice the precision."""

import numpy as np
from scipy.linalg.lapack import dpotrs

from shrinkpath.design.sample import Sample
from shrinkpath.linalg.arrays import Indices, InputMatrix, Matrix, Vector
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.runtime.kernel import kernel, strict_subroutine

_ROUNDS = 2
# A step is about as accurate as the fit that it corrects, so one this small leaves nothing.
_SETTLED = 1e-8
_SPLITTER = 2.0**27 + 1


def refine(sample: Sample, covariance: CoefCovariance, response: int, fit: Vector) -> None:
    """Correct `fit`, the intercept and then the estimated coefficients, in place."""
    columns, centre = covariance.estimated, covariance.centre[covariance.estimated]
    triangle = covariance.rows[:, : covariance.rank]

    def gradient_of(slab: Sample) -> Matrix:
        sums, y = np.zeros((2, len(fit))), np.array(slab.Y[:, response])
        _add_gradient(slab.kernel_X, y, slab.kernel_weights, slab.rows, columns, fit, sums)
        return sums

    for _ in range(_ROUNDS):
        gradient = sample.reduce(gradient_of, _add_sums).sum(axis=0)
        step = dpotrs(triangle, gradient[1:] - centre * gradient[0])[0]
        fit[0] += covariance.intercept_variance * gradient[0] - centre @ step
        fit[1:] += step
        if (np.abs(step) <= _SETTLED * np.abs(fit[1:])).all():
            return


def _add_sums(first: Matrix, second: Matrix) -> Matrix:
    """Their rows are high and low parts. What adding the high ones loses goes to the low."""
    total = first + second
    absorbed = total[0] - first[0]
    total[1] += (first[0] - (total[0] - absorbed)) + (second[0] - absorbed)
    return total


@kernel
def _add_gradient(
    X: InputMatrix,
    y: Vector,
    weights: Vector,
    rows: Indices,
    columns: Indices,
    fit: Vector,
    sums: Matrix,
) -> None:
    """Add [1 X]' W residuals to `sums`, whose two rows are its high and low parts."""
    for row in rows:
        values = X[row]
        high, low = _add_product(y[row], 0.0, -1.0, fit[0])
        for j in range(len(columns)):
            high, low = _add_product(high, low, -values[columns[j]], fit[1 + j])
        residual = (high + low) * (weights[row] if len(weights) else 1.0)
        for j in range(len(fit)):
            value = values[columns[j - 1]] if j else 1.0
            sums[0, j], sums[1, j] = _add_product(sums[0, j], sums[1, j], value, residual)


@strict_subroutine
def _add_product(high: float, low: float, a: float, b: float) -> tuple[float, float]:
    """high + low + a * b, with the rounding errors of Dekker's product and Knuth's sum in low."""
    a_high = _SPLITTER * a - (_SPLITTER * a - a)
    b_high = _SPLITTER * b - (_SPLITTER * b - b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    lost = a_low * b_low - (((product - a_high * b_high) - a_low * b_high) - a_high * b_low)
    total = high + product
    absorbed = total - high
    return total, low + (lost + ((high - (total - absorbed)) + (product - absorbed)))
