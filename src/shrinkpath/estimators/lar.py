"""Least angle regression."""

from dataclasses import KW_ONLY, dataclass

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.lar import LeastAngle


@dataclass(eq=False, repr=False)
class LAR(TunedEstimator):
    """Least angle regression (ESL Algorithm 3.2).

    Each step moves the active coefficients toward their least-squares fit until another column is
    as correlated with the residual as they are. Tied columns enter by steps of length zero, the
    lowest position first.

    Parameters
    ----------
    n_steps : int, optional
        Tuned if not given. More steps than the path has give its end.
    lasso : bool, default False
        Drop a column when its coefficient reaches zero, so that the steps end at the knots of the
        lasso path (ESL Algorithm 3.2a).

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    n_steps_ : int
    alpha_ : float
        The largest |x_j' residual| / n at the fit, which is the lasso's penalty. A path has it for
        every step in `details["alpha"]`, and the columns that entered and left in `moves`.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> sp.LAR(lasso=True).path(frame, "target").moves[-3:]
    ['+age', '-s3', '+s3']
    """

    n_steps: int | None = None
    _: KW_ONLY
    lasso: bool = False

    title = "Least angle regression"
    saved_attributes = ("n_steps_",)
    _needs = "columns"
    parameter = "n_steps"

    def spec(self) -> FitSpec:
        steps = None if self.n_steps is None else parameters.count("n_steps", self.n_steps)
        method = LeastAngle(parameters.flag("lasso", self.lasso))
        return self._tuned_spec([method], steps)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        choice = result.choice
        self.alpha_ = float(choice.path.per_fit["alpha"][choice.row])
