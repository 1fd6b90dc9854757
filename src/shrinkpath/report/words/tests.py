"""The table of tests, and the words on it, for any estimator that has them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkpath.encoding.messages import listed
from shrinkpath.estimators.base import Estimator
from shrinkpath.linalg.arrays import Indices
from shrinkpath.methods.wald import FTest, Wald
from shrinkpath.report.summary import format_cell, format_p

RATIOS = dict.fromkeys(("binomial", "multinomial"), "odds ratio") | {"poisson": "rate ratio"}
RATIOS |= dict.fromkeys(("gamma", "tweedie"), "mean ratio")
"""What the exponential of a coefficient is, by family."""


def coefficient_table(model: Any, wald: Wald, level: float = 0.95) -> dict[str, Any]:
    """A row for each estimated coefficient of each response, or of each class but the first."""
    estimates, shown = wald.estimates, np.sort(wald.estimated)
    names, label, outputs = ["(intercept)", *model.coef_names_], "response", model.response_names_
    if model.family_.name == "multinomial":
        label, outputs = "class", [str(name) for name in model.classes_[1:]]
    table: dict[str, Any] = {"term": [names[j] for j in shown] * len(outputs)}
    if model.coef_.ndim == 2:
        table = {label: [name for name in outputs for _ in shown]} | table
    lower, upper = np.moveaxis(estimates.limits(level), -1, 0)
    statistic = "z" if np.all(wald.df == np.inf) else "t"
    columns = {"coef": estimates.coef, "se": estimates.se, statistic: estimates.t}
    columns |= {"df": estimates.df} if np.ndim(wald.df) else {}
    columns |= {"p": estimates.p_values, "lower": lower, "upper": upper}
    if (ratio := RATIOS.get(model.family_.name)) is not None:
        with np.errstate(over="ignore"):
            ratios = np.exp((estimates.coef, lower, upper))
        columns |= dict(zip((ratio, "ratio lower", "ratio upper"), ratios, strict=True))
    rows = slice(-len(outputs), None)
    return table | {name: values[rows, shown].ravel() for name, values in columns.items()}


def term_tests(model: Estimator, wald: Wald, test: Callable[[Indices], FTest]) -> dict[str, FTest]:
    """For each term with several estimated coefficients. `test` takes the columns to drop."""
    terms = model.encoding_.structure.terms
    widths = np.bincount(terms[wald.estimated[wald.estimated > 0] - 1])
    widths *= len(wald.coef) - 1 if model.family_.name == "multinomial" else 1
    names = model.encoding_.term_names
    return {names[k]: test(np.flatnonzero(terms == k)) for k in np.flatnonzero(widths > 1)}


def describe_test(test: FTest, response: int) -> str:
    statistic, p, (count, df) = test.statistic[response], test.p_value[response], test.df
    if np.isnan(p):
        return "no F test"
    if df == np.inf:
        return f"chi-squared {format_cell(statistic * count)} on {count} df (p {format_p(p)})"
    return f"F {format_cell(statistic)} on {count} and {format_cell(df)} df (p {format_p(p)})"


def on_complete_rows(model: Any) -> list[str]:
    if model.n_tested_ == model.n_samples_:
        return []
    flags = [model.coef_names_[column] for column in model.missingness_.flags]
    return [
        f"The table comes from the {model.n_tested_:,} complete rows of {model.n_samples_:,}, "
        "because filled values would bias it. Predictions use all rows, so their coefficients "
        f"differ. Left out of the table: the rows with {listed(flags)}."
    ]
