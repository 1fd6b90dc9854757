"""Principal components regression and partial least squares."""

import copy
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.base import Design
from shrinkpath.design.routing import Designs
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.numeric import dense_blocks
from shrinkpath.estimators import component_limits as limits
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.components import ComponentMethod, total_variance
from shrinkpath.methods.coordinates import Coordinates
from shrinkpath.methods.pcr import PrincipalComponents
from shrinkpath.methods.pls import PartialLeastSquares, degrees_of_freedom
from shrinkpath.runtime.threads import cores
from shrinkpath.tuning.bands import upper_limit
from shrinkpath.tuning.folds import make_folds

Array = NDArray[np.float64]

_FOLDS_FOR_LIMITS = 10


@dataclass(eq=False, repr=False)
class ComponentEstimator(TransformerMixin, TunedEstimator):
    """Least squares on k uncorrelated combinations of the standardised columns.

    y may have several columns, which are centred but not scaled. Columns in `keep` are fitted
    first, and the components are those of what they leave.

    Parameters
    ----------
    n_components : int, optional
        Tuned if not given. If the components run out sooner, all that exist are used.
    max_components : int, optional
        The most to tune over. By default, all.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    n_components_ : int
        k, the number used.
    x_weights_ : ndarray of shape (p, k)
        Orthonormal. Each acts on what the earlier components leave of the standardised columns.
    x_loadings_, y_loadings_ : ndarray of shape (p, k) and (responses, k)
        The slopes of the standardised columns, and of the responses, on the scores.
    x_mean_, x_rotations_ : ndarray of shape (p,) and (p, k)
        `transform(X)` is `(X - x_mean_) @ x_rotations_`.
    score_variance_ : ndarray of shape (k,)
        With divisor n. For principal components this is ESL's d**2 / N.
    x_variance_ratio_, y_variance_ratio_ : ndarray of shape (k,)
        The share of the variance of the columns, and of the responses, that each explains. A path
        has the running total for the columns in `details["x_explained"]`.
    """

    n_components: int | None = None
    _: KW_ONLY
    max_components: int | None = None

    saved_attributes = (
        *("n_components_", "coordinates_", "x_mean_", "x_weights_", "x_rotations_"),
        *("x_loadings_", "y_loadings_", "score_variance_", "x_variance_ratio_"),
        *("y_variance_ratio_", "spare_rows_", "q_moments_", "q_floor_", "distances_"),
    )
    _method: ClassVar[type[ComponentMethod]]
    parameter = "n_components"
    _needs = "products"
    _several_responses = True

    def spec(self) -> FitSpec:
        fixed, most = (
            None if value is None else parameters.count(name, value, high=2**53)
            for name in ("n_components", "max_components")
            for value in [getattr(self, name)]
        )
        if fixed is not None and most is not None and fixed > most:
            raise ValueError(f"n_components is {fixed}, above max_components, which is {most}.")
        return self._tuned_spec([self._method(most)], fixed)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        design, k = result.choice.design, self.n_components_
        self._take_components(design, k)
        # Limits take a fit for each fold, so they wait until they are wanted.
        self._for_limits = limits.excerpt(design)
        if self.n_components is not None and k < self.n_components:
            asked = counted(self.n_components, "component")
            self.notes_.append(f"Used {k} of the {asked} asked for, which gives least squares.")

    def _take_components(self, design: Design, count: int) -> None:
        found = self._method().components(design, count)
        self.coordinates_ = coordinates = Coordinates.of(design)
        self.x_mean_ = coordinates.centre
        self.x_weights_ = coordinates.in_user_order(found.weights.T)
        self.x_loadings_ = coordinates.in_user_order(found.x_loadings.T)
        self.y_loadings_ = found.y_loadings.T
        used, rotations = design.standardizer.to_user(np.arange(design.p), found.rotations)
        self.x_rotations_ = np.zeros_like(self.x_weights_)
        self.x_rotations_[used] = rotations.T

        self.score_variance_ = variances = found.variances
        in_x = np.einsum("ij,ij->i", found.x_loadings, found.x_loadings)
        self.x_variance_ratio_ = variances * in_x / total_variance(design)
        in_y = (found.y_loadings**2).sum(axis=1)
        self.y_variance_ratio_ = variances * in_y / (design.variance.sum() or 1.0)

        self.spare_rows_ = design.n - design.n_fixed - len(variances)
        self.q_moments_ = found.residual_moments
        self.q_floor_ = float(design.rank_tol @ design.rank_tol) * design.n

    def transform(self, X: Any) -> Array:
        """The scores of each row: (n, k)."""
        return np.vstack([self._scores(rows) for rows in self._blocks(X)])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the scores, such as "pls1"."""
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{k + 1}" for k in range(self.n_components_)], dtype=object)

    def t_squared(self, X: Any) -> Array:
        """Hotelling's T-squared of each row: how far out it lies among the components."""
        return np.concatenate([self._t_squared(rows) for rows in self._blocks(X)])

    def t_squared_limit(self, level: float = 0.95) -> float:
        """What `t_squared` stays below for this share of new rows, as for held-out ones."""
        level, k = self._level(level), self.n_components_
        if (held_out := self._held_out_distances()) is not None:
            return float(upper_limit(held_out[0], 1 - level))
        return limits.normal_t_squared(level, k, self.n_samples_, self.spare_rows_)

    def q_residuals(self, X: Any) -> Array:
        """Each row's squared distance from the components, in the standardised columns."""
        return np.concatenate([self._q(rows) for rows in self._blocks(X)])

    def q_limit(self, level: float = 0.95) -> float:
        """What `q_residuals` stays below for this share of new rows, as for held-out ones."""
        level, sizes = self._level(level), (self.n_components_, self.n_samples_, self.spare_rows_)
        if self.spare_rows_ >= 2 and self.q_moments_[0] <= self.q_floor_:
            return self.q_floor_
        if (held_out := self._held_out_distances()) is not None:
            return float(upper_limit(held_out[1], 1 - level))
        return limits.normal_q(level, *sizes, self.q_moments_, len(self.coordinates_.columns))

    def _t_squared(self, rows: Array) -> Array:
        degrees = self.spare_rows_ + len(self.score_variance_)
        return self._scores(rows) ** 2 @ (degrees / self.n_samples_ / self.score_variance_)

    def _q(self, rows: Array) -> Array:
        columns = self.coordinates_.columns
        left = self.coordinates_.of_rows(rows)[:, : len(columns)]
        left -= self._scores(rows) @ self.x_loadings_[columns].T
        return np.einsum("ij,ij->i", left, left)

    def _held_out_distances(self) -> Array | None:
        """T-squared and Q of rows, from the components of the other folds: (2, rows), ascending."""
        if (excerpt := vars(self).get("_for_limits")) is not None:
            (sample, options), fold, found = excerpt, object.__new__(type(self)), []
            with cores(1):
                dataset, splits = make_folds(sample, _FOLDS_FOR_LIMITS, None, 0)
                designs = Designs(dataset)
                for split in splits:
                    design, rows = (
                        designs.of(split.train, options),
                        sample.X[dataset.rows(split.test)],
                    )
                    fold.n_samples_ = design.n
                    fold._take_components(
                        design, min(self.n_components_, len(design.spectrum.singular))
                    )
                    found.append([fold._t_squared(rows), fold._q(rows)])
            self.distances_ = np.sort(np.hstack(found))
        self.__dict__.pop("_for_limits", None)
        return vars(self).get("distances_")

    def __getstate__(self) -> dict[str, Any]:
        """A stored model holds no rows."""
        self._held_out_distances()
        return super().__getstate__()

    def _level(self, level: float) -> float:
        check_is_fitted(self)
        return parameters.level(level)

    def _blocks(self, X: Any) -> Iterator[Array]:
        check_is_fitted(self)
        return dense_blocks(self._encode(X))

    def _scores(self, rows: Array) -> Array:
        return (rows - self.x_mean_) @ self.x_rotations_


@dataclass(eq=False, repr=False)
class PCR(ComponentEstimator):
    """Principal components regression (ESL 3.5.1).

    Least squares on the k leading principal components of the standardised columns: each
    direction v maximises ``Var(X v)`` among unit vectors whose scores are uncorrelated with the
    earlier ones. `df_` is k. The parameters and attributes are those of `ComponentEstimator`.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.PCR(4).fit(*load_diabetes(return_X_y=True))
    >>> model.score_variance_.round(2).tolist()
    [4.02, 1.49, 1.21, 0.96]
    """

    title = "Principal components regression"
    _method = PrincipalComponents


@dataclass(eq=False, repr=False)
class PLS(ComponentEstimator):
    """Partial least squares (ESL Algorithm 3.3; NIPALS for several responses).

    Least squares on k components, of which each maximises ``Corr(y, X w)**2 * Var(X w)`` over unit
    vectors w, in what the earlier ones leave of X. The components end when the fit is least
    squares. `df_` is Stein's estimate, held between k and the rank; for several responses it is
    just k. The parameters and attributes of `ComponentEstimator` apply.

    Attributes
    ----------
    vip_ : ndarray of shape (p,)
        Variable importance in projection: each column's squared weights, averaged by the variance
        of y that the components explain, and scaled so that the mean square is 1.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> model = sp.PLS(2).fit(load_diabetes(as_frame=True).frame, "target")
    >>> model.coef_names_[model.vip_.argmax()]
    'bmi'
    """

    title = "Partial least squares"
    _method = PartialLeastSquares

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        self.__dict__.pop("_undecomposed", None)
        if np.isnan(self.df_):
            # It takes a decomposition, which costs several times the fit: wait until it is wanted.
            del self.df_
            self._undecomposed = copy.copy(result.choice.design)
            del self._undecomposed.sample

    def __getattr__(self, name: str) -> Any:
        state = self.__dict__
        if name == "df_" and (design := state.get("_undecomposed")):
            with cores(1):
                df = degrees_of_freedom(design, self.n_components_)[-1]
            self.df_ = float(df + len(design.standardizer.kept))
            state.pop("_undecomposed", None)
        return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """A stored model holds no Gram matrix, which is large and tells much about the rows."""
        getattr(self, "df_", None)
        return super().__getstate__()

    @property
    def vip_(self) -> Array:
        shares = self.y_variance_ratio_ / self.y_variance_ratio_.sum()
        return np.sqrt(len(self.coordinates_.columns) * (self.x_weights_**2 @ shares))
