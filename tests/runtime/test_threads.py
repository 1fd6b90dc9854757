"""How many threads a fit takes, of its own and of BLAS."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import pytest

from shrinkpath.runtime import blas_threads, threads


class ProcessWide:
    count = 4

    def get_num_threads(self):
        return self.count

    def set_num_threads(self, count):
        self.count = count


class PerThread(ProcessWide, threading.local):
    """Like MKL, and OpenBLAS with OpenMP."""


@pytest.fixture(params=[ProcessWide, PerThread])
def blas(request, monkeypatch):
    library = request.param()
    controller = SimpleNamespace(select=lambda user_api: SimpleNamespace(lib_controllers=[library]))
    monkeypatch.setattr(blas_threads, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(blas_threads, "_shared", blas_threads._Shared())
    with threads._new_pool(4) as pool:
        monkeypatch.setattr(threads, "_pool", pool)
        yield library


def test_every_worker_has_one_blas_thread(blas):
    together = threading.Barrier(3, timeout=60)

    def task(_):
        together.wait()
        return blas.count

    with threads.cores(3):
        assert threads.parallel_map(task, range(3)) == [1, 1, 1]
        assert list(threads.one_ahead(blas.count for _ in range(2))) == [1, 1]
    assert blas.count == 4


def test_overlapping_fits_each_hold_and_restore_the_limit(blas):
    first, second = threads.cores(1), threads.cores(1)
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert other.submit(blas.get_num_threads).result() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert blas.count == other.submit(blas.get_num_threads).result() == 4


@pytest.fixture
def quota_of_six(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    threads._cpu_count.cache_clear()
    yield
    threads._cpu_count.cache_clear()


@pytest.mark.parametrize(
    ("setting", "expected"), [("", 6), ("1", 1), ("4,2", 4), ("64", 6), ("0", 6), ("many", 6)]
)
def test_cores_keep_to_the_quota_and_omp_num_threads(quota_of_six, monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert threads.available_cores() == expected


def test_a_joblib_worker_keeps_to_its_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        shares = joblib.Parallel(2)([joblib.delayed(threads.available_cores)()])
    assert shares == [1]
