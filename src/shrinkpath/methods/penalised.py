"""The path of any `Penalty`."""

import logging
from abc import abstractmethod
from typing import Any

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import DesignPath, Method, grid_decades, penalty_grid, require_room
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.newton import newton_path
from shrinkpath.solvers.problem import Fit, Fits, Solution

_log = logging.getLogger("shrinkpath.solver")


class PenalisedMethod(Method):
    """Minimises half the mean squared residual plus `penalty`, at each of a grid of alphas."""

    penalised = True

    @abstractmethod
    def penalty(self, design: Design) -> Penalty: ...

    def grid(self, design: Design, top: float) -> Vector:
        """The default alphas, given the largest useful one."""
        return penalty_grid(top, grid_decades(design))

    def solve(
        self, design: Design, penalty: Penalty, start: Fit, alphas: Vector, count_df: bool
    ) -> Solution:
        return newton_path(design, penalty, alphas, start, count_df)

    @property
    def settings(self) -> dict[str, float]:
        return {}

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        return self._path(design, values, count_df=True)

    def first_values(self, design: Design, count: int) -> Vector:
        return self.grid(design, self.penalty(design).null_fit(design)[0])[:count]

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [self._path(design, values, count_df=False)]

    def _per_fit(self, fits: Fits) -> dict[str, Any]:
        """What a subclass needs to know of the solutions."""
        return {}

    def _most_active(self, design: Design) -> int:
        return design.p

    def _path(self, design: Design, values: Vector | None, count_df: bool) -> DesignPath:
        penalty = self.penalty(design)
        start = Fit.of(*penalty.null_fit(design))
        values = self.grid(design, start.alpha) if values is None else values
        require_room(values, self._most_active(design))
        columns, fits, error, df, solvers = self.solve(design, penalty, start, values, count_df)
        _log.debug("%d fits of %d columns by %s", len(values), design.p, solvers)
        details = self._per_fit(fits), self.settings
        return DesignPath(values, columns, fits.coef[:, None], error, df, *details, solvers=solvers)
