"""Plots are checked by what they draw, read back from the axes."""

import dataclasses
import itertools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from truth import problem

import shrinkpath as sp
from shrinkpath.report.models import plots_of, read_rows
from shrinkpath.report.style import _OwnFigure, short_names

TEX = r"$\undefined{cost}$ & 5%"


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def frame():
    X, y = problem("summaries")
    names = [TEX, "_hidden", "line\nbreak", *(f"x{j}" for j in range(3, 12))]
    return pd.DataFrame(X, columns=names).assign(y=y)


def detached_axes():
    """Sized as a plot's own axes are, but unknown to pyplot."""
    return _OwnFigure(layout="constrained").add_subplot()


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return found


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize(
    ("make", "kinds"),
    [
        (sp.Lasso, ["cv", "path", "effects", "residuals", "qq", "spread"]),
        (sp.Ridge, ["path", "shrinkage"]),
        (lambda: sp.BestSubset(n_best=3), ["subsets", "rss", "criteria"]),
        (sp.Stepwise, ["cv", "subsets"]),
        (lambda: sp.PLS(2), ["loadings", "vip", "scores"]),
        (lambda: sp.PCR(1), ["scores"]),
    ],
)
def test_each_kind_renders_on_the_given_axes_with_names_as_text(make, kinds, frame):
    model = make().fit(frame, "y")
    for kind in kinds:
        ax = Figure().add_subplot()
        assert model.plot(kind, frame, "y", ax=ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.get_xlabel()
        if kind in ("path", "effects", "subsets", "loadings", "vip"):
            assert {TEX, "_hidden", r"line\nbreak"} <= {
                text.get_text() for text in ax.findobj(Text)
            }


def test_without_axes_a_plot_opens_a_pyplot_figure(frame):
    matplotlib.use("agg")
    from matplotlib import pyplot

    ax = sp.LeastSquares().fit(frame, "y").plot()
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


@pytest.mark.parametrize("against", ["penalty", "df", "fraction", "step"])
def test_each_label_points_at_its_own_line(against, ax):
    X, y = problem("summaries")
    path = sp.LAR(lasso=True).path(X, y)
    effects = path.coef * X.std(axis=0)
    norms = np.abs(effects).sum(axis=1)
    x = {"penalty": path.details["alpha"], "df": path.df, "fraction": norms / norms[-1]}
    fits = np.arange(len(path))
    if against == "df":
        fits = [fits[path.df == df][-1] for df in np.unique(path.df)]
    path.plot(against=against, ax=ax)
    assert ax.xaxis_inverted() == (against == "penalty")
    assert len(ax.texts) == 12
    for label in ax.texts:
        (drawn,) = (line for line in ax.lines[1:] if line.get_ydata()[-1] == label.xy[1])
        np.testing.assert_allclose(drawn.get_ydata(), effects[fits, int(label.get_text()[1:])])
        np.testing.assert_allclose(drawn.get_xdata(), x.get(against, path.values)[fits])


def test_thousands_of_long_names_stay_apart_and_inside_the_figure():
    X, y = problem("screened")
    names = [f"relative expression of gene {j} in the liver, log scale" for j in range(3000)]
    model = sp.Ridge(cv=3).fit(pd.DataFrame(X, columns=names), y)
    for kind in ("path", "effects"):
        ax = model.plot(kind, ax=detached_axes())
        ax.figure.draw_without_rendering()
        labels = list(ax.texts) or ax.get_yticklabels()
        assert 10 <= len({label.get_text() for label in labels}) == len(labels) <= 20
        boxes = [Text.get_window_extent(label) for label in labels]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert ax.get_position().width > 0.45


@pytest.fixture(scope="module")
def wide_lasso():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 200)) + 2 * rng.standard_normal((60, 1))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(60)
    return sp.Lasso(cv=3).fit(X, y)


def test_lines_against_df_never_double_back_and_pass_through_the_chosen_fit(wide_lasso, ax):
    assert (np.diff(wide_lasso.path_.df) <= 0).any()
    df, effect = wide_lasso.plot("path", against="df", ax=ax).lines[1].get_data()
    assert (np.diff(df) > 0).all()
    largest = np.abs(wide_lasso.coef_ * wide_lasso.deviations_).max()
    np.testing.assert_allclose(np.abs(effect[df == wide_lasso.df_]), [largest])


@pytest.mark.parametrize("against", ["penalty", "step"])
def test_only_penalties_are_on_a_log_scale_and_the_label_says_so(against, wide_lasso, ax):
    wide_lasso.plot("path", against=against, ax=ax)
    assert (ax.get_xscale() != "linear") == ("log" in ax.get_xlabel()) == (against == "penalty")


def test_a_long_log_axis_has_one_notation(frame, ax):
    sp.Ridge().fit(frame, "y").plot("cv", ax=ax).figure.draw_without_rendering()
    assert not any(label.get_text().isascii() for label in ax.get_xticklabels())


def test_criteria_without_a_minimum_are_on_a_linear_scale(ax):
    rng = np.random.default_rng(0)
    model = sp.ForwardStepwise(cv=3).fit(rng.standard_normal((30, 300)), rng.standard_normal(30))
    assert line(model.plot("criteria", ax=ax), "BIC: still falling")
    assert ax.get_yscale() == "linear"


def test_titles_labels_and_legends_fit_beside_long_names():
    X = np.random.default_rng(0).standard_normal((200, 31))
    frame = pd.DataFrame(X, columns=[f"{j} Neighborhood of the house, as sold" for j in range(31)])
    y = frame.columns[0]
    frame[y] += X[:, 1:].sum(axis=1)
    plots = plots_of(sp.PLS(cv=3).fit(frame, y))
    for plot in (*plots.values(), sp.infer(sp.Lasso(0.01), frame, y).plot):
        ax = plot(detached_axes())
        ax.figure.draw_without_rendering()
        assert all(ax.figure.bbox.padded(1).contains(*at) for at in ax.get_tightbbox().corners()), (
            ax.get_title("left")
        )


def test_names_that_differ_in_several_places_stay_distinct():
    names = [f"{'a' * 20}{i}{'b' * 30}{j}{'c' * 20}" for i in "12" for j in "12"]
    assert len(set(short_names(names))) == 4


def test_the_curve_shows_the_scores_and_both_choices(frame, ax):
    model = sp.Lasso().fit(frame, "y")
    curve, (points, _, (bars,)) = model.cv_, model.plot(ax=ax).containers[0]
    np.testing.assert_array_equal(points.get_ydata(), curve.mean)
    np.testing.assert_allclose([np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()], curve.se)
    assert line(ax, "Minimum").get_xdata()[0] == curve.best
    assert line(ax, "One-SE").get_xdata()[0] == curve.one_se > curve.best


@pytest.mark.parametrize("name", ["AIC", "BIC", "Cp"])
def test_criteria_are_those_that_tuning_uses(name, frame, ax):
    scores = sp.ForwardStepwise(criterion=name.lower()).fit(frame, "y").cv_.mean
    sp.ForwardStepwise().fit(frame, "y").plot("criteria", ax=ax)
    np.testing.assert_allclose(line(ax, name).get_ydata(), scores - scores.min(), atol=1e-9)


def test_the_map_marks_the_terms_of_each_size(ax):
    X, y = problem("summaries")
    sp.BestSubset().path(X, y).plot("subsets", ax=ax)
    sizes, rows = line(ax, "In the model").get_data()
    for k in (1, 4, 7):
        marked = sorted(int(row_names(ax)[row][1:]) for row in rows[sizes == k])
        assert marked == sp.BestSubset(k).fit(X, y).selected_


def test_residuals_are_drawn_and_the_outlier_is_named(ax):
    X, y = problem("summaries")
    y[17] += 50
    model = sp.LeastSquares().fit(X, y)
    points = model.plot("residuals", X, y, ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(points, np.c_[model.predict(X), y - model.predict(X)], atol=1e-9)
    assert ax.texts[0].get_text() == "row 17"


def test_the_comparison_shows_paired_differences_and_points_to_a_distant_baseline(frame, ax):
    result = sp.compare(frame, "y", ["least-squares", "ridge", "lasso"])
    table = result.to_frame()
    margins = 2 * np.minimum(table["difference_se"], table["se"][0])
    chosen_first = (table["method"] != result.best_method).argsort(kind="stable")
    table = table.assign(margin=margins).iloc[chosen_first]
    result.plot(ax)
    assert row_names(ax) == table["method"].tolist()
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(bars.mean(axis=1), table["difference"], atol=1e-12)
    np.testing.assert_allclose(np.ptp(bars, axis=1), 2 * table["margin"])
    assert (bars[:, 0] <= 0).tolist() == table["tied"].tolist()
    assert row_names(ax)[line(ax, "Chosen").get_ydata()[0]] == result.best_method
    assert ax.get_xlim()[1] < table["difference"].max()
    assert ax.texts[0].get_text().startswith(f"+{table['difference'].max():.4g}")


def test_a_distant_chosen_method_is_drawn_where_it_is(frame, ax):
    result = sp.compare(frame, "y", ["least-squares", "ridge", "lasso", "pls"], cv=3)
    errors = np.array([[90, 1, 1.1, 1.1, 1], [90, 1, 1.2, 1.1, 1], [90, 1, 1.1, 1.3, 31]])
    dataclasses.replace(result, fold_errors=errors, best_method="pls").plot(ax)
    assert line(ax, "Chosen").get_xdata()[0] == pytest.approx(10, rel=0.05)
    assert ax.get_xlim()[1] > line(ax, "Chosen").get_xdata()[0]


def test_stability_shows_the_frequencies(frame, ax):
    result = sp.stability(sp.Lasso(0.3), frame, "y", n_resamples=10)
    frequency, rows = line(result.plot(ax), "In the fit").get_data()
    np.testing.assert_array_equal(frequency, result.to_frame()["frequency"][rows])
    assert row_names(ax)[0] == TEX


def test_many_terms_that_are_always_selected_share_a_row(ax):
    X = np.random.default_rng(0).standard_normal((400, 60))
    result = sp.stability(sp.Lasso(0.01), X, X[:, :35].sum(axis=1) + X[:, 35] / 100, n_resamples=9)
    names = row_names(result.plot(ax))
    assert names[0] == "(35 always selected)"
    assert all(int(name[1:]) >= 35 for name in names[1:])


def test_inference_shows_intervals_on_a_common_scale(ax):
    X, y = problem("summaries")
    result = sp.infer(sp.Lasso(), X, y)
    bars = result.plot(ax).collections[0].get_segments()
    for name, bar in zip(row_names(ax), bars, strict=True):
        row = result.to_frame().filter(term=name)
        limits = np.array([row["lower"][0], row["upper"][0]])
        np.testing.assert_allclose(bar[:, 0], limits * X[:, int(name[1:])].std())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [sp.Lasso, sp.Ridge, sp.ForwardStepwise, sp.PLS])
def test_a_constant_response_draws_every_plot(make):
    X, y = problem("summaries")[0], np.full(80, 2.5)
    model = make().fit(X, y)
    plots = plots_of(model, read_rows(model, X, y, None))
    assert {"cv", "path", "effects", "residuals", "qq", "spread"} <= plots.keys()
    for kind, plot in plots.items():
        ax = plot(Figure().add_subplot())
        ax.figure.draw_without_rendering()
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all(), kind
        if kind == "residuals":
            assert (ax.collections[0].get_offsets() == [2.5, 0]).all()
        if kind == "effects":
            assert [text.get_text() for text in ax.texts] == ["The model uses no input."]


def test_each_of_several_responses_has_its_own_plot(frame, ax):
    model = sp.LeastSquares().fit(frame.assign(z=frame["x9"]), ["y", "z"])
    assert row_names(model.plot(response="z", ax=ax))[0] == "x9"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "vip"}, "has the plots 'effects', 'importance', 'effect', not 'vip'"),
        ({"kind": "effect"}, "Name the input"),
        ({"kind": "effects", "term": 0}, "and of no other"),
        ({"kind": "qq"}, "keeps no rows"),
        ({"kind": "cv"}, "was not tuned"),
        ({"X": np.ones((2, 12))}, "both X and y"),
        ({"response": "z"}, "response must be one of"),
        ({"ax": [1, 2]}, "one matplotlib Axes"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sp.Lasso(0.1).fit(*problem("summaries")).plot(**arguments)


def test_a_stagewise_path_ends_near_the_chosen_step(frame, ax):
    model = sp.ForwardStagewise(step=0.004).fit(frame, "y")
    steps = model.plot("path", ax=ax).lines[1].get_xdata()
    assert model.n_steps_ <= steps[-1] <= 2 * model.n_steps_


def test_a_spectrum_names_its_peaks(ax):
    rng, at = np.random.default_rng(0), np.arange(80)
    X = rng.standard_normal((400, 80))
    y = X @ (np.exp(-((at - 20) ** 2) / 30) - 2 * np.exp(-((at - 55) ** 2) / 30))
    model = sp.LeastSquares().fit(X / X.std(axis=0), y)
    named = [int(text.get_text()[1:]) for text in model.plot("effects", ax=ax).texts]
    np.testing.assert_allclose(named, [55, 20], atol=1)


@pytest.mark.parametrize("scale", [1e-9, 1e6, 1e13])
def test_ticks_need_no_multiplier(scale, frame, ax):
    model = sp.Ridge(1.0).fit(frame.assign(y=scale * frame.y), "y")
    model.plot("effects", ax=ax).figure.draw_without_rendering()
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert not ax.xaxis.get_offset_text().get_text()
    assert "0" in labels and len(set(labels)) == len(labels) and "e" not in "".join(labels)


def test_a_name_with_a_leading_underscore_stays_in_the_legend(frame, ax):
    data = frame.assign(_kind=np.resize(["a", "b"], len(frame)))
    model = sp.LeastSquares(formula="y ~ x3 * _kind").fit(data)
    texts = model.plot("effect", term="x3:_kind", ax=ax).get_legend().get_texts()
    assert [text.get_text().strip() for text in texts] == ["_kind = a", "_kind = b"]


def test_every_plot_of_a_path_refuses_an_unknown_response(frame, ax):
    with pytest.raises(ValueError, match="response"):
        sp.Lasso().path(frame, "y").plot("rss", response="z", ax=ax)
