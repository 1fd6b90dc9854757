"""Forward stagewise regression."""

import warnings
from dataclasses import KW_ONLY, dataclass

from sklearn.exceptions import ConvergenceWarning

from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.path import Method
from shrinkpath.methods.stagewise import Stagewise
from shrinkpath.methods.stagewise_limit import StagewiseLimit

# Step counts are held as floats, which count exactly up to here.
_MOST_STEPS = 2**53


@dataclass(eq=False, repr=False)
class ForwardStagewise(TunedEstimator):
    """Repeatedly move the coefficient of the column most correlated with the residual.

    Unlike stepwise selection, a step leaves the other coefficients as they are. Ties go to the
    earliest column. A path holds each of the first 400 steps, and then steps 2% apart. Degrees of
    freedom are the number of non-zero coefficients.

    Parameters
    ----------
    n_steps : int, optional
        Tuned if not given. More steps than the path has give its end.
    step : "full" or float, default "full"
        "full" adds the residual's simple regression coefficient on the column (ESL 3.3.3). A
        positive size moves the standardised coefficient that far (ESL Algorithm 3.4), until such a
        step would no longer lower the RSS. 0 gives the exact limit of small steps (ESL Algorithm
        3.2b, R's `lars(type="forward.stagewise")`), where a step runs from one knot to the next.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    n_steps_ : int

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> sp.ForwardStagewise(n_steps=3, step=0).fit(frame, "target").selected_
    ['bmi', 'bp', 's5']
    """

    n_steps: int | None = None
    _: KW_ONLY
    step: float | str = "full"

    title = "Forward stagewise regression"
    saved_attributes = ("n_steps_",)
    parameter = "n_steps"

    def spec(self) -> FitSpec:
        steps = self.n_steps
        if steps is not None:
            steps = min(parameters.count("n_steps", steps), _MOST_STEPS)
        method: Method = Stagewise()
        if not (isinstance(self.step, str) and self.step == "full"):
            size = parameters.number('step, unless "full",', self.step)
            method = Stagewise(size) if size else StagewiseLimit()
        return self._tuned_spec([method], steps)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        choice = result.choice
        if not choice.path.cut_short:
            return
        note = f"The path was ended after {choice.path.values[-1]:,.0f} steps, short of its limit."
        if choice.scores and choice.scores.minimum() == len(choice.path.values) - 1:
            note += " The score was still falling: give a larger n_steps, or another step."
            warnings.warn(note, ConvergenceWarning, stacklevel=4)
        self.notes_.append(note)
