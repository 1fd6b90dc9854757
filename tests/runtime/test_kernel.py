"""A kernel gives the right answer whatever has happened to its cache."""

import importlib.util
import logging
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

SOURCE = """
import os
from shrinkpath.linalg.arrays import Vector
from shrinkpath.runtime.kernel import inlined, kernel, subroutine

EXPONENT = int(os.environ.get("EXAMPLE_EXPONENT", 3))

@subroutine
def power(value: float, exponent: int) -> float:
    return value**exponent

@inlined
def cube(value: float) -> float:
    return power(value, EXPONENT)

@kernel
def moments(values: Vector) -> float:
    return power(values[0], 2) + cube(values[1])
"""


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Imports a kernel anew, checks its answer, and says whether it had to be compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("shrinkpath.runtime.kernel.KERNELS", [])
    (tmp_path / "example.py").write_text(SOURCE)
    caplog.set_level(logging.INFO, "shrinkpath.compile")

    def run(expected=17):
        spec = importlib.util.spec_from_file_location("example", tmp_path / "example.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "example", module)
        spec.loader.exec_module(module)
        caplog.clear()
        assert module.moments(np.array([3.0, 2.0])) == expected
        return "compiling example.moments" in caplog.messages

    return run


def zero_machine_code(data):
    """The pickle around it stays valid."""
    start = max(data.find(b"\x7fELF"), 0) + 64
    return data[:start] + bytes(len(data[start : start + 200])) + data[start + 200 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], bytes.swapcase, zero_machine_code],
    ids=["empty", "truncated", "garbage", "zeroed"],
)
def test_a_damaged_file_is_replaced(run, tmp_path, suffix, damage):
    assert run()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert run()
    assert not run()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_cannot_be_read_or_replaced(run, tmp_path, suffix):
    run()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.unlink()
    file.mkdir()  # stops even root, which permissions do not
    assert run()


def test_a_change_to_what_a_callee_uses_is_noticed(run, monkeypatch):
    run()
    monkeypatch.setenv("EXAMPLE_EXPONENT", "4")
    assert run(expected=25)


def test_a_full_disk(run, monkeypatch):
    def refuse(*paths):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        assert run()
    assert run()
    assert not run()


def test_disabling_the_compiler_gives_an_error_that_names_the_variable():
    code = "import shrinkpath as sp; sp.Lasso(0.1).fit([[0.0], [1.0], [3.0]], [1.0, 2.0, 2.0])"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert result.stderr.splitlines()[-1].startswith(b"ValueError: NUMBA_DISABLE_JIT is set")
