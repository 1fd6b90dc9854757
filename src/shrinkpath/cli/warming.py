"""Compile kernels ahead of their use: all of them for an image, or a few on an idle core."""

import importlib
import logging
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from shrinkpath.runtime.kernel import KERNELS
from shrinkpath.runtime.kernel_cache import ON_MISS
from shrinkpath.runtime.progress import stage
from shrinkpath.runtime.threads import available_cores

# How the names of each method's slow kernels begin, in the order that `compare` comes to them.
# They are about half of the work, and it does the other half first.
SLOW_KERNELS = {
    "lasso": "shrinkpath.solvers.homotopy._advance",
    "elastic-net": "shrinkpath.solvers.newton.",
    "additive": "shrinkpath.methods.additive.",
}
_PACKAGE = Path(__file__).parents[1]
_IMPORTS_KERNEL = re.compile(r"^from shrinkpath\.runtime\.kernel import", re.MULTILINE)


class _Counter(logging.Handler):
    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1


def warm_up() -> str:
    """Compile the kernels that are not in the cache yet, and say what was done."""
    for module in kernel_modules():
        importlib.import_module(module)
    log, compiled = logging.getLogger("shrinkpath.compile"), _Counter()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(compiled)
    try:
        with stage("Compiling", len(KERNELS)) as advance:
            for prepare in KERNELS:
                if not prepare().stats.cache_path:
                    raise OSError(
                        "The compiled kernels cannot be saved. Set the environment variable "
                        "NUMBA_CACHE_DIR to a writable folder with free space."
                    )
                advance(1)
    finally:
        log.removeHandler(compiled)
        log.setLevel(level)
    return f"All {len(KERNELS)} kernels are ready. Compiled now: {compiled.count}."


def kernel_modules() -> list[str]:
    """Found from their source, since importing every module would need the optional packages."""
    return [
        ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for file in sorted(_PACKAGE.rglob("*.py"))
        if _IMPORTS_KERNEL.search(file.read_text(encoding="utf-8"))
    ]


@contextmanager
def compiling_ahead(methods: Iterable[str], n_jobs: int | None = None) -> Iterator[None]:
    """If anything has to be compiled meanwhile, share the work of these methods with a process.

    Numba compiles one function at a time in each process, so threads would gain nothing.
    """
    asked = set(methods) if n_jobs != 1 else set()
    starts = [start for method, start in SLOW_KERNELS.items() if method in asked]
    second = _SecondProcess(
        [name for start in starts for name in map(_name, KERNELS) if name.startswith(start)]
    )
    ON_MISS.append(second.on_miss)
    try:
        yield
    finally:
        ON_MISS.remove(second.on_miss)
        second.end()


class _SecondProcess:
    """Puts kernels in the cache. Whatever it fails to put there is compiled as usual."""

    def __init__(self, names: list[str]) -> None:
        self.pending = names
        self.process: subprocess.Popen[str] | None = None

    def on_miss(self, function: Any) -> None:
        name = _name(function)
        if self.process is None:
            self._start([other for other in self.pending if other != name])
        while name in self.pending:
            assert self.process is not None
            assert self.process.stdout is not None
            self.process.stdout.readline()  # which returns at once if the process has ended
            del self.pending[0]

    def _start(self, names: list[str]) -> None:
        self.pending = []
        if names and available_cores() > 1:
            with suppress(OSError):
                # With -P, no module in the current folder is imported.
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *names],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
                self.pending = names

    def end(self) -> None:
        if self.process is not None:
            with self.process:
                self.process.kill()


def _name(function: Any) -> str:
    return f"{function.__module__}.{function.__name__}"


def _compile_in_turn(names: list[str]) -> None:
    """Write a line as each is saved."""
    for name in names:
        importlib.import_module(name.rpartition(".")[0])
        prepare = next(prepare for prepare in KERNELS if _name(prepare) == name)
        if not prepare().stats.cache_path:
            return
        sys.stdout.write(f"{name}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    _compile_in_turn(sys.argv[1:])
