"""Writing files safely."""

import os
import secrets
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-][\d.,]+([eE][+-]?\d+)?%?\s*$"


def write_atomically(path: str | Path, data: bytes) -> None:
    """Replace the file in one step, so that a failure leaves what was there."""
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or device must stay what it is
        path.write_bytes(data)
        return
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def as_csv(frame: "pl.DataFrame", separator: str = ",") -> str:
    """`frame` as text in which a spreadsheet finds no formula."""
    import polars as pl

    def defused(text: pl.Series) -> pl.Series:
        formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
        return ("'" + text).zip_with(formula.fill_null(False), text)

    textual = (pl.String, pl.Categorical, pl.Enum)
    columns = [defused(c.cast(pl.String)) if c.dtype in textual else c for c in frame]
    names = defused(pl.Series(frame.columns))
    return pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv(separator=separator)
