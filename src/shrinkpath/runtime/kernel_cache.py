"""Load a kernel from Numba's cache, or compile it, whatever state that cache is in.

Numba runs what it finds there unchecked. So each file gets a seal: an empty file beside it, named
by its checksum. A kernel with a file that fails its seal is compiled again.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

ON_MISS: list[Callable[[Any], None]] = []
"""Each is called with a function that is not in the cache, and may have it put there."""

_SEAL = ".seal"


def load_or_compile(function: Callable[..., Any], signature: Any, options: dict[str, Any]) -> Any:
    """The compiled `function`, whose `__qualname__` must be unlike any other kernel's."""
    try:
        folder = Path(numba.njit(function, cache=True).stats.cache_path)
        files, seals = _entries(folder, function.__qualname__)
        if ON_MISS and not (files and _intact(files, seals)):
            for listener in ON_MISS:
                listener(function)
            files, seals = _entries(folder, function.__qualname__)
        if not _intact(files, seals):
            for path in files | seals:
                path.unlink(missing_ok=True)
        compiled = numba.njit([signature], cache=True, **options)(function)
    except numba.NumbaError:  # a mistake in the kernel
        raise
    except Exception:  # nowhere to write, a full disk, or a bad file that cannot be removed
        return numba.njit([signature], **options)(function)
    with suppress(OSError):
        files, seals = _entries(folder, function.__qualname__)
        for seal in set(map(_seal_of, files)) - seals:
            seal.touch()
    return compiled


def _entries(folder: Path, name: str) -> tuple[set[Path], set[Path]]:
    """A kernel's index and data files, and the seals that it has."""
    paths = [folder / entry for entry in os.listdir(folder) if name in entry]  # noqa: PTH208
    files = {path for path in paths if path.suffix in (".nbi", ".nbc")}
    return files, {path for path in paths if path.suffix == _SEAL}


def _intact(files: set[Path], seals: set[Path]) -> bool:
    try:
        return seals.issuperset(map(_seal_of, files))
    except OSError:
        return False


def _seal_of(file: Path) -> Path:
    checksum = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    return file.with_name(f"{file.name}.{checksum}{_SEAL}")
