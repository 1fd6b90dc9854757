"""Writing files safely."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

_MOST_HELD_BYTES = 2**24


def require_writable(path: Path) -> None:
    """Refuse, before any slow work, a path that cannot be a file."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")


def write_atomically(path: str | Path, data: bytes | Iterable[bytes]) -> None:
    """Replace the file in one step, so that a failure leaves what was there."""
    path, pieces = Path(path), [data] if isinstance(data, bytes) else data
    if path.exists() and not path.is_file():  # a pipe or device must stay what it is
        with path.open("wb") as file:
            file.writelines(when_complete(pieces))
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def when_complete(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same pieces, but none before all are made: for output that cannot be taken back."""
    with tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES) as spool:
        sizes = [spool.write(piece) for piece in pieces]
        spool.seek(0)
        yield from map(spool.read, sizes)
