"""The tests of a multinomial fit, in which each class is set against the first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from shrinkpath.design.sample import Sample, dense
from shrinkpath.families.multinomial import Multinomial
from shrinkpath.linalg.arrays import Indices, Matrix, Stack
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.family_regression import FamilyRegression
from shrinkpath.methods.linearised import linear_predictor
from shrinkpath.methods.wald import FTest, Wald
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory
from shrinkpath.runtime.records import record

_BLOCK_CELLS = 2**20
# Separated classes leave directions with no curvature, which bear on no other coefficient.
_LEAST_CURVATURE = 1e-14


@record("class-contrasts")
@dataclass(frozen=True, kw_only=True)
class ClassContrasts(FamilyRegression):
    """`estimates` has a row for each class, and the first is zero. `covariance` is of X alone."""

    root: Stack
    """(classes - 1, k, m): of the covariance of the estimates, in the basis of the scores."""
    n_units: int = 0
    """The number of rows or groups behind a robust covariance. 0 for the classical one."""

    @property
    def noise_df(self) -> float:
        return self.n_units - 1 if self.n_units else np.inf

    @property
    def has_deviance_tests(self) -> bool:
        return not self.n_units

    @lazy
    def wald(self) -> Wald:
        assert self.covariance is not None
        root = self.covariance.full_root @ np.concatenate((0 * self.root[:1], self.root))
        scale = np.append(np.nan, np.ones(len(self.root)))
        return Wald(self.finite_estimates, self.covariance.positions, root, scale, self.noise_df)

    def test_without(self, dropped: Indices) -> FTest:
        """One test for all classes."""
        assert self.covariance is not None
        coef, root = self.wald.coef[1:, self.wald.estimated].reshape(1, -1), self.wald.root[1:]
        root, at = root.reshape(1, coef.size, -1), np.arange(coef.size)
        contrasts = np.kron(np.eye(len(self.root)), self.covariance.contrasts(dropped))
        df = np.nan if len(contrasts) > self.noise_df else self.noise_df
        return Wald(coef, at, root, np.ones(1), df).test(contrasts.astype(np.float64))

    @property
    def overall_test(self) -> FTest:
        assert self.covariance is not None
        return self.test_without(self.covariance.columns) if self.n_units else super().overall_test

    def robust(self, kind: str, sample: Sample, groups: Indices | None) -> "ClassContrasts":
        assert self.covariance is not None
        if not self.root.size:
            return self
        rows = _Rows(self.covariance, self.estimates)
        root = self.root.reshape(-1, self.root.shape[2])
        if groups is None:
            meat = sample.reduce(lambda part: rows.leave_one_out_meat(part, self.root), add)
            n_units = self.n
        else:
            labels = np.unique(groups[sample.rows], return_inverse=True)[1]
            n_units, sums = int(labels.max()) + 1, rows.scores_by_group(sample, labels)
            meat = sums.T @ sums * (n_units / max(n_units - 1, 1))
        values, vectors = np.linalg.eigh(root.T @ meat @ root)
        robust = self.root @ (vectors * np.sqrt(np.maximum(values, 0.0)))
        return replace(self, root=robust, n_units=n_units)


def contrast_root(sample: Sample, covariance: CoefCovariance, estimates: Matrix) -> Stack:
    """`ClassContrasts.root` of the classical covariance, the inverse of the Hessian."""
    shape = len(estimates) - 1, len(covariance.positions)
    size = shape[0] * shape[1]
    require_memory(6 * size**2, f"The covariance of {size:,} coefficients")
    values, vectors = np.linalg.eigh(sample.reduce(_Rows(covariance, estimates).hessian, add))
    return (vectors / np.sqrt(np.maximum(values, _LEAST_CURVATURE))).reshape(*shape, size)


@dataclass(frozen=True)
class _Rows:
    covariance: CoefCovariance
    estimates: Matrix

    @property
    def size(self) -> int:
        return (len(self.estimates) - 1) * len(self.covariance.positions)

    def _blocks(self, sample: Sample) -> Iterator[tuple[slice, Matrix, Matrix, Matrix]]:
        """Places among `sample.rows`, and their weighted scores, probabilities and residuals."""
        shares = Multinomial().inverse_link(linear_predictor(sample, self.estimates)).T
        height = max(1, _BLOCK_CELLS // (len(self.estimates) * max(self.size, 1)))
        for start in range(0, sample.count, height):
            rows = sample.rows[at := slice(start, start + height)]
            roots = np.sqrt(sample.weights_of(rows))[:, None]
            scores = self.covariance.scores(dense(sample.block(rows))) * roots
            yield at, scores, shares[rows, 1:], (sample.Y[rows, 1:] - shares[rows, 1:]) * roots

    def hessian(self, sample: Sample) -> Matrix:
        hessian, k = np.zeros((self.size, self.size)), len(self.covariance.positions)
        for _, scores, shares, _ in self._blocks(sample):
            products = _by_class(shares, scores)
            hessian -= products.T @ products
            for first in range(0, self.size, k or 1):
                own = slice(first, first + k)
                hessian[own, own] += products[:, own].T @ scores
        return hessian

    def scores_by_group(self, sample: Sample, labels: Indices) -> Matrix:
        require_memory((labels.max() + 1) * self.size, "The clustered covariance")
        sums = np.zeros((labels.max() + 1, self.size))
        for at, scores, _, residuals in self._blocks(sample):
            np.add.at(sums, labels[at], _by_class(residuals, scores))
        return sums

    def leave_one_out_meat(self, sample: Sample, root: Stack) -> Matrix:
        """HC3: each residual as it would be if its row were left out."""
        meat, identity = np.zeros((self.size, self.size)), np.eye(len(root))
        for _, scores, shares, residuals in self._blocks(sample):
            loadings = (scores @ root).transpose(1, 0, 2)
            curvature = shares[:, :, None] * (identity - shares[:, None])
            inverse = np.linalg.pinv(identity - curvature @ loadings @ loadings.mT, rcond=1e-8)
            products = _by_class((inverse @ residuals[..., None])[..., 0], scores)
            meat += products.T @ products
        return meat


def _by_class(factors: Matrix, scores: Matrix) -> Matrix:
    return (factors[:, :, None] * scores[:, None]).reshape(len(scores), -1)
