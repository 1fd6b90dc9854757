"""Which plots a fitted model or a path has, and how to draw each."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.encoding.messages import listed
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.components import PLS, ComponentEstimator
from shrinkpath.estimators.effects import Effects
from shrinkpath.estimators.log_target import LogTarget
from shrinkpath.estimators.path import Path
from shrinkpath.report import diagnostics, directions, paths, performance, style, subsets
from shrinkpath.report.blocks import Plot
from shrinkpath.report.columns import plot_by_column
from shrinkpath.report.effects import plot_effect, plot_importance

_ON_ROWS = (*diagnostics.KINDS, "scores", "calibration", "roc")
_OF_TUNING = ("cv", "path", "rss", "criteria", "subsets")


def plot_path(path: Path, kind: str, against: str | None, response: Any, ax: Axes | None) -> Axes:
    position = _response(response, path.responses or ["y"])
    if parameters.option("kind", kind, ("path", "rss", "subsets")) == "path":
        measure = style.per_deviation(path.responses[position] if path.responses else "prediction")
        return paths.plot_coefficients(path, ax, "Coefficient path", measure, against, position)
    _refuse_against(against)
    if kind == "rss":
        return subsets.plot_rss(path, ax, "Training error along the path")
    if path.parameter == "alpha":
        raise ValueError('kind="subsets" is for paths that count terms or steps, not penalties.')
    return subsets.plot_subsets(path, ax, "Terms in each model")


def plot_model(
    given: Estimator | LogTarget,
    kind: str | None,
    data: tuple[Any, Any, Any],
    term: Any,
    against: str | None,
    response: Any,
    ax: Axes | None,
) -> Axes:
    model, rows = unwrapped(given), read_rows(given, *data)
    effects = Effects(model, model is not given)
    output = _response(response, effects.outputs)
    plots = plots_of(model, rows, against, output)
    plots["importance"] = partial(plot_importance, effects, output)
    plots["effect"] = partial(plot_effect, effects, term, output)
    if kind is None and term is not None:
        kind = "effect"
    if kind is None:
        on_rows = "residuals" if "residuals" in plots else "calibration"
        kind = "path" if against else on_rows if rows else next(iter(plots))
    if kind != "path":
        _refuse_against(against)
    if kind == "effect" and term is None:
        raise ValueError('Name the input or pair to draw: plot("effect", term=name).')
    if kind != "effect" and term is not None:
        raise ValueError('term is the input of the plot "effect", and of no other.')
    if isinstance(kind, str) and kind in plots:
        return plots[kind](ax)
    hint = ""
    if kind in _ON_ROWS and rows is None:
        hint = f' A model keeps no rows, so give them: plot("{kind}", X, y).'
    elif kind in _OF_TUNING and not hasattr(model, "path_"):
        hint = " It was not tuned, so it has no path: try .path(X, y).plot()."
    raise ValueError(f"This model has the plots {listed(plots, 20)}, not {kind!r}.{hint}")


def _refuse_against(against: str | None) -> None:
    if against is not None:
        raise ValueError('against is the horizontal axis of the plot "path", and of no other.')


def unwrapped(model: Estimator | LogTarget) -> Estimator:
    return model.model if isinstance(model, LogTarget) else model


def read_rows(given: Estimator | LogTarget, X: Any, y: Any, sample_weight: Any) -> Rows | None:
    model = unwrapped(given)
    check_is_fitted(model)
    if X is None and y is None:
        if sample_weight is not None:
            raise ValueError("sample_weight goes with the rows X and y. Give those too.")
        return None
    if X is None or (y is None and model.encoding_.formula is None):
        raise ValueError("Give both X and y, or neither.")
    loss = model.family_, getattr(model, "classes_", None), model.offset_
    rows = Rows.read(model.encoding_, len(model.response_names_), X, y, sample_weight, *loss)
    if model is not given and (rows.Y <= 0).any():
        raise ValueError("The logarithm needs responses above 0.")
    return rows if model is given else rows._replace(Y=np.log(rows.Y))


def plots_of(
    model: Estimator, rows: Rows | None = None, against: str | None = None, response: int = 0
) -> dict[str, Plot]:
    """By kind, the most telling first."""
    name = model.title
    effects = Effects(model)
    measure = style.per_deviation(effects.linear_name(response))
    plots: dict[str, Plot] = {}
    path, curve = getattr(model, "path_", None), getattr(model, "cv_", None)
    if path is not None and curve is not None:
        chosen = int(np.argmax(path.values == getattr(model, f"{path.parameter}_")))
        # Ridge's penalties span many decades in which nothing happens (ESL Figure 3.8).
        against = against or ("df" if hasattr(model, "shrinkage_") else None)
        plots["cv"] = partial(
            paths.plot_curve, curve, path.parameter, title=name, family=model.family_
        )
        plots["path"] = lambda ax: paths.plot_coefficients(
            path, ax, "Coefficient path", measure, against, response, chosen
        )
        if path.parameter in ("k", "n_moves"):
            plots["subsets"] = partial(
                subsets.plot_subsets, path, title="Terms in each model", chosen=chosen
            )
        if path.parameter in ("k", "n_moves") and model.family_.name == "gaussian":
            size = model.n_samples_, model.has_intercept
            plots["rss"] = partial(subsets.plot_rss, path, title=f"{name}: training error")
            plots["criteria"] = partial(
                subsets.plot_criteria, path, *size, title=f"{name}: criteria"
            )

    per_sd = {"": np.atleast_2d(model.coef_)[response] * model.deviations_}
    by_column = partial(plot_by_column, model.coef_names_)
    plots["effects"] = lambda ax: by_column(per_sd, ax, "Effects", measure)
    if hasattr(model, "shrinkage_"):
        title = f"Shrinkage factors, which sum to {model.shrinkage_.sum():.3g} degrees of freedom"
        plots["shrinkage"] = partial(directions.plot_shrinkage, model.shrinkage_, title=title)
    if isinstance(model, ComponentEstimator) and model.n_components_:
        plots["loadings"] = partial(directions.plot_loadings, model, title="Loadings")
        if isinstance(model, PLS):
            vip, label = {"": model.vip_}, "VIP (root mean square 1)"
            plots["vip"] = lambda ax: by_column(vip, ax, "Importance in projection", label, 1.0)
        if rows is not None:
            title = f"{name}: scores"
            plots["scores"] = partial(directions.plot_scores, model, rows, response, title=title)
    if rows is not None:
        residuals = Residuals.of(model, rows)
        if model.family_.link_name != "identity":
            what = effects.target(response)
            arrays = (
                residuals.observed[:, response],
                residuals.predicted[:, response],
                residuals.weights,
            )
            bands, chances = performance.Bands.of(*arrays), model.family_.has_classes
            plots["calibration"] = partial(performance.plot_calibration, bands, what, chances)
            if chances and np.ptp(arrays[0]):
                plots["roc"] = partial(performance.plot_roc, [performance.roc(*arrays)], what)
        if not model.family_.has_classes:
            plots |= residual_plots(residuals, model.response_names_, response)
    return plots


def residual_plots(residuals: Residuals, names: list[str], response: int) -> dict[str, Plot]:
    draw = partial(diagnostics.plot_residuals, residuals, name=names[response], response=response)
    return {kind: partial(draw, kind) for kind in diagnostics.KINDS}


def _response(given: Any, names: list[str]) -> int:
    if isinstance(given, str):
        return names.index(parameters.option("response", given, names))
    return parameters.count("response", given, high=len(names) - 1)
