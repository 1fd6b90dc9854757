"""The decorators that turn loops into machine code."""

import functools
import hashlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_type_hints

import numba
from numba.core import event

from shrinkpath.runtime.linking import linkable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_OPTIONS = {
    "nogil": True,
    # Enough to vectorise sums. Full fastmath would assume NaN and infinity away.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Kernels allocate nothing, so their slices need no reference counts.
    "_nrt": False,
}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_IN_EVERY_KERNEL = __file__, Path(__file__).parents[1] / "linalg/simd/lanes.py"
_log = logging.getLogger("shrinkpath.compile")


def subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` into the kernels that call it. Python cannot call it."""
    return linkable(function, **_OPTIONS)


def strict_subroutine(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A `subroutine` whose arithmetic is done exactly as written."""
    return linkable(function, **_OPTIONS | {"fastmath": False})


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` on first use, for the one signature that its annotations give.

    A kernel releases the GIL, allocates nothing and returns at most a number. Ctrl-C waits for
    it, so one call should do a bounded amount of work.
    """
    compiled: Callable[Arguments, Result] | None = None

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        nonlocal compiled
        if compiled is None:
            compiled = _compile(function)
        return compiled(*args, **kwargs)

    return call


class _Announcer(event.Listener):
    """Logs real compilations; loading from the cache raises no event."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def on_start(self, compilation: Any) -> None:
        if threading.get_ident() == self.thread:
            _log.info("compiling %s", compilation.data["dispatcher"].__name__)

    def on_end(self, compilation: Any) -> None:
        pass


def _compile(function: Any) -> Any:
    # Numba's cache notices changes to the kernel's own file only. Its key includes this name.
    digest = hashlib.sha256(b"".join(sorted(_ingredients(function)))).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{digest}"
    try:
        dispatcher = numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # no writable cache folder
        dispatcher = numba.njit(function, **_OPTIONS)
    hints = get_type_hints(function, include_extras=True)
    signature = tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")
    with event.install_listener("numba:compile", _Announcer()):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


# CPython maps a new 16 kB of stack whenever a call crosses its end, and Numba recurses across it
# 200,000 times. A large frame brings one large piece, with room for all the calls below it.
_compile.__code__ = _compile.__code__.replace(co_stacksize=2**16)


def _ingredients(function: Any) -> set[bytes]:
    """The source files and constants that are compiled into `function`."""
    found = {_source(function.__code__.co_filename), *map(_source, _IN_EVERY_KERNEL)}
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if isinstance(used, int | float):
            found.add(f"{name}={used!r}".encode())
        elif getattr(used, "py_func", function) is not function:
            found |= _ingredients(used.py_func)
    return found


@functools.cache
def _source(file: str | Path) -> bytes:
    return Path(file).read_bytes()


def _numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    dtype, ndim, readonly = hint.__metadata__[0]
    return numba.types.Array(getattr(numba, dtype), ndim, "C", readonly=readonly)
