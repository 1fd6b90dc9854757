"""The words and the table of tests of the unpenalised fit of any family."""

import numpy as np

from shrinkpath.encoding.messages import counted
from shrinkpath.estimators.glm import GLM
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.estimators.separation import describe_separation
from shrinkpath.methods.class_contrasts import ClassContrasts
from shrinkpath.methods.family_regression import FamilyRegression
from shrinkpath.report.summary import format_cell
from shrinkpath.report.words.fit import Wording, describe_family, of_any, wording
from shrinkpath.report.words.least_squares import (
    LIMITS,
    describe_errors,
    of_tests,
)
from shrinkpath.report.words.tests import RATIOS, describe_test

_CLASSICAL = {
    "huber": "Huber's, for independent rows with noise of equal size",
    "quantile": "from a kernel estimate of the noise's density (Powell's), for independent rows",
}


@wording.register
def _glm(model: GLM) -> Wording:
    tested, family = model.tested_, model.family_
    if not isinstance(model.regression_, FamilyRegression):
        return wording.dispatch(LeastSquares)(model)
    if not isinstance(tested, FamilyRegression) or not tested.has_tests:
        return of_any(model).after(str(model.why_untested()))

    lines = [*describe_family(model), _fit(model, tested)]
    footnotes = [_errors(model, tested)]
    if tested.separation is not None:
        footnotes.append("A blank row has no finite estimate.")
        if tested is model.complete_:
            found = describe_separation(model, tested.separation, tested.n)
            lines.append(f"Among the complete rows: {found}")
    if isinstance(tested, ClassContrasts):
        footnotes.append(f"Each class is set against {model.classes_.tolist()[0]!r}.")
    if family.name in RATIOS:
        footnotes.append(
            f"{RATIOS[family.name]}: exp(coef), the factor for a rise of 1 in the column. "
            "ratio lower, ratio upper: its interval."
        )
    return of_tests(model, lines, footnotes)


def _fit(model: GLM, tested: FamilyRegression) -> str:
    figures = [f"{tested.family.loss_name} {format_cell(tested.deviance)}"]
    if not isinstance(tested, ClassContrasts):
        figures[0] += f" on {tested.df_resid:,} degrees of freedom"
    if np.isfinite(share := tested.r2[0]):
        figures[0] += f" ({share:.1%} explained)"
    if tested.family.link_name == "log" or tested.family.name == "gaussian":
        figures.append(f"dispersion {format_cell(tested.noise[0])}")
    if tested is model.regression_ and np.isfinite(model.aic_):
        figures.append(f"AIC {format_cell(model.aic_)}")
    figures.append(describe_test(tested.overall_test, 0))
    return f"{model.response_names_[0]}: {', '.join(figures)}."


def _errors(model: GLM, tested: FamilyRegression) -> str:
    if model.covariance_type_ == "classical":
        scaled = "" if tested.family.has_classes else ", scaled by the Pearson dispersion"
        how = _CLASSICAL.get(tested.family.name, f"classical, for independent rows{scaled}")
        return f"se: {how}. {LIMITS}"
    if not isinstance(tested, ClassContrasts):
        return describe_errors(model)
    clustered = f"clustered in {counted(tested.n_units, 'group')}"
    return f"se: {'robust (HC3)' if model.covariance_type_ == 'hc3' else clustered}. {LIMITS}"
