"""The layer rule, and what importing costs."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import shrinkpath as sp


def test_imports_point_down_the_layers():
    configuration = Path(__file__).parents[1] / "pyproject.toml"
    # In this process, it would turn off the loggers that other tests read.
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config"]
    result = subprocess.run([*command, configuration], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_importing_loads_nothing_heavy():
    code = "import shrinkpath, sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numba", "sklearn", "polars", "matplotlib"} & set(loaded.stdout.split())


def test_every_public_name_loads_and_is_documented():
    for name in sp.__all__:
        # From the source, since a dataclass makes up a docstring if it has none.
        definition = ast.parse(inspect.getsource(getattr(sp, name))).body[0]
        assert ast.get_docstring(definition), name
