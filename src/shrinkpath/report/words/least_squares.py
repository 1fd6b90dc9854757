"""The words and the table of tests of least squares."""

from typing import Any

import numpy as np

from shrinkpath.encoding.messages import counted, listed
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.methods.coef_covariance import CoefCovariance
from shrinkpath.methods.regression import Regression
from shrinkpath.report.summary import format_cell
from shrinkpath.report.words.fit import Wording, describe_bounds, of_any, wording
from shrinkpath.report.words.tests import (
    coefficient_table,
    describe_test,
    on_complete_rows,
    term_tests,
)

LIMITS = "lower, upper: a 95% confidence interval."


@wording.register
def _least_squares(model: LeastSquares) -> Wording:
    if model.bounds is not None:
        return of_any(model).after(*describe_bounds(model), str(model.why_untested()))
    tested = model.tested_
    if tested.covariance is None or (tested is model.complete_ and not tested.has_tests):
        lines = [str(model.why_untested())]
        if (
            model.regression_.covariance is None
            and model.rank_ < model.coef_.shape[-1]
            and model.covariance_type_ != "clustered"
        ):
            lines.insert(0, "Many models fit these rows equally well. This is the smallest.")
            return of_any(model)._replace(lines=lines)
        return of_any(model).after(*lines)

    lines = [_fit(tested, name, k) for k, name in enumerate(model.response_names_)]
    return of_tests(model, lines, [describe_errors(model)])


def of_tests(model: LeastSquares, lines: list[str], footnotes: list[str]) -> Wording:
    """The table of a model that has tests, with these words among those that any loss gets."""
    tested = model.tested_
    assert tested.covariance is not None
    lines = [*on_complete_rows(model), *_dependence(model, tested.covariance), *lines]
    table = coefficient_table(model, tested.wald)
    if model.unequal_noise_ is not None:
        robust = coefficient_table(model, model.unequal_noise_.wald)
        table |= {"hc3 se": robust["se"], "hc3 p": robust["p"]}
        footnotes.append(
            "The noise is clearly of unequal size, so trust hc3 se and hc3 p, which allow for "
            'that. covariance="hc3" uses them throughout.'
        )
    if references := _references(model, tested.covariance):
        footnotes.append(f"Reference levels: {listed(references, limit=len(references))}.")
    for term, test in term_tests(model, tested.wald, tested.test_without).items():
        for k, name in enumerate(model.response_names_):
            where = f", for {name}" if len(model.response_names_) > 1 else ""
            footnotes.append(f"All of {term!r}{where}: {describe_test(test, k)}.")
    footnotes.append("The tests hold only if these columns were chosen before seeing the response.")
    return Wording(lines, table, footnotes)


def inference_as_json(model: LeastSquares, level: float = 0.95) -> dict[str, Any]:
    """The figures of the summary, in lists and dicts. They may hold NaN."""
    tested = model.tested_
    table = coefficient_table(model, tested.wald, level)
    if model.unequal_noise_ is not None:
        robust = coefficient_table(model, model.unequal_noise_.wald)
        table |= {"hc3_se": robust["se"], "hc3_p": robust["p"]}
    rows = zip(*(np.asarray(column).tolist() for column in table.values()), strict=True)
    terms = [
        {"response": name, "term": term, "f": float(f), "df": list(test.df), "p": float(p)}
        for term, test in term_tests(model, tested.wald, tested.test_without).items()
        for name, f, p in zip(model.response_names_, test.statistic, test.p_value, strict=True)
    ]
    return {
        "covariance": model.covariance_type_,
        "rows": tested.n,
        "level": level,
        "coefficients": [dict(zip(table, row, strict=True)) for row in rows],
        "terms": terms,
        "references": _references(model, tested.covariance) if tested.covariance else [],
        "withheld": model.why_untested(),
    }


def _dependence(model: LeastSquares, covariance: CoefCovariance) -> list[str]:
    if not len(covariance.dependent):
        return []
    dependent, confounded = (
        listed(model.coef_names_[j] for j in sorted(columns))
        for columns in (covariance.dependent, covariance.confounded)
    )
    return [
        f"Left out as combinations of earlier columns: {dependent}. The figures for {confounded} "
        "include their effects, and would change with the order of the columns."
    ]


def _fit(tested: Regression, name: str, response: int) -> str:
    figures = np.sqrt(tested.noise), tested.r2, tested.adjusted_r2
    sigma, r2, adjusted = (format_cell(values[response]) or "undefined" for values in figures)
    label = "R-squared" if tested.is_centred else "uncentred R-squared"
    return (
        f"{name}: residual standard error {sigma} on {tested.df_resid} degrees of freedom, "
        f"{label} {r2} (adjusted {adjusted}), {describe_test(tested.overall_test, response)}."
    )


def describe_errors(model: LeastSquares) -> str:
    sandwich = model.tested_.sandwich
    if sandwich is None:
        return f"se: classical, for independent rows with noise of equal size. {LIMITS}"
    unit, kind = "row", "robust to unequal noise (HC3)"
    if model.covariance_type_ == "clustered":
        unit, kind = "group", f"clustered in {counted(sandwich.n_units, 'group')} (CR1)"
    blank = f" It is blank where it would rest on one {unit}." * bool(np.isnan(sandwich.df).any())
    return f"se: {kind}.{blank} df allows for the few {unit}s that may decide it. {LIMITS}"


def _references(model: LeastSquares, covariance: CoefCovariance) -> list[str]:
    """The levels that have rows but no column."""
    levels = np.concatenate((np.arange(0), *model.encoding_.structure.factors))
    levels = levels[(covariance.centre[levels] > 0) & ~np.isin(levels, covariance.columns)]
    return [model.coef_names_[level] for level in levels]
