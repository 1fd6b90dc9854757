"""Any smooth loss plus any penalty, by a sequence of penalised least-squares problems.

`newton_batch` has the loop. With many columns it runs on a working set, and the other columns are
checked for many fits at once.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.penalties.base import Penalty
from shrinkpath.solvers.kkt_check import Screen, TiledScreen
from shrinkpath.solvers.loss import Loss
from shrinkpath.solvers.subproblem import Problem, Subproblem
from shrinkpath.solvers.wide_loss import WideLoss
from shrinkpath.solvers.working_set import with_stepping_stones

# The violation of optimality that is allowed, as a share of the penalty.
_ON_A_PATH, _ALONE, _ON_THE_WAY = 2e-7, 1e-11, 1e-3
_MOST_UNSCREENED, _FEWEST_CANDIDATES = 200, 64
_FEWEST_FITS_PER_CHECK, _MOST_FITS_PER_CHECK = 6, 36
# A working set is given up once this share of its candidates has entered.
_SHARE_THAT_ENTERS = 0.4
# A new working set extrapolates from this many solutions of the last.
_CARRIED_OVER = 3
_EMPTYING_ALPHA = 1e100


class Solutions(NamedTuple):
    positions: Indices
    """Among the loss's entries, those that are fixed or that any fit uses."""
    coef: Matrix
    deviance: Vector
    """The weighted mean."""
    df: Vector

    @classmethod
    def joined(cls, parts: list["Solutions"], n_fixed: int) -> "Solutions":
        used = [part.coef.any(axis=0) | (part.positions < n_fixed) for part in parts]
        every = np.unique(np.hstack([p.positions[u] for p, u in zip(parts, used, strict=True)]))
        deviance, df = np.hstack([part[2:] for part in parts])
        coef, row = np.zeros((len(df), len(every))), 0
        for part, some in zip(parts, used, strict=True):
            places = every.searchsorted(part.positions[some])
            coef[row : (row := row + len(part.df)), places] = part.coef[:, some]
        return cls(every, coef, deviance, df)


class ProximalNewton:
    """The penalty applies to the last entries of the loss. The first ones are *fixed*: free of it.

    `start` is any point of finite loss, and `norms` has the size of each entry's column.
    """

    def __init__(
        self, design: Design, loss: Loss, penalty: Penalty, norms: Vector, start: Vector
    ) -> None:
        self.design, self.loss, self.penalty, self.norms = design, loss, penalty, norms
        self.n_fixed = f = len(norms) - len(penalty.factors)
        self.start, self.may_be_sparse = start.copy(), True
        if penalty.bounds is not None:
            self.start[f:] = np.clip(start[f:], *penalty.bounds)
        self.free = np.flatnonzero(penalty.factors == 0)
        self.is_unbounded = penalty.bounds is None and not penalty.positive
        self.largest_norm = norms[f:].max(initial=0.0) or 1.0
        if not design.options.fit_intercept and len(kept := design.standardizer.kept):
            means, spreads = design.standardizer.frequencies, design.standardizer.deviations
            ratios = means[kept] / np.where(spreads[kept], spreads[kept], np.inf)
            self.largest_norm = max(self.largest_norm, np.hypot(ratios, 1).max())

        # These set the rounding that is allowed. Under a link a start can be wild, so they are
        # taken at the mean, and the inverse link's own rounding counts as an offset.
        shares, family, has_link = loss.shares, loss.family, loss.family.link_name != "identity"
        eta = (
            family.start(loss.Y, shares, 0.0)[:, None] if has_link else self._predict(self.start)[0]
        )
        self.residual_size = math.sqrt((family.residual(loss.Y, eta) ** 2 @ shares).max())
        self.curvature = float((family.curvature(loss.Y, eta) @ shares).max())
        self.offset_size = has_link + (
            0.0 if loss.offset is None else math.sqrt(loss.offset**2 @ shares)
        )

    def null_fit(self) -> tuple[float, Vector]:
        """The largest useful alpha and the gradient there. Paths then start from that fit."""
        chosen = self._on(self._needed(np.flatnonzero(self.start)))
        first = chosen.evaluate(self.start[None, chosen.positions])
        points = chosen.solve(first, np.array([np.nan, _EMPTYING_ALPHA]), np.zeros(1))
        self.start[chosen.positions] = points[0, : len(chosen.positions)]
        gradient, norms = self._gradients(chosen, points)[0], self.norms[self.n_fixed :]
        real = np.abs(gradient) > 10 * chosen.noise(points[0]) * norms
        real[self.free] = False
        scores = self.penalty.screening_score(gradient, norms)
        return float(scores.max(where=real, initial=0.0)), gradient

    def path(self, wanted: Vector, top: float, gradient: Vector, count_df: bool) -> Solutions:
        """The solutions at these falling alphas, given what `null_fit` returns."""
        penalty, f, p = self.penalty, self.n_fixed, len(self.penalty.factors)
        thresholds = penalty.thresholds if p > _MOST_UNSCREENED else None
        alphas = with_stepping_stones(top, wanted, 0.7 * (thresholds is not None and top > 0))
        is_wanted = np.isin(alphas, wanted) if len(alphas) > len(wanted) else alphas >= 0
        tolerances = np.where(is_wanted, _ON_A_PATH if len(wanted) > 1 else _ALONE, _ON_THE_WAY)
        # A fit may break the conditions as much outside the working set as inside.
        limits, screen = alphas * (1 + tolerances), None
        if thresholds is not None and isinstance(self.loss, WideLoss):
            screen = (TiledScreen if self.design.copyable else Screen)(
                self.design, penalty, thresholds
            )
        positions = np.flatnonzero(self.start)
        known, known_alphas = self.start[None, positions], np.array([np.nan])
        needed, scores = self._needed(positions), penalty.screening_score(gradient, self.norms[f:])
        done, stride, found = 0, _MOST_FITS_PER_CHECK, list[Solutions]()
        while done < len(alphas):
            columns, at, entries = np.arange(p), slice(done, len(alphas)), p
            candidates = max(_FEWEST_CANDIDATES, len(needed) // 2)
            if thresholds is not None and self._is_worth_screening(len(needed) + candidates):
                scores[needed], size = np.inf, len(needed) + candidates
                columns = penalty.whole_blocks(np.sort(np.argpartition(scores, -size)[-size:]))
                at, entries = slice(done, done + stride), int(_SHARE_THAT_ENTERS * candidates)
            chosen = self._on(columns)
            k, both = len(chosen.positions), np.concatenate((known_alphas, alphas[at]))
            first = chosen.evaluate(_placed(known, positions, chosen.positions))
            try:
                points = chosen.solve(first, both, tolerances[at], entries)
            except FloatingPointError:
                if not chosen.is_sparse:
                    raise
                self.may_be_sparse = False  # too close to dependent for conjugate gradients
                continue
            good, outsiders = len(points), columns[:0]
            if len(columns) < p:
                good, outsiders, scores = self._check(chosen, points, limits[at][:good], screen)
            aim = good + good // 4 + 1 if good < len(points) else 2 * good
            stride = min(max(aim, _FEWEST_FITS_PER_CHECK), _MOST_FITS_PER_CHECK)
            if good:
                # What is carried over does not depend on `count_df`, which may move the points.
                positions, end = chosen.positions, len(first) + good
                known = np.vstack((first[:, :k], points[:good, :k]))[-_CARRIED_OVER:]
                known_alphas = both[:end][-_CARRIED_OVER:]
            rows = np.flatnonzero(is_wanted[done : done + good])
            kept, df = points[rows], np.zeros(len(rows))
            if count_df:
                df = chosen.count_df(kept, alphas[done + rows], _ON_A_PATH)
            found.append(Solutions(chosen.positions, kept[:, :k], 2 * kept[:, -1].clip(0), df))
            active = self._needed(positions[known[-1] != 0]) if good else columns
            done, needed = done + good, np.union1d(active, outsiders)
        return Solutions.joined(found, f)

    def ridge_fits(self, alpha: float, factors: Matrix, is_rough: bool = False) -> Solutions:
        """For a ridge penalty: the solution with each row of `factors` in place of its own.

        An infinite factor leaves its column out.
        """
        coef, deviance = np.zeros((len(factors), len(self.start))), np.empty(len(factors))
        chosen, last = None, self.start
        for i, row in enumerate(factors):
            columns = np.flatnonzero(np.isfinite(row))
            if chosen is None or not np.array_equal(columns, chosen.columns):
                chosen = self._on(columns)
                point = chosen.evaluate(last[None, chosen.positions])
            chosen.parameters = chosen.parameters._replace(factors=row[columns])
            tolerance = (_ON_THE_WAY if is_rough else _ON_A_PATH) * row.min(initial=1.0)
            point = chosen.solve(point, np.array([np.nan, alpha]), np.array([tolerance]))
            last, deviance[i] = coef[i], 2 * point[0, -1]
            last[chosen.positions] = point[0, : len(chosen.positions)]
        return Solutions(np.arange(len(last)), coef, deviance, np.zeros(len(coef)))

    def _is_worth_screening(self, size: int) -> bool:
        """Tall data pays for a copy of its rows with each working set."""
        p = len(self.penalty.factors)
        return size < (p / 2 if len(self.loss.shares) > 2 * p else p)

    def _on(self, columns: Indices) -> Subproblem:
        sizes = self.largest_norm, self.residual_size, self.offset_size, self.curvature
        whole = Problem(self.design, self.loss, self.penalty, self.norms, *sizes)
        return Subproblem(whole, columns, self.may_be_sparse)

    def _check(
        self, chosen: Subproblem, points: Matrix, alphas: Vector, screen: Screen | None
    ) -> tuple[int, Indices, Vector]:
        """How many fits hold for all columns, and which columns enter the next, by what scores."""
        loss, norms, good = chosen.loss, self.norms[self.n_fixed :], 0
        if screen:
            residuals = loss.family.residual(loss.Y, loss.predict(points[:, : len(chosen.norms)]))
            weighted = (residuals * np.sqrt(loss.shares)).reshape(-1, len(loss.shares))
            size = self.residual_size or 1.0
            good, scores = screen.check_residuals(chosen.columns, weighted, alphas, size)
        # No screen can rule out copies of an active column.
        suspects = (scores > alphas[good]).sum() if screen and good < len(points) else 0
        if not screen or suspects > 2 * len(chosen.columns):
            rest = points[good:]
            for point, gradient in zip(rest, self._gradients(chosen, rest), strict=True):
                scores = self.penalty.screening_score(gradient, norms, -chosen.noise(point))
                scores[chosen.columns] = np.minimum(scores[chosen.columns], alphas[good])
                if scores.max() > alphas[good]:
                    break
                good += 1
        if good == len(points):
            return good, chosen.columns[:0], scores
        broken = scores > alphas[good]
        broken[chosen.columns] = False
        entering = np.flatnonzero(broken)
        return good, entering[np.argsort(-scores[entering])[: len(chosen.columns)]], scores

    def _gradients(self, chosen: Subproblem, points: Matrix) -> Matrix:
        coef = points[:, : len(chosen.positions)]
        return self.loss.gradients(chosen.loss, chosen.positions, coef)[:, self.n_fixed :]

    def _needed(self, positions: Indices) -> Indices:
        """The columns of a working set that holds these entries."""
        active = positions[positions >= self.n_fixed] - self.n_fixed
        return self.penalty.whole_blocks(
            np.union1d(active, self.free) if len(self.free) else active
        )

    def _predict(self, coef: Vector) -> Matrix:
        used = np.flatnonzero(coef)
        return self.loss.on(used).predict(coef[None, used])


def _placed(coef: Matrix, old: Indices, new: Indices) -> Matrix:
    """Coefficients of the `old` positions, as those of the `new`. Both ascend."""
    placed, places = np.zeros((len(coef), len(new))), new.searchsorted(old)
    shared = np.append(new, -1)[places] == old
    placed[:, places[shared]] = coef[:, shared]
    return placed
