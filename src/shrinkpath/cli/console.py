"""Results on standard output; notes, progress and errors on standard error."""

import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show(text: str, end: str = "\n") -> None:
    """Print a result. Into a file or pipe it goes as UTF-8, whatever the locale."""
    if sys.stdout.isatty():
        text = printable(text)
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    print(text, end=end, flush=True)


class _Teller(logging.Handler):
    """Passes on what the library logs, each message once."""

    def __init__(self) -> None:
        super().__init__()
        self.told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "shrinkpath.compile":
            self.once("Compiling for this machine. Later runs start at once.")
        else:
            self.once(record.getMessage())

    def once(self, message: str) -> None:
        if message not in self.told:
            self.told.add(message)
            tell(message)


@contextmanager
def reporting() -> Iterator[None]:
    """Show logs and warnings as plain notes, and end on bad input with a message and status 1."""
    log, teller = logging.getLogger("shrinkpath"), _Teller()
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(teller)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *args, **kwargs: teller.once(str(message))
            yield
    except BrokenPipeError:  # as after `| head`; Typer ends quietly on it
        raise
    except (ValueError, OSError, MemoryError) as error:
        tell(f"Error: {_explain(error)}")
        raise typer.Exit(1) from None
    finally:
        log.removeHandler(teller)
        log.setLevel(level)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


@contextmanager
def busy(activity: str) -> Iterator[None]:
    """Show progress bars meanwhile, if someone is watching."""
    from shrinkpath.report.bars import progress
    from shrinkpath.runtime.progress import stage

    with progress(), stage(activity, None):
        yield
