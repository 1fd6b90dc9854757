"""Ridge regression and least squares within bounds, a response at a time."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.elastic_net import ElasticNet
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.methods.regression import Regression
from shrinkpath.methods.ridge import Ridge


@dataclass(frozen=True)
class BoundedRidge(Method):
    """At alpha 0 it is least squares. The df are the mean of the responses'."""

    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        values = Ridge().grid(design) if values is None else values
        net, alphas = ElasticNet(l1_ratio=0.0), values / design.weight
        return _joined(design, values, [net.path(one, alphas) for one in _by_response(design)])

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        net, alphas = ElasticNet(l1_ratio=0.0), values / design.weight
        paths = [net.fold_paths(one, alphas)[0] for one in _by_response(design)]
        return [_joined(design, values, paths)]


def bounded_regression(design: Design, fit: DesignPath, estimates: Matrix) -> Regression:
    """The figures of a bounded fit of all the design's columns. It has no covariance."""
    residuals, standardizer = design.Y - design.combine(fit.coef[0]), design.standardizer
    rss, total, rounding = design.weight * np.array(
        (
            np.vecdot(residuals, residuals),
            standardizer.response_norms**2,
            standardizer.response_tol**2,
        )
    )
    free = round(fit.df[0])
    rank, df_resid = free + len(standardizer.kept), max(design.n - design.n_fixed - free, 0)
    return Regression(estimates, design.n, rank, df_resid, rss, total, None, rounding)


def _by_response(design: Design) -> list[Design]:
    if len(design.Y) == 1:
        return [design]
    designs, whole = [copy.copy(design) for _ in design.Y], design.standardizer
    for k, one in enumerate(designs):
        for of_all_responses in ("spectrum", "ordered_factor", "interpolates"):
            vars(one).pop(of_all_responses, None)
        at = slice(k, k + 1)
        one.Y, one.correlation = design.Y[at], design.correlation[at]
        one.variance, one.most_held = design.variance[at], np.inf
        one.standardizer = replace(whole, response_tol=whole.response_tol[at])
    return designs


def _joined(design: Design, values: Vector, paths: list[DesignPath]) -> DesignPath:
    coef = np.zeros((len(values), len(paths), design.p))
    for k, path in enumerate(paths):
        coef[:, k, path.columns] = path.coef[:, 0]
    error, df = np.sum([(path.error, path.df / len(paths)) for path in paths], axis=0)
    return DesignPath(values, np.arange(design.p), coef, error, df, solvers=paths[0].solvers)
