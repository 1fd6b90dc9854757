"""Rows unlike the training rows are pointed out, and ordinary ones are not."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest

import shrinkpath as sp

rng = np.random.default_rng(0)
FRAME = pl.DataFrame({"area": rng.lognormal(size=500), "noise": rng.standard_normal(500)})
Y = 3 * FRAME["area"].to_numpy() + rng.standard_normal(500)


@pytest.mark.parametrize("form", [pl.DataFrame, pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_one_warning_names_the_rows_and_columns_far_outside_the_training_range(form, monkeypatch):
    monkeypatch.setattr("shrinkpath.streaming.blocks.block_height", lambda columns: 2)
    new = pl.DataFrame({"area": [1.0, 1, 1, 500, 1, -90], "noise": [0.0, 99, 0, 0, 0, 0]})
    with pytest.warns(sp.ExtrapolationWarning) as caught:
        sp.Lasso(0.5).fit(FRAME, Y).predict(form(new))
    assert [str(w.message).split(": ")[1] for w in caught] == [
        "'area' in rows 3, 5 (counting from 0)."
    ]
    assert caught[0].filename == __file__


def test_the_training_rows_and_others_like_them_raise_none(tmp_path):
    sp.Ridge().fit(FRAME, Y).save(tmp_path / "model.json")
    model = sp.load(tmp_path / "model.json")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(pl.concat([FRAME, FRAME * 1.5]))
    with pytest.warns(sp.ExtrapolationWarning):
        model.predict(FRAME * 3)


@pytest.mark.parametrize("make", [sp.PLS, sp.PCR])
def test_the_limits_of_spectra_hold_their_share_of_ordinary_rows(make, references):
    meats = references.table("meats.csv")
    X, y, beyond = (
        meats.drop(columns=["water", "fat", "protein"]).to_numpy(),
        meats.fat.to_numpy(),
        [],
    )
    for seed in range(10):
        old = np.random.default_rng(seed).permutation(215) < 150
        model = make(12).fit(X[old], y[old])
        beyond.append(
            [
                model.t_squared(X[~old]) > model.t_squared_limit(),
                model.q_residuals(X[~old]) > model.q_limit(),
            ]
        )
    np.testing.assert_allclose(np.mean(beyond, axis=(0, 2)), 0.05, atol=0.025)


def test_a_stored_component_model_holds_no_rows():
    X = rng.standard_normal((1000, 30))
    assert len(pickle.dumps(sp.PCR(2).fit(X, X[:, 0]))) < X.nbytes / 5
