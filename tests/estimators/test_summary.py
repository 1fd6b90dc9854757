import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from markdown_it import MarkdownIt
from references import weights_of
from truth import problem

import shrinkpath as sp
from shrinkpath.report.words import least_squares

CASES = ["lasso", "enet", "ridge", "enet_weighted", "ridge_weighted", "enet_penalty_factor"]


@pytest.mark.parametrize("case", CASES)
def test_the_glmnet_penalty_is_the_one_at_which_r_gave_this_fit(case, references):
    X, y = references.design("prostate")
    answer = references.answers("glmnet")["prostate"][case]
    model = sp.Ridge() if case.startswith("ridge") else sp.ElasticNet(l1_ratio=answer["l1_ratio"])
    model.set_params(alpha=answer["alpha"][2], penalty_factor=answer["penalty_factor"])
    model.fit(X, y, weights_of(y) if answer["weighted"] else None)
    stated = re.search(r"In glmnet: lambda = (\S+), alpha = ([\d.]*\d)", model.summary()).groups()
    expected = answer["glmnet_lambda"][2], answer["glmnet_alpha"]
    np.testing.assert_allclose(np.array(stated, dtype=float), expected, rtol=5e-6)


def test_a_kept_column_counts_as_a_penalty_factor_of_zero():
    summary = sp.Lasso(0.4, keep=[0, 1, 2]).fit(*problem("summaries")).summary()
    assert "In glmnet: lambda = 0.3, alpha = 1, with the same penalty factors" in summary


def test_names_stay_text_in_a_terminal_and_in_a_notebook():
    X, y = problem("summaries")
    names = ["<i>a</i>", "\x1b[2Jb", "{c}"]
    summary = sp.Ridge(1.0).fit(pd.DataFrame(X[:, :3], columns=names), y).summary()
    assert "\x1b" not in summary
    assert "<td>&lt;i&gt;a&lt;/i&gt;</td>" in summary._repr_html_()
    assert set(summary.to_frame()["term"]) == {"(intercept)", *names}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 600))
    town = rng.choice(["Bern", "Chur", "Sion"], 600, p=[0.2, 0.6, 0.2])
    return pd.DataFrame({"x": x, "town": town, "y": 50 * x + (town == "Bern") / 3 + noise})


def test_the_table_of_least_squares_is_complete(frame):
    model = sp.LeastSquares().fit(frame, "y")
    summary, theirs = model.summary(), smf.ols("y ~ x + C(town, Treatment('Chur'))", frame).fit()
    table = summary.to_frame().set_index("term")
    order = ["(intercept)", "town[Bern]", "town[Sion]", "x"]
    np.testing.assert_allclose(table.loc[order, ["lower", "upper"]], theirs.conf_int())
    assert "se: classical" in summary
    assert "Reference levels: 'town[Chur]'" in summary
    f, p = sm.stats.anova_lm(theirs, typ=2).iloc[0, -2:]
    assert f"All of 'town': F {f:.4g} on 2 and 596 df (p {p:.4g})" in summary
    assert re.search(r"^x .* <1e-300 ", summary, re.MULTILINE)
    assert "hc3" not in summary

    tests = json.loads(json.dumps(least_squares.inference_as_json(model)))
    assert tests["coefficients"] == summary.to_frame().to_dict("records")
    assert tests["terms"][0]["p"] == pytest.approx(p)


def test_clearly_unequal_noise_adds_the_robust_figures(frame):
    frame["y"] += 3 * frame["x"] * np.random.default_rng(1).standard_normal(600)
    table = sp.LeastSquares().fit(frame, "y").summary().to_frame()
    robust = sp.LeastSquares(covariance="hc3").fit(frame, "y").summary()
    np.testing.assert_allclose(table[["hc3 se", "hc3 p"]], robust.to_frame()[["se", "p"]])
    assert "robust to unequal noise (HC3)" in robust


NAMES = ["a|b", "*c*_d_", "<b>&amp;", "[e](f) ![g](h)", r"\input{i} $50% #1 ~^`j`", "k\n- l"]


def awkward_summary():
    X = np.random.default_rng(0).standard_normal((200, 70))
    frame = pd.DataFrame(X, columns=[*NAMES, *(f"x{j}" for j in range(64))])
    return sp.LeastSquares().fit(frame, pd.Series(X[:, 0] ** 3, name="1. - y")).summary()


def test_markdown_has_every_row_and_names_stay_text():
    summary = awkward_summary()
    tokens = MarkdownIt("commonmark").enable("table").parse(summary.to_markdown())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert {*NAMES[:-1], "x63", *summary.lines} <= set(texts)
    assert not any("list" in token.type for token in tokens)
    assert "more rows" not in summary.to_markdown()


def test_latex_has_every_row_and_names_stay_text():
    latex = awkward_summary().to_latex()
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert [len(re.split(r"(?<!\\)&", row)) for row in rows] == [rows[0].count("&") + 1] * 72
    assert r"\textbackslash{}input\{i\} \$50\% \#1 \textasciitilde{}\textasciicircum{}" in latex
    assert r"\input" not in latex
    assert not any(row.startswith(("[", "*")) for row in rows)


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "huber", "quantile"])
def test_glmnet_is_named_only_for_a_family_that_it_has(family):
    X, y = problem("summaries")
    summary = sp.Lasso(0.1, family=family).fit(X, np.abs(y)).summary()
    assert ("In glmnet" in summary) == (family == "poisson")


def test_the_glmnet_penalty_with_an_offset_is_that_of_the_response_less_the_offset():
    X, y = problem("summaries")
    offset = np.linspace(0, 90, len(y))
    models = sp.Ridge(3.0).fit(X, y + offset, offset=offset), sp.Ridge(3.0).fit(X, y)
    assert len({re.search("In glmnet.*", model.summary())[0] for model in models}) == 1


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("model", [sp.LeastSquares(), sp.GLM(family="huber"), sp.BayesianRidge()])
def test_an_interval_needs_a_level_strictly_between_0_and_1(model, level):
    model.fit(*problem("summaries"))
    limits = getattr(model, "conf_int", None) or model.credible_interval
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        limits(level)
