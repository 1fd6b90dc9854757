import re

import numpy as np
import pandas as pd
import pytest
from references import weights_of
from truth import problem

import shrinkpath as sp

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
