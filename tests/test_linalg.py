"""Both forms of each matrix routine, at every size of a ragged edge, against NumPy."""

import ctypes
import itertools
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkpath.linalg import blas, systems
from shrinkpath.linalg.householder import qr_r
from shrinkpath.linalg.simd import thin, tiles
from shrinkpath.linalg.simd.transpose import mirror, transpose
from shrinkpath.runtime.threads import cores

rng = np.random.default_rng(0)


def callable_(subroutine):
    return numba.njit(lambda *arguments: subroutine(*arguments))


@pytest.mark.parametrize("form", [tiles, blas], ids=["tiles", "blas"])
def test_a_product_changes_its_own_entries_and_no_others(form):
    add_product = callable_(form.add_product)
    for _ in range(300):
        depth, height, width = rng.integers(0, 20), rng.integers(1, 20), rng.integers(1, 60)
        top, first = rng.integers(height), rng.integers(width)
        bottom, stop = rng.integers(top, height) + 1, rng.integers(first, width + 1)
        left, right = rng.normal(size=(depth, height)), rng.normal(size=(depth, width + 3))
        left[:, bottom:] = right[:, stop:] = np.nan
        target = rng.normal(size=(height, width))
        expected = target.copy()
        expected[top:bottom, first:stop] -= 2 * left[:, top:bottom].T @ right[:, first:stop]
        add_product(target, left, right, -2.0, top, bottom, first, stop)
        assert_allclose(target, expected, atol=1e-13, rtol=0)


@pytest.mark.parametrize("form", [tiles, blas], ids=["tiles", "blas"])
def test_cross_products_of_the_leading_rows(form):
    add_gram = callable_(form.add_gram)
    for count, width in [*((5, width) for width in range(1, 35)), (900, 70), (30, 500), (3, 2600)]:
        rows, gram = rng.normal(size=(count + 2, width)), np.ones((width, width))
        add_gram(rows, count, 3.0, gram)
        expected = 1 + 3 * rows[:count].T @ rows[:count]
        assert_allclose(np.triu(gram), np.triu(expected), atol=1e-11, rtol=1e-13)


def test_transposing_and_mirroring():
    transposed = callable_(transpose)
    for height, width in np.ndindex(19, 19):
        source, target = rng.normal(size=(width, height + 3)), np.zeros((height, width + 4))
        transposed(target, 1, source, 2)
        assert_array_equal(target, np.pad(source[:, 2:-1].T, [(0, 0), (1, 3)]))
    for size in range(28):
        matrix = rng.normal(size=(size, size))
        expected = np.triu(matrix) + np.triu(matrix, 1).T
        mirror(matrix)
        assert_array_equal(matrix, expected)


@pytest.mark.parametrize("size", [*range(1, 27), 63, 96, 97, 200, 611])
def test_a_system_equals_numpy(size):
    rows, right = rng.normal(size=(2 * size + 2, size)), rng.normal(size=(2, size))
    matrix = rows.T @ rows
    root, inverse = matrix.copy(), np.linalg.inv(matrix)
    with cores(2):
        condition, trace = systems.cholesky_factor(root), systems.trace_of_inverse(root)
    assert_allclose(np.triu(root), np.linalg.cholesky(matrix).T, atol=1e-12)
    assert 0.1 < condition / np.linalg.cond(matrix, 1) < 1 + 1e-9
    assert trace == pytest.approx(inverse.trace(), rel=1e-12)
    assert_allclose(systems.solve(root, right), right @ inverse, atol=1e-13)

    matrix[-1, -1] -= 1.01 / inverse[-1, -1]
    assert systems.cholesky_factor(matrix) == np.inf


@pytest.mark.parametrize("width", [*range(1, 20), 75])
@pytest.mark.parametrize("size", [1.0, 1e-144, 1e149])
def test_the_qr_factor_of_blocks_has_their_gram_matrix(width, size):
    rows = rng.normal(size=(700, width))
    rows[:, 3::7] *= 1e-9
    rows[:, 2::3], rows[:, 4::9] = rows[:, :1], 0.0
    R = qr_r(np.split(rows * size, [1, 4, 4, 30]), width) / size
    norms = np.linalg.norm(rows, axis=0)
    assert (np.abs(R.T @ R - rows.T @ rows) <= 1e-14 * np.outer(norms, norms)).all()
    assert not np.tril(R, -1).any()
    # Unlike cross-products, it tells a repeated column from a new one to the last digits.
    assert (np.abs(R[1:, 2::3]).max(axis=0, initial=0) <= 1e-14 * norms[2::3]).all()


@pytest.mark.parametrize("integer", [ctypes.c_int32, ctypes.c_int64])
def test_blas_may_have_integers_of_either_width(integer):
    received = []

    @ctypes.CFUNCTYPE(
        None, *map(ctypes.POINTER, [ctypes.c_char, integer, ctypes.c_double, integer])
    )
    def mock(letter, size, values, status):
        received.append((letter[0], size[0], values[1], status[0]))
        status[0] = 7

    address = ctypes.cast(mock, ctypes.c_void_p).value
    routine = blas.fortran_routine(f"mock_{ctypes.sizeof(integer)}", address)
    call = numba.njit(lambda letter, size, values: routine((letter, size, values, 0)))
    assert call(ord("L"), np.int32(-3), np.array([1.0, 2.5])) == 7
    assert received == [(b"L", -3, 2.5, 0)]


def test_a_processor_with_narrow_registers():
    """It takes the BLAS forms, and LLVM has to break up every vector."""
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
    }
    command = [sys.executable, "-m", "pytest", "-n0", __file__, "-k", "not narrow_registers"]
    run = subprocess.run(command, env=os.environ | plain, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@numba.njit
def thin_products(combined, correlated, weights, vectors, matrix, width):
    thin.combine_rows(combined, weights, matrix, width)
    thin.correlate_rows(correlated, vectors, matrix, width)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_thin_products_of_every_shape(dtype):
    rng = np.random.default_rng(0)
    for count, rows, width in itertools.product(range(14), [0, 1, 6, 9], [0, 3, 8, 17, 32, 64, 75]):
        shapes = (count, rows + 2), (count, width + 1), (rows, width + 3)
        weights, vectors, matrix = (rng.integers(-9, 9, shape).astype(dtype) for shape in shapes)
        combined, correlated = np.ones((count, width + 2), dtype), np.ones((count, rows + 1), dtype)
        thin_products(combined, correlated, weights, vectors, matrix, width)
        assert np.array_equal(combined[:, :width], weights[:, :rows] @ matrix[:, :width])
        assert np.array_equal(correlated[:, :rows], vectors[:, :width] @ matrix[:, :width].T)
        assert (combined[:, width:] == 1).all()
        assert (correlated[:, rows:] == 1).all()
