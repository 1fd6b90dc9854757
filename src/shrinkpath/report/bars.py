"""Progress bars on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from shrinkpath.runtime.progress import Advance, watched_by

# Quicker stages come and go unseen, so that small fits do not flicker.
_SECONDS_UNSEEN = 0.4


@contextmanager
def progress() -> Iterator[None]:
    """Show bars, with the time remaining, for whatever takes long inside the block.

    They go to standard error and vanish when done. Nothing is shown unless that is a terminal or a
    notebook.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> with sp.progress():
    ...     result = sp.stability(sp.Lasso(), *load_diabetes(return_X_y=True))
    """
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        yield
        return
    bars = _bars()

    @contextmanager
    def show(label: str, total: float | None) -> Iterator[Advance]:
        task = bars.add_task(label, total=total)
        try:
            yield partial(bars.advance, task)
        finally:
            bars.remove_task(task)

    with bars, watched_by(show):
        yield


def _bars() -> Any:
    from rich import progress as rich
    from rich.console import Console

    class Bars(rich.Progress):
        def refresh(self) -> None:
            """Leave drawing to the timer: Rich would redraw for each of many brief stages."""

        def get_renderables(self) -> Iterator[Any]:
            slow = [task for task in self.tasks if (task.elapsed or 0) > _SECONDS_UNSEEN]
            yield self.make_tasks_table(slow)

    class Time(rich.TimeRemainingColumn):
        def render(self, task: rich.Task) -> Any:
            if task.total is None:
                return rich.TimeElapsedColumn().render(task) + " so far"
            return super().render(task) + " remaining"

    return Bars(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        Time(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    )
