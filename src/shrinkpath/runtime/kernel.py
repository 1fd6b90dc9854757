"""The decorators that turn loops into machine code."""

import functools
import gc
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_type_hints

import numba
from numba.core import event
from numba.extending import register_jitable

from shrinkpath.runtime.kernel_cache import load_or_compile

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

KERNELS: list[Callable[[], Any]] = []
"""For each kernel of the modules imported so far, a function that makes it ready to run."""

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    # Enough to vectorise sums. Full fastmath would assume NaN and infinity away.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    # Kernels allocate nothing, so their slices need no reference counts.
    "_nrt": False,
    # Nothing calls a kernel through a C pointer, and that entry point takes time to compile.
    "no_cfunc_wrapper": True,
}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
# These emit code, which `_ingredients` cannot trace.
_LINALG = Path(__file__).parents[1] / "linalg"
_IN_EVERY_KERNEL = __file__, _LINALG / "simd/lanes.py", _LINALG / "simd/emit.py"

_subroutines: dict[Any, Any] = {}  # from what a kernel calls to its Python function
_compiling = threading.Lock()
_log = logging.getLogger("shrinkpath.compile")


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` into the kernels that call it."""
    _subroutines[function] = function
    return register_jitable(**_OPTIONS)(function)


def strict_subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `subroutine` whose arithmetic is done exactly as written."""
    _subroutines[function] = function
    return register_jitable(**_OPTIONS | {"fastmath": False})(function)


def formula(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `subroutine` of numbers that a loop can vectorise. Its sums keep their order."""
    _subroutines[function] = function
    return register_jitable(**_OPTIONS | {"fastmath": {"contract"}}, forceinline=True)(function)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `subroutine` that is pasted into its caller. With one caller, that compiles faster."""
    pasted = numba.njit(function, inline="always", **_OPTIONS)
    _subroutines[pasted] = function
    return pasted


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` on first use, for the one signature that its annotations give.

    A kernel releases the GIL, allocates nothing and returns at most a number. Ctrl-C waits for
    it, so one call should do a bounded amount of work.
    """
    compiled: Any = None

    @functools.wraps(function)
    def prepare() -> Any:
        nonlocal compiled
        with _compiling:
            if compiled is None:
                compiled = _compile(function)
        return compiled

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (prepare() if compiled is None else compiled)(*args, **kwargs)

    KERNELS.append(prepare)
    return call


class _Announcer(event.Listener):
    """Logs the compilation of one kernel. Loading from the cache raises no event."""

    def __init__(self, function: Any) -> None:
        self.function = function

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func is self.function:
            _log.info("compiling %s.%s", self.function.__module__, self.function.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


def _compile(function: Any) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined, unused-ignore]
        raise ValueError(
            "NUMBA_DISABLE_JIT is set, but shrinkpath's solvers run only when compiled. "
            "Unset that environment variable."
        )
    # Numba's cache notices changes to the kernel's own file only. Its key includes this name.
    digest = hashlib.sha256(b"".join(sorted(_ingredients(function)))).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{digest}"
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    with event.install_listener("numba:compile", _Announcer(function)), _no_garbage_collection():
        return load_or_compile(function, signature, _OPTIONS)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and sweeping them over and over is slow."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _ingredients(function: Any) -> set[bytes]:
    """The source files and constants that are compiled into `function`."""
    found = {_source(function.__code__.co_filename), *map(_source, _IN_EVERY_KERNEL)}
    # A NamedTuple's fields are compiled to their positions.
    found |= {
        repr(getattr(hint, "_fields", "")).encode() for hint in get_type_hints(function).values()
    }
    names, scope = function.__code__.co_names, function.__globals__
    modules = [vars(scope[name]) for name in names if inspect.ismodule(scope.get(name))]
    for name, used in ((name, where.get(name)) for where in (scope, *modules) for name in names):
        if isinstance(used, int | float):
            found.add(f"{name}={used!r}".encode())
        elif callable(used) and _subroutines.get(used, function) is not function:
            found |= _ingredients(_subroutines[used])
    return found


@functools.cache
def _source(file: str | Path) -> bytes:
    return Path(file).read_bytes()


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "_fields"):  # a NamedTuple, whose fields must have exactly their types
        fields = get_type_hints(hint, include_extras=True).values()
        return numba.types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)
    dtype, ndim, readonly = hint.__metadata__[0]
    return numba.types.Array(getattr(numba, dtype), ndim, "C", readonly=readonly)
