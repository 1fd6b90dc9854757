"""The words and the table of tests of least squares."""

from typing import Any

import numpy as np

from shrinkpath.encoding.messages import listed
from shrinkpath.estimators.least_squares import LeastSquares
from shrinkpath.report.summary import format_cell
from shrinkpath.report.words.fit import Wording, of_any, wording


@wording.register
def _least_squares(model: LeastSquares) -> Wording:
    covariance = model.coef_covariance_
    if covariance is None:
        line = "Many models fit these rows exactly. This is the smallest; it has no tests."
        return of_any(model)._replace(lines=[line])
    lines = []
    if model.aliased_:
        lines.append(f"Left out as combinations of earlier columns: {listed(model.aliased_)}.")
    figures = np.column_stack((model.sigma_, model.r2_, model.adj_r2_, model.f_, model.f_p_value_))
    for name, row in zip(model.response_names_, figures, strict=True):
        sigma, r2, adjusted, f, p = (format_cell(figure) or "undefined" for figure in row)
        p = "below 1e-300" if p == "0" else p
        lines.append(
            f"{name}: residual standard error {sigma} on {model.df_resid_} degrees of freedom, "
            f"R-squared {r2} (adjusted {adjusted}), F {f} (p {p})."
        )

    shown = 1 + np.sort(covariance.estimated)
    shown = np.append(0, shown) if covariance.intercept_variance else shown
    names = ["(intercept)", *model.coef_names_]
    table: dict[str, Any] = {"term": [names[j] for j in shown] * len(model.response_names_)}
    if model.coef_.ndim == 2:
        table = {"response": [name for name in model.response_names_ for _ in shown]} | table
    columns = {
        "coef": (model.intercept_, model.coef_),
        "se": (model.intercept_se_, model.se_),
        "t": (model.intercept_t_, model.t_),
        "p": (model.intercept_p_value_, model.p_values_),
    }
    for name, (intercept, slopes) in columns.items():
        table[name] = np.column_stack((intercept, np.atleast_2d(slopes)))[:, shown].ravel()
    footnote = "The tests hold only if these columns were chosen before seeing the response."
    return Wording(lines, table, [footnote])
