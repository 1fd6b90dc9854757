import json
import shlex

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from shrinkpath.cli.main import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in a scratch folder, and check its status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, stdin=None):
        result = CliRunner().invoke(app, shlex.split(line), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def houses(tmp_path):
    """A simulated table, also written to houses.csv."""
    rng, n = np.random.default_rng(0), 60
    area, age, kind = rng.uniform(40, 200, n), rng.uniform(0, 90, n), rng.choice([20, 60, 90], n)
    town = rng.choice(["Bern", "Chur", "Zürich"], n, p=[0.5, 0.3, 0.2])
    noise = 0.1 * rng.standard_normal(n)
    frame = pl.DataFrame(
        {
            "name": [f"house {i}" for i in range(n)],
            "area": area,
            "age": age,
            "town": town,
            "kind": kind,
            "w": rng.integers(1, 4, n),
            "price": np.exp(3 + area / 100 - age / 200 + 0.3 * (town == "Chur") + noise),
        }
    )
    frame.write_csv(tmp_path / "houses.csv")
    return frame


@pytest.fixture
def fitted(run):
    """Least squares of y on a file, as JSON."""

    def fitted(arguments, target="y"):
        line = f"fit {arguments} --target {target} --method least-squares --json"
        return json.loads(run(line).stdout)

    return fitted


@pytest.fixture(params=["", "--stream"], ids=["whole", "streamed"])
def mode(request):
    return request.param
