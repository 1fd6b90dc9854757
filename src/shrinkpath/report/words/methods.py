"""The lines that particular tuned methods add."""

from typing import Any

from shrinkpath.encoding.messages import listed
from shrinkpath.estimators.bridge import Bridge
from shrinkpath.estimators.components import ComponentEstimator
from shrinkpath.estimators.elastic_net import ElasticNet, Lasso
from shrinkpath.estimators.other_penalties import MCP, SCAD, AdaptiveLasso, GroupLasso
from shrinkpath.estimators.ridge import Ridge
from shrinkpath.estimators.several import CurdsWhey, ReducedRank
from shrinkpath.estimators.stepwise import Stepwise
from shrinkpath.estimators.subsets import BackwardStepwise, BestSubset, ForwardStepwise
from shrinkpath.report.summary import format_cell
from shrinkpath.report.words.fit import Wording, describe_bounds, of_any, of_tuned, wording
from shrinkpath.report.words.glmnet import describe_in_glmnet


@wording.register
def _ridge(model: Ridge) -> Wording:
    in_glmnet = describe_in_glmnet(model, model.alpha_ / model.total_weight_, 0)
    return of_tuned(model).after(*in_glmnet, *describe_bounds(model))


@wording.register(Lasso)
def _lasso(model: Any) -> Wording:
    words = of_tuned(model).after(*describe_in_glmnet(model, model.alpha_, model.l1_ratio_))
    words = words.after(*describe_bounds(model))
    if not hasattr(model, "gamma_"):
        return words
    return words.before(
        f"Relaxed: gamma = {model.gamma_:g} of the penalised fit, and the rest of its refit."
    )


@wording.register
def _elastic_net(model: ElasticNet) -> Wording:
    return _lasso(model).before(f"l1_ratio = {model.l1_ratio_:g}.")


@wording.register
def _bridge(model: Bridge) -> Wording:
    local = ", so the problem is not convex and this is a local optimum" if model.q < 1 else ""
    return of_tuned(model).before(f"q = {model.q:g}{local}.")


@wording.register
def _group_lasso(model: GroupLasso) -> Wording:
    words = of_tuned(model)
    return words.before(f"l1_ratio = {model.l1_ratio:g}.") if model.l1_ratio else words


@wording.register
def _adaptive_lasso(model: AdaptiveLasso) -> Wording:
    return of_tuned(model).before(f"gamma = {model.gamma:g}.")


@wording.register
def _concave(model: MCP | SCAD) -> Wording:
    return of_tuned(model).before(
        f"gamma = {model.gamma:g}. The problem need not be convex, so a better fit may exist."
    )


@wording.register
def _canonical(model: ReducedRank | CurdsWhey) -> Wording:
    words = of_tuned(model) if isinstance(model, ReducedRank) else of_any(model)
    correlations = model.canonical_correlations_
    lines = [f"Canonical correlations: {', '.join(map(format_cell, correlations[:10])) or 'none'}."]
    if len(correlations) and correlations.min() == 1:
        lines.append("Least squares fits these rows exactly, so they say nothing of the responses.")
    return words.after(*lines)


@wording.register
def _components(model: ComponentEstimator) -> Wording:
    return of_tuned(model).after(
        f"The components explain {model.x_variance_ratio_.sum():.1%} of the variance of X, and "
        f"{model.y_variance_ratio_.sum():.1%} of that of y."
    )


@wording.register
def _best_subset(model: BestSubset) -> Wording:
    runners_up = [
        f"Number {subset['rank']} of {'this size' if subset.get('proven', True) else 'those found'}"
        f", with RSS {format_cell(subset['rss'])} against "
        f"{format_cell(model.rss_)}: {listed(subset['terms'], limit=30)}."
        for subset in model.subsets_
        if subset["k"] == model.k_ and 1 < subset["rank"] <= 5
    ]
    return of_tuned(model).after(*runners_up)


@wording.register
def _stepwise(model: ForwardStepwise | BackwardStepwise | Stepwise) -> Wording:
    moves = [f"Moves: {listed(model.moves_, limit=30)}."] if model.moves_ else []
    return of_tuned(model).after(*moves)
