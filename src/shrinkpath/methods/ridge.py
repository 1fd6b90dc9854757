"""Ridge regression (ESL 3.4.1): one decomposition serves every penalty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from shrinkpath.design.base import Design
from shrinkpath.design.leverage import RowScores, map_row_scores
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg import systems
from shrinkpath.linalg.arrays import Matrix, Stack, Vector
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.linalg.shifted import shifted_solve
from shrinkpath.methods import row_space
from shrinkpath.methods.path import DesignPath, LeftOut, Method, penalty_grid, require_room

# The grid starts at a fit with this many df, and ends where no direction shrinks by this share.
_GRID_MARGIN = 1e-3
# Closer than this to leverage 1, a row's left-out residual would be a ratio of rounding errors.
_SMALLEST_COMPLEMENT = 1e-6
# Below this rank a decomposition is cheap, and it gives the singular values in full accuracy.
SMALLEST_FACTORED = 100
# Below this, eigenvectors cost little, and other methods can use them too.
_SMALLEST_TRIDIAGONAL = 300


@dataclass(frozen=True)
class Ridge(Method):
    per_weight: bool = False
    """Whether the penalty is set against the mean squared residual, as in the elastic net."""
    penalised = True

    def pose(self, options: DesignOptions) -> DesignOptions:
        """A column's penalty factor is the same as a longer unit for that column."""
        if not options.penalty_factors:
            return replace(options, needs="products")
        factors = np.array(options.penalty_factors)
        stretch = np.sqrt(np.where(np.isfinite(factors) & (factors > 0), factors, 1.0))
        return replace(super().pose(options), needs="products", stretch=tuple(stretch.tolist()))

    def grid(self, design: Design) -> Vector:
        squares = design.spectrum.singular**2 * self._unit(design)
        if not len(squares):
            return np.zeros(1)
        largest = squares.sum() / _GRID_MARGIN
        return penalty_grid(largest, math.log10(largest / (squares[-1] * _GRID_MARGIN)))

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        values = self.grid(design) if values is None else values
        require_room(values, design.p * len(design.Y))
        coef, error, df = self._by_cholesky(design, values) or self._by_spectrum(design, values)
        settings = {"l1_ratio": 0.0} if self.per_weight else {}
        return DesignPath(values, np.arange(design.p), coef, error, df, {}, settings)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        """Tall data needs no eigenvectors, and wide data no coefficients."""
        large = design.well_conditioned and design.rank_bound == design.p >= _SMALLEST_TRIDIAGONAL
        # A factor's dependent levels, or columns in mixed units, make the Gram matrix singular.
        safe = design.options.standardize and not (design.options.stretch or design.has_spectrum)
        if large and safe and len(values) > 1 and not len(design.standardizer.references):
            require_room(values, design.p * len(design.Y))
            coef = shifted_solve(design.gram, design.correlation, values / self._unit(design))
            unknown = np.full(len(values), np.nan)
            return [DesignPath(values, np.arange(design.p), coef, unknown, unknown)]
        if len(values) == 1 or not row_space.applies(design):
            return self.paths(design, values)
        spectrum, retained = design.spectrum, self._shrinkage(design, values)[0]
        coordinates = retained[:, None] * (spectrum.projection / spectrum.singular)
        return [row_space.path_of(design, values, coordinates)]

    def _by_cholesky(self, design: Design, values: Vector) -> tuple[Stack, Vector, Vector] | None:
        """One penalty needs no decomposition, which costs five to ten times as much."""
        wide = design.rank_bound < design.p
        if len(values) > 1 or not 0 < values[0] < math.inf or design.has_spectrum:
            return None
        if design.rank_bound < SMALLEST_FACTORED or not (wide or design.well_conditioned):
            return None
        ridge = values[0] / self._unit(design)
        root = design.short_gram.copy()
        root.flat[:: len(root) + 1] += ridge
        if systems.cholesky_factor(root, ridge) > LARGEST_SAFE_CONDITION:
            return None
        solution = systems.solve(root, design.Y if wide else design.correlation)
        coef = design.correlate(solution) if wide else solution
        residuals = ridge * solution if wide else design.Y - coef @ design.Z.T
        df = max(len(root) - ridge * systems.trace_of_inverse(root), 0.0)
        return coef[None], np.array([np.vdot(residuals, residuals)]), np.array([df])

    def _by_spectrum(self, design: Design, values: Vector) -> tuple[Stack, Vector, Vector]:
        spectrum = design.spectrum
        retained, removed = self._shrinkage(design, values)
        coordinates = retained[:, None] * (spectrum.projection / spectrum.singular)
        m, responses, rank = coordinates.shape
        coef = spectrum.expand(design, coordinates.reshape(m * responses, rank))
        error = spectrum.leftover.sum() + removed**2 @ (spectrum.projection**2).sum(axis=0)
        return coef.reshape(m, responses, design.p), error, retained.sum(axis=1)

    def leave_one_out(self, design: Design, values: Vector) -> LeftOut:
        spectrum = design.spectrum
        removed = self._shrinkage(design, values)[1]
        saturated = len(spectrum.singular) == design.n - design.n_fixed

        def block(rows: RowScores) -> LeftOut:
            # Residual and 1 - leverage, each as least squares has it plus what ridge gives back.
            squares = rows.scores**2
            complement = removed @ squares.T
            if saturated:
                unsure = ~complement.all(axis=0) | (rows.fixed_leverage > 1 - _SMALLEST_COMPLEMENT)
            else:
                complement += 1 - rows.fixed_leverage - squares.sum(axis=1)
                unsure = complement.min(axis=0) < _SMALLEST_COMPLEMENT
            complement[:, unsure] = np.inf
            errors = np.zeros_like(complement)
            for response, projection in zip(rows.responses.T, spectrum.projection, strict=True):
                residuals = (removed * projection) @ rows.scores.T
                if not saturated:
                    residuals += response - rows.scores @ projection
                residuals /= complement
                residuals *= residuals
                errors += residuals
            return LeftOut(errors.sum(axis=1), errors**2 @ (1 / rows.shares), unsure)

        errors, squares, unsure = zip(*map_row_scores(design, block), strict=True)
        return LeftOut(np.sum(errors, axis=0), np.sum(squares, axis=0), np.concatenate(unsure))

    def alpha_for_df(self, design: Design, df: float) -> float:
        rank = len(design.spectrum.singular)
        kept = len(design.standardizer.kept)
        if not kept <= df <= rank + kept:
            raise ValueError(f"df must be from {kept} to {rank + kept} on this data, not {df:g}")
        return self._solve(design, lambda retained: retained.sum(), df - kept)

    def alpha_for_bound(self, design: Design, bound: float) -> float:
        """The penalty at which the squared coefficients sum to `bound`."""
        spectrum = design.spectrum
        squares = ((spectrum.projection / spectrum.singular) ** 2).sum(axis=0)
        return self._solve(design, lambda retained: retained**2 @ squares, bound)

    def _solve(self, design: Design, measure: Callable[[Vector], float], target: float) -> float:
        """The penalty at which `measure` of the shrinkage factors falls to `target`."""

        def excess(logarithm: float) -> float:
            return measure(self._shrinkage(design, np.exp([logarithm]))[0][0]) - target

        if excess(-np.inf) <= 0:
            return 0.0
        if excess(600.0) >= 0:
            return math.inf
        return math.exp(brentq(excess, -700.0, 600.0, xtol=1e-14, maxiter=500))

    def _unit(self, design: Design) -> float:
        return 1.0 if self.per_weight else design.weight

    def _shrinkage(self, design: Design, alphas: Vector) -> tuple[Matrix, Matrix]:
        """d^2 / (d^2 + alpha) for each penalty and direction, and one minus that."""
        squares = design.spectrum.singular**2 * self._unit(design)
        retained = squares / (squares + alphas[:, None])
        with np.errstate(divide="ignore", over="ignore"):
            return retained, 1 / (1 + squares / alphas[:, None])
