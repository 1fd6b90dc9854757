"""The unpenalised fit and the lasso path of a quantile, on a design's rows."""

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from shrinkpath.design.base import Design
from shrinkpath.design.model_matrix import ModelMatrix
from shrinkpath.design.sample import dense
from shrinkpath.families.quantile import Quantile
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.path import (
    DesignPath,
    NotApplicable,
    grid_decades,
    penalty_grid,
    require_room,
)
from shrinkpath.methods.quantile.programme import Programme
from shrinkpath.penalties.base import Penalty
from shrinkpath.penalties.elastic_net import ElasticNetPenalty

# Below some penalty the fit no longer changes. This share of the largest stands in for none.
_NO_PENALTY = 1e-10
# A column enters if its gradient exceeds its penalty by more than this share of its length.
_ROUNDING = 1e-12
_FEWEST_CANDIDATES = 32


def quantile_fit(
    design: Design, family: Quantile, columns: Indices | None, data: ModelMatrix | None
) -> DesignPath:
    """On these independent columns, ascending, or on as many as are independent."""
    columns = np.sort(design.ordered_factor[0]) if columns is None else columns
    problem = _Problem(design, family, data or ModelMatrix(design))
    coef = problem.fit(columns)[1]
    return problem.path(np.zeros(1), columns, coef[None], np.array([float(len(columns))]))


def quantile_lasso(
    design: Design, family: Quantile, penalty: Penalty, alphas: Vector | None
) -> DesignPath:
    """Each fit starts from the last one's vertex, on the columns that are in or near the model."""
    if (
        not isinstance(penalty, ElasticNetPenalty)
        or penalty.shape < 1
        or penalty.bounds is not None
    ):
        raise NotApplicable(
            "Quantile regression is solved as a linear programme, so its only penalty is the "
            'lasso without bounds. Use Lasso or GLM, or family="huber".'
        )
    problem = _Problem(design, family, ModelMatrix(design))
    n, f, norms = design.n, design.n_fixed, design.standardizer.norms
    columns = np.arange(0)
    programme, fixed, slopes = problem.fit(columns)

    def gradient() -> Vector:
        found = (slopes[:n] @ problem.data.matrix)[f:]
        return (found if penalty.positive else np.abs(found)) - _ROUNDING * norms

    sizes, factors = gradient(), penalty.factors
    top = float((sizes / np.where(factors > 0, factors, np.inf)).max(initial=0.0))
    top = top and top * (1 + 1e-9)
    if alphas is None:
        alphas = penalty_grid(top, grid_decades(design))
    require_room(alphas, design.p)
    fits, coef = np.zeros((len(alphas), f + design.p)), np.append(fixed, np.zeros(design.p))
    for row, alpha in zip(fits, alphas, strict=True):
        costs, is_current = max(alpha, _NO_PENALTY * top) * factors, not len(columns)
        while True:
            excess = (sizes - costs) / norms
            excess[columns] = -np.inf
            if (excess > 0).any():
                programme, columns = problem.widened(programme, columns, excess, is_current)
            elif is_current:
                break
            # The residual of a penalty's row is minus its coefficient.
            barred = 2 * penalty.positive * norms[columns]
            programme.rows.below[n + f :] = costs[columns]
            programme.rows.above[n + f :] = costs[columns] + barred
            slopes, is_current = programme.solve(), True
            sizes, coef[f:] = gradient(), 0.0
            coef[:f] = programme.coef[:f] + problem.shift
            coef[f + columns] = -programme.rows.residuals[n + f :]
        row[:] = coef
    used = np.flatnonzero(fits[:, f:].any(axis=0))
    df = np.count_nonzero(fits[:, f:], axis=1).astype(float)
    return problem.path(alphas, used, fits[:, problem.places(used)], df)


class _Problem:
    def __init__(self, design: Design, family: Quantile, data: ModelMatrix) -> None:
        self.design, self.family, self.data = design, family, data
        self.y = data.Y[0] - (0.0 if data.offset is None else data.offset)
        # A large constant in y would blur which rows are fitted exactly.
        self.shift = np.zeros(design.n_fixed)
        self.shift[: data.has_intercept] = self.y[np.abs(self.y - self.y @ data.shares).argmin()]

    def places(self, columns: Indices) -> Indices:
        return np.append(np.arange(self.design.n_fixed), self.design.n_fixed + columns)

    def _rows(self, columns: Indices) -> Matrix:
        """The fixed columns and these."""
        matrix, places, n = self.data.matrix, self.places(columns), self.design.n
        what = f"Quantile regression of {n:,} rows on {len(places):,} columns"
        self.design.budget.require(2 * (n + 3 * len(places)) * len(places), what)
        held = matrix if len(places) == matrix.shape[1] else matrix[:, places]
        return np.ascontiguousarray(held) if isinstance(held, np.ndarray) else dense(held)

    def _programme(self, A: Matrix) -> Programme:
        spare, level = np.zeros(A.shape[1]), self.family.level
        shares, y = np.append(self.data.shares, spare), np.append(self.y - self.shift.sum(), spare)
        return Programme(A, y, level * shares, (1 - level) * shares)

    def fit(self, columns: Indices) -> tuple[Programme, Vector, Vector]:
        """Without a penalty: the solved programme, its coefficients and its multipliers."""
        design, data, A = self.design, self.data, self._rows(columns)
        n, identity = design.n, np.eye(A.shape[1])
        plain = design.n_fixed == data.has_intercept and not data.shifts.any()
        if plain and design.well_conditioned:
            gram = block_diag(np.eye(design.n_fixed), design.gram[columns[:, None], columns])
            root = np.linalg.cholesky(gram).T
        else:
            root = np.asarray(np.linalg.qr(A * np.sqrt(data.shares)[:, None], mode="r"))
        metric, basis = solve_triangular(root, identity), identity
        if len(columns) and not design.well_conditioned:
            A, metric, basis = A @ metric, identity, metric
        programme = self._programme(A)
        programme.approach(metric @ (data.shares * programme.y[:n] @ A @ metric), metric)
        slopes, coef = programme.solve(), basis @ programme.coef
        coef[: design.n_fixed] += self.shift
        return programme, coef, slopes

    def widened(
        self, old: Programme, columns: Indices, excess: Vector, is_current: bool
    ) -> tuple[Programme, Indices]:
        """The same vertex, with the likeliest columns added.

        Those at zero are dropped first, but only once for each alpha, so that the search ends.
        """
        n, f = self.design.n, self.design.n_fixed
        active = np.setdiff1d(columns, columns[old.basis[old.basis >= n + f] - n - f])
        count = max(_FEWEST_CANDIDATES, len(active) // 2)
        staying = columns if is_current else active
        excess = excess.copy()
        excess[np.setdiff1d(columns, staying)] = 0.0
        count += len(columns) - len(staying) if 4 * len(excess) < n else 0
        wider = np.union1d(staying, np.argsort(-excess, kind="stable")[:count])
        new = self._programme(self._rows(wider))
        idle = n + f + np.flatnonzero(~np.isin(wider, active))
        new.basis, new.rows.sides[:n] = (
            np.append(old.basis[old.basis < n], idle),
            old.rows.sides[:n],
        )
        return new, wider

    def path(self, alphas: Vector, columns: Indices, coef: Matrix, df: Vector) -> DesignPath:
        data, places = self.data, self.places(columns)
        held = data.matrix if len(places) == data.matrix.shape[1] else data.matrix[:, places]
        error = np.array([self.family.deviance(self.y, held @ b) @ data.shares for b in coef])
        per_fit, free = {"fixed": data.split(columns, coef[:, None])}, self.design.n_fixed
        fits = alphas, columns, coef[:, None, free:], error, df, per_fit
        return DesignPath(*fits, solvers=("simplex",))
