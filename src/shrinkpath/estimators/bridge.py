"""Bridge regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods import bridge


@dataclass(eq=False, repr=False)
class Bridge(TunedEstimator):
    """Regression with an Lq penalty (ESL equation 3.53).

    Minimises ``RSS / (2 n) + alpha * sum(abs(b[j])**q)`` over the coefficients b of the
    standardised columns. q = 1 is `Lasso`, and q = 2 is `Ridge` at ``2 * n * alpha``.

    For q >= 1 the result is the optimum. For q < 1 the problem is not convex, and the result is a
    local optimum: no change to one coefficient improves it, and its objective is no higher than
    that of the empty fit, the lasso at `alpha`, or any knot of the lasso path.

    Parameters
    ----------
    alpha : float, optional
        Tuned if not given.
    q : float, default 1.5
        Above 0. Coefficients can be exactly zero only if it is 1 or less.
    alphas : list of float, optional
        The penalties to tune over, in place of a grid from the data.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    alpha_ : float
    df_ : float
        The sum of d fitted / d y. For q < 1 that leaves out the jumps of the fit.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> sp.Bridge(alpha=50, q=0.5).fit(frame, "target").selected_
    ['bmi', 's5']
    """

    alpha: float | None = None
    _: KW_ONLY
    q: float = 1.5
    alphas: Any = None

    title = "Bridge regression"

    def spec(self) -> FitSpec:
        method = bridge.Bridge(parameters.number("q", self.q, above_low=True))
        alpha, grid = parameters.alpha_or_grid(self.alpha, self.alphas)
        return self._tuned_spec([method], alpha, grid=grid)
