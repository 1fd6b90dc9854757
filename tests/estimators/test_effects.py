"""`importance` and `effect`, against what `predict` does on the training rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import shrinkpath as sp


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    n = 600
    frame = pd.DataFrame({"a": rng.lognormal(size=n), "b": rng.normal(3, size=n)})
    frame["kind"] = rng.choice(["x", "y", "z"], n, p=[0.2, 0.7, 0.1])
    frame["idle"] = rng.normal(size=n)
    signal = np.log(frame.a) + frame.b * (1 + (frame.kind == "x")) + 2 * (frame.kind == "z")
    return frame.assign(y=20 + signal + 0.2 * rng.normal(size=n))


def swept(model, frame, name, values):
    """(values, rows): the predictions with this input set to each value."""
    return np.array([model.predict(frame.assign(**{name: value})) for value in values])


def importances(model):
    table = model.importance()
    return dict(zip(table["input"], table["importance"], strict=True))


def test_importance_is_the_deviation_of_each_inputs_part(frame):
    frame = frame.assign(b=frame.b.mask(frame.index % 7 == 0), w=1.0 + frame.index % 3)
    model = sp.Ridge(missing="impute").fit(frame, "y", sample_weight="w")
    found = importances(model)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    for name, size in found.items():
        part = model.predict(frame) - swept(model, frame, name, [frame[name][1]])[0]
        assert size == pytest.approx(np.cov(part, aweights=frame.w, ddof=0) ** 0.5, rel=1e-9)


@pytest.mark.parametrize(
    "model", [sp.LeastSquares(formula="~ spline(a) + b * kind + idle"), sp.Additive(pairs=True)]
)
def test_curves_and_interactions_count_towards_their_inputs(frame, model):
    model.fit(frame, "y")
    for name, size in importances(model).items():
        spread = swept(model, frame[:150], name, frame[name][::2]).var(axis=0).mean() ** 0.5
        assert size == pytest.approx(spread, rel=0.1, abs=1e-3)
    curve = model.effect("a")[::10]
    averages = swept(model, frame, "a", curve["a"]).mean(axis=1)
    np.testing.assert_allclose(np.diff(curve["effect"]), np.diff(averages), atol=0.01)


def test_levels_are_measured_from_the_commonest_or_the_named_one(frame):
    for formula, base in (("~ a + kind", 1), ("~ a + C(kind, ref='z') * b", 2)):
        model = sp.LeastSquares(formula=formula).fit(frame, "y")
        table = model.effect("kind")
        averages = swept(model, frame, "kind", table["kind"]).mean(axis=1)
        np.testing.assert_allclose(table["effect"], averages - averages[base], atol=1e-9)
        np.testing.assert_allclose(table["share"], [(frame.kind == k).mean() for k in "xyz"])


def test_a_pair_is_the_joint_effect(frame):
    model = sp.LeastSquares(formula="y ~ a + b * kind").fit(frame)
    table = model.effect("b:kind")
    assert np.ptp(model.predict(table.assign(a=1.0)) - table["effect"]) < 1e-9
    assert table.equals(model.effect(["b", "kind"]))


def test_a_log_model_gives_percent_and_survives_saving(frame, tmp_path):
    model = sp.LogTarget(sp.Ridge(formula="~ spline(a) + b * kind")).fit(frame, "y")
    x, y, _ = np.exp(np.log(swept(model, frame, "kind", "xyz")).mean(axis=1))
    assert model.effect("kind")["percent"][0] == pytest.approx(100 * (x / y - 1))
    model.save(tmp_path / "model.json")
    loaded = sp.load(tmp_path / "model.json")
    assert loaded.importance().equals(model.importance())
    assert loaded.effect("a").equals(model.effect("a"))
    assert (
        loaded.plot("effect", term="a", ax=Figure().add_subplot()).get_ylabel() == "% change in y"
    )


def test_arrays_and_several_responses(frame):
    X, Y = frame[["a", "b"]].to_numpy(), frame[["y", "idle"]].to_numpy()
    model = sp.Ridge().fit(X, Y)
    table = model.importance().sort("input")
    np.testing.assert_allclose(table["y1"], np.abs(model.coef_[1]) * X.std(axis=0))
    line = model.effect(1)
    expected = model.coef_[0, 1] * (line["x1"].to_numpy() - X[:, 1].mean())
    np.testing.assert_allclose(line["y0"], expected, atol=1e-12)


def test_a_stream_gives_what_held_rows_do(frame):
    held = pl.DataFrame(frame.to_dict("list"))
    model = sp.LeastSquares(formula="y ~ spline(a) + b * kind")
    expected = importances(model.fit(held))
    assert importances(model.fit(held.lazy())) == pytest.approx(expected, rel=0.02)


def test_each_kind_of_effect_is_drawn(frame):
    model = sp.LeastSquares(formula="y ~ log(a) * b + b * kind").fit(frame)

    def draw(term):
        return model.plot("effect", term=term, ax=Figure().add_subplot())

    curve = draw("a")
    np.testing.assert_allclose(curve.lines[-1].get_ydata(), model.effect("a")["effect"])
    rug = [segment[0, 0] for segment in curve.collections[0].get_segments()]
    assert np.median(rug) == pytest.approx(frame.a.median(), rel=0.05)
    assert {label.get_text() for label in draw("kind").get_yticklabels()} == set("xyz")
    assert draw("kind").get_xlabel() == "Change in y, against y"
    assert len(draw("b:kind").get_legend().get_texts()) == 3
    assert draw(("a", "b")).collections[0].get_array().size == len(model.effect("a:b"))
    names = model.plot("importance", ax=Figure().add_subplot()).get_yticklabels()
    assert [name.get_text() for name in names] == list(model.importance()["input"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("kinds", "Did you mean 'kind'"), (("a", "a"), "two different"), (1.5, "not of 1.5")],
)
def test_a_wrong_name_is_explained(frame, name, message):
    with pytest.raises(ValueError, match=message):
        sp.Ridge(1.0).fit(frame, "y").effect(name)


def test_a_line_is_exact_over_its_whole_range_on_many_rows():
    rng, n = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({"rare": np.arange(n) == 7, "b": rng.normal(size=n)}).astype(float)
    model = sp.LeastSquares().fit(frame, frame.sum(axis=1))
    for name in frame:
        line = model.effect(name)
        assert line[name].iloc[[0, -1]].tolist() == [frame[name].min(), frame[name].max()]
        np.testing.assert_allclose(line["effect"], line[name] - frame[name].mean(), atol=1e-9)
