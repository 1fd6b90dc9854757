"""One thread pool for all parallel work, with BLAS held to one thread meanwhile.

Work is cut into tasks by its size, never by the number of threads, so results do not depend on
that number.
"""

import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from shrinkpath.runtime import blas_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many multiplications in all, handing over the GIL costs more than threads gain.
SMALLEST_PARALLEL_WORK = 1e7
# Threads start only when needed, so a large pool costs nothing.
_POOL_SIZE = max(os.cpu_count() or 1, 32)

_n_jobs = contextvars.ContextVar("n_jobs", default=1)
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)


class _Stopped(BaseException):
    """Ends a task whose sibling failed or was interrupted."""


def available_cores() -> int:
    """The cores that this process may use, but no more than `OMP_NUM_THREADS`.

    That variable is how joblib and job schedulers give each worker its share.
    """
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(_cpu_count(), int(share) or _cpu_count()) if share.isdecimal() else _cpu_count()


@functools.cache
def _cpu_count() -> int:
    """Within the process's affinity and its container's quota."""
    # Imported late, because that is slow.
    from joblib import cpu_count  # type: ignore[import-untyped, unused-ignore]

    return cpu_count()


def _new_pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, "shrinkpath", blas_threads.hold_in_worker)


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and may be given other cores."""
    global _pool
    _pool = _new_pool(_POOL_SIZE)
    _cpu_count.cache_clear()


_pool = _new_pool(_POOL_SIZE)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class cores:
    """Let `parallel_map` use `n_jobs` threads: None or -1 is all cores, -2 all but one."""

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs or -1

    def __enter__(self) -> None:
        self._limits = blas_threads.hold()
        self._token = _n_jobs.set(self._n_jobs if _stop.get() is None else 1)

    def __exit__(self, *error: object) -> None:
        _n_jobs.reset(self._token)
        blas_threads.release(self._limits)


def thread_count() -> int:
    """The most threads that a `parallel_map` begun here would use."""
    n_jobs = _n_jobs.get()
    return n_jobs if n_jobs > 0 else max(available_cores() + 1 + n_jobs, 1)


def checkpoint() -> None:
    """Call between long kernel calls, so that Ctrl-C also ends work on the pool's threads."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise _Stopped


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], work: float = float("inf")
) -> list[Result]:
    """`function` of each item, in order. `work` estimates the multiplications in all.

    A map inside another map's task runs on that task's thread.
    """
    worthwhile = work >= SMALLEST_PARALLEL_WORK and len(items) > 1
    n_threads = min(thread_count(), len(items)) if worthwhile else 1
    if n_threads < 2:
        return [_run(function, item) for item in items]

    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    stop = threading.Event()

    def drain() -> None:
        _n_jobs.set(1)
        _stop.set(stop)
        try:
            for position in waiting:
                results[position] = _run(function, items[position])
        except _Stopped:
            pass
        except BaseException:
            stop.set()
            raise

    others = [_pool.submit(contextvars.copy_context().run, drain) for _ in range(n_threads - 1)]
    try:
        contextvars.copy_context().run(drain)
        for other in others:
            if not other.cancel():
                other.result()
    finally:
        stop.set()
        wait([other for other in others if not other.cancel()])
    return results


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of them None. Each is made while the caller works on the last."""
    with _new_pool(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    checkpoint()
    return function(item)
