"""The words and the table of a posterior."""

import numpy as np

from shrinkpath.estimators.bayesian import BayesianEstimator, BayesianLasso, BayesianRidge
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods import convergence
from shrinkpath.methods.posterior import SampledPosterior
from shrinkpath.report.summary import format_cell
from shrinkpath.report.words.fit import Wording, of_any, wording
from shrinkpath.report.words.tests import on_complete_rows


@wording.register
def _ridge(model: BayesianRidge) -> Wording:
    return _posterior(model, "prior_variance", "by marginal likelihood", {})


@wording.register
def _lasso(model: BayesianLasso) -> Wording:
    draws = model.complete_.draws if isinstance(model.complete_, SampledPosterior) else model.draws_
    mixing = {"ess": convergence.effective_size(draws), "r-hat": convergence.r_hat(draws)}
    return _posterior(model, "prior_scale", "the posterior mean", mixing)


def _posterior(
    model: BayesianEstimator, prior: str, source: str, more: dict[str, Vector]
) -> Wording:
    """`more` has further columns, with an entry for the intercept and each coefficient."""
    lines = [
        f"{name} = {format_cell(getattr(model, f'{name}_'))}, "
        f"{source if getattr(model, name) is None else 'as given'}."
        for name in ("noise_variance", prior)
    ]
    if (reason := model.why_untested()) is not None:
        return of_any(model).before(*lines).after(reason)
    low, high = model.credible_interval().T
    mean, names = model.tested_.mean, ["(intercept)", *model.coef_names_]
    order = 1 + np.argsort(-np.abs(mean[1:] * model.deviations_), kind="stable")
    order = np.append(0, order[np.nan_to_num(high - low)[order] > 0])
    columns = {"mean": mean, "2.5%": low, "97.5%": high} | more
    table = {"term": [names[j] for j in order]} | {k: v[order] for k, v in columns.items()}
    footnote = "The posterior mean and 95% credible interval, largest effect first."
    lines += [*of_any(model).lines, *on_complete_rows(model)]
    return Wording(lines, table, [footnote])
