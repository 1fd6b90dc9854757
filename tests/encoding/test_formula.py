"""Formulas: their grammar, their errors, and their columns against those of statsmodels."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import shrinkpath as sp
from shrinkpath.encoding.arguments import columns_of, per_column
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.formula.syntax import FormulaError
from shrinkpath.encoding.messages import UnseenLevelWarning
from shrinkpath.encoding.table import read_outcomes
from shrinkpath.streaming.prepare import prepare

N = 300


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.gamma(3.0, size=N), "z": rng.normal(size=N)})
    frame["f"] = rng.choice([*"abc"], N, p=[0.25, 0.5, 0.25])
    frame["g"], frame["h"] = rng.choice([*"uv"], N), rng.choice([*"pq"], N)
    frame["k"], frame["w"] = rng.integers(1, 4, N), rng.uniform(0.5, 2, N)
    signal = np.sin(frame.x) + frame.z * (frame.f == "a") + (frame.g == frame.h.map({"p": "u"}))
    return frame.assign(y=np.exp(signal + rng.normal(0, 0.3, N)))


def fit(formula, frame, estimator=None, y=None, weights=None, **options):
    table = prepare(frame, y, weights, formula=formula, **options)
    model = sp.LeastSquares() if estimator is None else estimator
    return model.set_params(fit_intercept=table.encoding.intercept).fit_table(table)


def in_patsy(formula):
    spellings = {
        "log(": "np.log(",
        "log1p(": "np.log1p(",
        "sqrt(": "np.sqrt(",
        "^": "**",
        "spline(x)": "cr(x, df=4, constraints='center')",
        "spline(z, 2)": "cr(z, df=2, constraints='center')",
        "poly(z, 2)": "(z + I(z**2))",
    }
    for ours, theirs in spellings.items():
        formula = formula.replace(ours, theirs)
    return formula


@pytest.mark.parametrize(
    "formula",
    [
        "log(y) ~ log(x) + sqrt(x) + log1p(x) + I(z^2 - 2 * x / (1 + w)) + I(-z^3)",
        "I(y / w) ~ x * z * w",
        *("y ~ f * g", "y ~ f:g", "y ~ f + f:g", "y ~ g + f:g", "y ~ h + f:g", "y ~ f:g + g:h"),
        *("y ~ f * g * h", "y ~ (f + g + h)^2", "y ~ f + f:g:h", "y ~ f:g + f:g:h - 1"),
        *("y ~ x * f", "y ~ x:f", "y ~ x + x:f", "y ~ f + x:f", "y ~ x:f + x:g", "y ~ x:z + x:f"),
        *("y ~ x + x:f:g", "y ~ x * z * f - x:z", "y ~ (x + f):(z + g)"),
        *("y ~ 0 + f + g", "y ~ f * g - 1", "y ~ -1 + x * f", "y ~ 0 + x", "y ~ 0 + h + f:g"),
        *("y ~ spline(x) * f", "y ~ spline(x) * spline(z, 2)", "y ~ poly(z, 2) * g + C(k) * x"),
    ],
)
def test_least_squares_equals_statsmodels(formula, data):
    model = fit(formula, data, weights="w")
    expected = smf.wls(in_patsy(formula), data, weights=data.w).fit()
    assert_allclose(model.predict(data), expected.fittedvalues, atol=1e-9)
    assert model.rank_ + model.fit_intercept == expected.model.rank
    assert model.df_resid_ == expected.df_resid
    assert model.aliased_ == []


def test_interactions_are_measured_from_the_reference_level(data):
    model = fit("y ~ f * x", data)
    expected = smf.ols("y ~ C(f, Treatment('b')) * x", data).fit()
    assert model.coef_names_ == ["f[a]", "f[b]", "f[c]", "x", "f[a]:x", "f[c]:x"]
    assert_allclose(np.delete(model.coef_, 1), expected.params[1:])
    assert_allclose(np.delete(model.se_, 1), expected.bse[1:])
    encoding = prepare(data, formula="y ~ C(f, ref='c') * x + C(k, ref=2)").encoding
    assert [encoding.names[j] for j in encoding.structure.references] == ["f[c]", "k[2]"]
    assert encoding.names[-2:] == ["f[a]:x", "f[b]:x"]


def test_a_chosen_reference(data):
    model = fit("y ~ C(f, ref='c') * x", data)
    expected = smf.ols("y ~ C(f, Treatment('c')) * x", data).fit()
    assert_allclose([model.intercept_, *np.delete(model.coef_, 2)], expected.params)
    assert_allclose(np.delete(model.se_, 2), expected.bse[1:])
    assert (model.coef_[2], model.aliased_) == (0, [])
    assert fit("y ~ C(f, ref='c')", data, sp.Ridge(1.0)).coef_.nonzero()[0].tolist() == [0, 1]


def test_a_fold_without_the_chosen_reference_takes_another(data):
    data.loc[0, "f"] = "rare"
    chosen, usual = (fit(f"y ~ x + {f}", data, sp.BestSubset()) for f in ("C(f, ref='rare')", "f"))
    assert_allclose(chosen.cv_.mean, usual.cv_.mean)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ z:x + x:z + x", ["x", "z:x"]),
        ("y ~ (x + z + w)^2 - x:z", ["x", "z", "w", "x:w", "z:w"]),
        ("y ~ x * z:w", ["x", "z:w", "x:z:w"]),
        ("log(y) ~ . - f - g - h", ["x", "z", "k", "w"]),
        ("I(y - x) ~ (. - f - g - h - k) ** 2", ["z", "w", "z:w"]),
        ("y ~ `x` + X + I(x) + log(x+1)", ["x", "log(x + 1)"]),
        ("y ~ I((x-z)^-2 - (x - w)) + I(-x^2)", ["I((x - z)^-2 - (x - w))", "I(-x^2)"]),
        ("y ~ spline(log(x), df=3) + poly(z,2)", ["spline(log(x), 3)", "poly(z, 2)"]),
    ],
)
def test_terms(formula, terms, data):
    assert prepare(data, formula=formula).encoding.term_names == terms


def test_what_a_formula_tells_without_data():
    formula = parse_formula("log(`sale price`) ~ 0 + Sepal.Length * C(año) - id")
    assert (formula.response_name, formula.intercept) == ("log(`sale price`)", False)
    assert formula.columns == ["sale price", "Sepal.Length", "año", "id"]
    assert (formula.response_columns, formula.categorical) == (("sale price",), ["año"])
    assert not formula.has_dot
    assert parse_formula("~ .^2").has_dot


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("y ~ x + ", "", "ends too early"),
        ("y ~ x ", "z", "backticks"),
        ("y ~ x ", "$ z", "no meaning"),
        ("y ~ x ", "~ z", "not expected"),
        ("y ~ x + ", "__import__('os')", "no function '__import__'"),
        ("y ~ ", "np.log(x)", "no function 'np.log'"),
        ("y ~ x ", "/ z", r"I\(a / b\)"),
        ("y ~ x", "^2", r"I\(x\^2\)"),
        ("y ~ (x + z)^", "1.5", "whole number"),
        ("y ~ x + ", "2", "no term"),
        ("y ~ ", "1", "no term to fit"),
        ("y ~ ", "I(1 + 2)", "names no column"),
        ("y ~ I(x + ", "'a')", "arithmetic takes"),
        ("y ~ log(", "spline(x))", "can only be a term"),
        ("y ~ ", "log(x, 2)", r"write log\(x\)"),
        ("y ~ ", "poly(x)", "give the degree"),
        ("y ~ spline(x, ", "knots=3)", "df="),
        ("y ~ spline(x, ", "1e9)", "1 to 100"),
        ("", "y + z ~ x", "left side"),
        ("y ~ x + ", "zz", "no column 'zz'. Did you mean 'z'"),
        ("y ~ x + log(", "f)", "'f' holds categories"),
        ("y ~ C(f, ref=", "'d')", "no row of 'f' has the level 'd'. Its levels are 'a', 'b', 'c'"),
        ("y ~ C(f, 'a') + x:C(f, ", "'b')", "reference 'a' already"),
        ("y ~ C(k) + ", "k:x", "both as a number and in C"),
        ("y ~ C(", "k) + . - k", "also removed"),
        ("log(", "y) ~ x + y", "response cannot be an input"),
    ],
)
def test_an_error_points_to_its_place(before, after, message, data):
    with pytest.raises(FormulaError, match=message) as caught:
        prepare(data, formula=before + after)
    shown, pointer = str(pickle.loads(pickle.dumps(caught.value))).splitlines()[-2:]
    assert shown[pointer.index("^") :] == after


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("*".join(f"x{j}" for j in range(40)), "over 10,000 interactions"),
        (f"({'+'.join(f'x{j}' for j in range(200))})^50", "over 10,000 interactions"),
        (":".join([f"({'*'.join('abcdefghijkl')})"] * 9), "steps to expand"),
        ("(" * 5000 + "x" + ")" * 5000, "nests over 100"),
        ("-" * 5000 + "x", "nests over 100"),
        (f"I({'+'.join('x' * 5000)})", "over 100 operations"),
        ("x+" * 200_000, "characters long"),
        (3, "must be text"),
    ],
    ids=range(8),
)
def test_absurd_formulas_are_refused_without_data(formula, message):
    with pytest.raises(ValueError, match=message):
        parse_formula(formula)


def test_limits_that_depend_on_the_data():
    with pytest.raises(ValueError, match="over 10,000 interactions"):
        prepare(np.zeros((3, 20_000)), np.arange(3), formula=".^2")
    codes = pd.DataFrame({"a": range(400), "b": range(400), "y": 1.0})
    with pytest.raises(ValueError, match="over 100,000 columns"):
        prepare(codes, formula="y ~ C(a):C(b)")
    wide = " + ".join(f"x{j}" for j in range(3000))
    assert prepare(np.ones((3, 3000)), np.arange(3), formula=wide).X.shape == (3, 3000)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(x)", r"'x' is 0 in row 7 .* log\(x\) needs values above 0"),
        ("y ~ f:spline(sqrt(x - 0.001))", r"'I\(x - 0.001\)' is -0.001 in row 7 "),
        ("y ~ I(z / x)", r"I\(z / x\) has no finite value in row 7 "),
        ("log(x) ~ z", "'x' is 0 in row 7 "),
    ],
)
def test_a_value_outside_the_domain_names_its_row(formula, message, data):
    data.loc[7, "x"], data.loc[2, "y"] = 0, np.nan
    with pytest.raises(ValueError, match=message):
        prepare(data, formula=formula, lenient=True)


def test_only_the_named_columns_are_read(data):
    data = data.assign(day=pd.Timestamp(0), z=np.nan)
    model = fit("log(y) ~ f + log(x)", data)
    assert (model.encoding_.inputs, model.response_names_) == (["x", "f"], ["log(y)"])
    assert_array_equal(model.predict(data[["f", "x"]]), model.predict(data))
    for y in (None, "y"):
        assert_allclose(read_outcomes(data, y, None, model.encoding_)[0][:, 0], np.log(data.y))
    table = prepare(data, None, "w", "g", formula="y ~ (. - h - k)^2 + g", lenient=True)
    assert table.encoding.term_names == ["x", "f", "g", "x:f"]
    for column in ("day", "z"):
        with pytest.raises(ValueError, match=f"Column '{column}' (holds dates|has no values)"):
            prepare(data, formula=f"y ~ x + {column}", lenient=True)
    with pytest.raises(ValueError, match="y is given twice"):
        prepare(data, data.y, formula="y ~ x")


def test_arrays_have_the_names_x0_and_so_on(data):
    X = data[["x", "z"]].to_numpy()
    found = fit("log(x0) * x1", X, y=data.y)
    assert_allclose(found.predict(X), fit("y ~ log(x) * z", data).predict(data))


def test_keep_takes_terms_and_inputs(data):
    encoding = prepare(data, formula="y ~ z + spline(x, 2) + z:g + log(x)").encoding

    def kept(name):
        return [
            encoding.term_names[k]
            for k in set(encoding.structure.terms[columns_of(encoding, name)])
        ]

    assert kept("z") == ["z"]
    assert kept("x") == ["spline(x, 2)", "log(x)"]
    assert kept("C(g) : z") == kept("z:g") == kept("g") == ["z:g"]
    assert kept("spline(x,df=2)") == ["spline(x, 2)"]
    assert per_column(encoding, {"x": 2, "log(x)": 3}).tolist() == [1, 2, 2, 3, 1]
    with pytest.raises(ValueError, match="Did you mean 'log"):
        kept("lg(x)")


def test_a_term_enters_a_subset_whole(data):
    model = fit("log(y) ~ w + spline(x) + f:z + k", data, sp.BestSubset(k=2))
    assert model.selected_ == ["spline(x)", "f:z"]
    assert np.count_nonzero(model.coef_) == 7


def test_an_unseen_level_gets_the_mean_of_the_levels_predictions(data):
    model = fit("y ~ f * spline(x) + f:g", data)
    each = [model.predict(data.assign(f=level)) for level in "abc"]
    with pytest.warns(UnseenLevelWarning):
        found = model.predict(data.assign(f="new"))
    assert_allclose(found, data.f.value_counts(normalize=True).sort_index() @ np.array(each))


def test_a_missing_value_is_filled_after_the_function(data):
    data["x"] -= data.x.min() - 1e-3
    data.loc[::9, "x"] = np.nan
    with pytest.raises(ValueError, match=r"'x' has a missing value .* row 0"):
        fit("y ~ log(x)", data)
    table = prepare(data, formula="y ~ log(x) + x + I(z / x)", missing="impute")
    assert table.encoding.names == ["log(x)", "x", "x[missing]", "I(z / x)"]
    assert_allclose(table.X[0], [np.log(data.x).mean(), data.x.mean(), 1, (data.z / data.x).mean()])
    model = fit("y ~ spline(x) * f + z", data, missing="impute")
    assert model.aliased_ == []
    assert np.isfinite(model.predict(data.assign(z=np.nan))).all()


def assert_folds_equal_refits(formula, frame):
    alphas, folds = [0.01, 1.0], list(KFold(3, shuffle=True, random_state=0).split(frame))
    found = fit(formula, frame, sp.Ridge(alphas=alphas, cv=folds), missing="impute").cv_
    expected = np.zeros(2)
    for k, alpha in enumerate(found.values):
        for train, test in folds:
            model = fit(formula, frame.iloc[train], sp.Ridge(alpha=alpha), missing="impute")
            with warnings.catch_warnings(action="ignore", category=UnseenLevelWarning):
                errors = frame.y.iloc[test] - model.predict(frame.iloc[test])
            expected[k] += (errors**2).sum() / len(frame)
    assert_allclose(found.mean, expected, rtol=1e-9)


def test_each_fold_learns_its_own_fill_values(data):
    data.loc[::9, "x"] = data.loc[::14, "z"] = np.nan
    assert_folds_equal_refits("y ~ log(x) + I(z / x) + z + f", data)


def test_a_level_that_a_fold_lacks_is_unseen_in_its_interactions_too(data):
    data.loc[0, "f"] = "rare"
    assert_folds_equal_refits("y ~ C(f, ref='a') * (x + C(g, ref='u'))", data)


AWKWARD = {
    "two values": lambda rng: rng.integers(2, size=N),
    "three values": lambda rng: rng.integers(3, size=N) ** 2,
    "mostly zeros": lambda rng: rng.gamma(2.0, size=N) * (rng.random(N) < 0.05),
    "one wild value": lambda rng: np.append(rng.random(N - 1), 1e6),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(
    ("term", "estimator"),
    [
        *(("spline(x, 6)", estimator) for estimator in (sp.LeastSquares, sp.Ridge, sp.Lasso)),
        *(("poly(x, 5)", estimator) for estimator in (sp.LeastSquares, lambda: sp.Lasso(0.01))),
    ],
)
@pytest.mark.filterwarnings("error")
def test_curves_of_awkward_inputs_ignore_origin_and_unit(kind, estimator, term):
    rng = np.random.default_rng(3)
    x = AWKWARD[kind](rng).astype(float)
    frame = pl.DataFrame({"x": x, "y": np.sin(3 * x) + rng.normal(0, 0.1, N)})
    model = fit(f"y ~ {term}", frame, estimator())
    assert getattr(model, "aliased_", []) == []
    if estimator is sp.LeastSquares:
        assert np.std(frame["y"].to_numpy() - model.predict(frame)) < 0.2
    for moved in (x + 1000, x * 1e-7, 5 - 1e9 * x):
        other = frame.with_columns(x=moved)
        found = fit(f"y ~ {term}", other, estimator()).predict(other)
        assert_allclose(found, model.predict(frame), atol=1e-6)


def test_a_saved_model_predicts_the_same(data, tmp_path):
    data.loc[::9, "x"] = -1
    formula = "log(y) ~ 0 + C(k, ref=2) * spline(log(x)) + poly(z, 3):f + I(w^2) + g + f:g"
    model = fit(formula, data, missing="impute", na_values=-1)
    model.save(tmp_path / "model.json")
    for copy in (sp.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(data), model.predict(data))
        assert (copy.encoding_.formula, copy.encoding_.intercept) == (formula, False)
        assert_array_equal(
            copy.encoding_.structure.references, model.encoding_.structure.references
        )
