"""Compile every kernel ahead of its first use, for container images and CI."""

import importlib
import logging
import re
from pathlib import Path

from shrinkpath.runtime.progress import stage

_PACKAGE = Path(__file__).parents[1]
_IMPORTS_KERNEL = re.compile(r"^from shrinkpath\.runtime\.kernel import", re.MULTILINE)


class _Counter(logging.Handler):
    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += 1


def warm_up() -> str:
    """Compile the kernels that are not in the cache yet, and say what was done."""
    from shrinkpath.runtime.kernel import KERNELS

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
