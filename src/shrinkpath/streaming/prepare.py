"""From what a user passes to `fit`, in memory or not, to a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.classes import require_classes
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.row_source import HeldRows
from shrinkpath.encoding.table import Request, Table, read_response
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.base import Block, Blocks, Container, has_rows
from shrinkpath.streaming.blocks import as_container, held
from shrinkpath.streaming.rows import StreamedRows
from shrinkpath.streaming.survey import open_block
from shrinkpath.tuning.fold_assignment import Folding

NEEDS_PASSES = (
    "Only squared error can be fitted from one pass over the rows. Other families and offsets "
    "need the rows in memory: pass a sample of them that fits."
)


def prepare_blocks(
    blocks: Blocks, request: Request, folding: Folding, n_jobs: int | None = None
) -> Table:
    """As `prepare`, in memory that does not grow with the number of rows."""
    with cores(n_jobs):
        if not can_stream(blocks, request):
            raise TooLarge(NEEDS_PASSES)
        return StreamedRows(blocks, request._replace(family=GAUSSIAN), folding).table()


def prepare_passes(
    blocks: Blocks, request: Request, folding: Folding, n_jobs: int | None = None
) -> Table:
    """As `prepare_blocks`, for a named family or an offset. Classes take one more pass."""
    family = request.named_family
    assert family is not None
    given = {"offset": request.offset, "exposure": request.exposure}
    for name, values in given.items():
        if has_rows(values):
            given[name] = np.asarray(held(values, name))
            if isinstance(blocks, Container):
                numeric.one_per_row(given[name], blocks.n_rows, name)

    def classes_of(block: Block) -> Any:
        return open_block(block, request._replace(offset=None, exposure=None))[1].classes

    with cores(n_jobs):
        if (classes := request.classes) is None and family.has_classes:
            classes = blocks.reduce(classes_of, _union)
            require_classes(classes, family)
        return StreamedRows(blocks, request._replace(classes=classes, **given), folding).table()


def _union(first: Any, second: Any) -> Any:
    """A block without a response has no type of label."""
    return np.union1d(first, second) if len(first) and len(second) else max(first, second, key=len)


class _ManyNumbers(Exception):
    """Ends a pass early."""


def can_stream(blocks: Blocks, request: Request) -> bool:
    """Whether the loss is plain squared error. "auto" reads the rows until that is known."""
    family = request.named_family
    if request.offset is not None or request.exposure is not None or family is not None:
        return family == GAUSSIAN and request.offset is None and request.exposure is None

    def values(block: Block) -> set[Any]:
        source = request.open(block.X)
        response = read_response(source, block.y, request)
        if response.text is not None:
            return set(response.text.tolist())
        if response.Y.shape[1] > 1:
            raise _ManyNumbers
        return union(set(np.unique(response.Y[np.isfinite(response.Y)])[:3].tolist()), set())

    def union(first: set[Any], second: set[Any]) -> set[Any]:
        if sum(isinstance(value, float) for value in first | second) > 2:
            raise _ManyNumbers
        return first | second

    try:
        found = blocks.reduce(values, union)
    except _ManyNumbers:
        return True
    return len(found) < 2


def prepare(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    missing: str = "error",
    lenient: bool = False,
    categorical: Any = None,
    several_responses: bool = False,
    log_target: bool = False,
    na_values: Any = None,
    formula: str | None = None,
    time: str | None = None,
    keep: Any = None,
    family: Any = GAUSSIAN,
    offset: Any = None,
    exposure: Any = None,
    classes: Any = None,
    rereads: Callable[[], bool] | None = None,
    folding: Folding | None = None,
    n_jobs: int | None = None,
) -> Table:
    """Check and encode the data of a fit, without modifying it.

    Parameters
    ----------
    X : array-like or data frame
        It may be lazy, memory-mapped or a Dask collection.
    y, sample_weight, groups : array-like or str
        Values, or the name of a column of X, which then is no input. y may be a list of names.
    missing : {"error", "impute"}
        Whether a missing number is refused, or filled and given an indicator.
    lenient : bool
        Impute, and leave out rows without a response and columns of no use, instead of refusing.
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    several_responses : bool
        Whether y may have more than one column.
    log_target : bool
        Whether to take the natural logarithm of each response.
    na_values : text, a number or a list of them, optional
        Further codes for a missing value, in the inputs and the responses.
    formula : str, optional
        The model's terms. If it has a left side, y is None.
    time : str, optional
        The column that orders the rows. It needs them all in memory.
    keep : list of str, optional
        Inputs to use even if they count the rows, for which `lenient` would leave them out.
    family : str or Family
        What the response has to suit. With "auto" the response decides.
    offset, exposure : array-like or str, optional
        A known part of the linear predictor, or its exponential.
    classes : ndarray, optional
        The sorted classes, if they are known beforehand.
    rereads : callable, optional
        Says whether the fit can go over a stream many times, as other losses need. By default
        their rows are held.
    folding : Folding, optional
        Lets a large X that is not in memory be summarised in these folds, on `n_jobs` threads.
        Without it, the caller needs the rows.
    """
    if missing not in ("error", "impute"):
        raise ValueError(f'missing must be "error" or "impute", not {missing!r}.')
    if formula is not None:
        parse_formula(formula)  # before any data is read
    request = Request(
        *(missing, lenient, categorical, several_responses, log_target, na_values, formula, time),
        *(keep, family, offset, exposure, classes),
    )
    if type(X) is type(y) is np.ndarray and sample_weight is None and groups is None:
        return HeldRows(request, X, y, None, None).table()  # the checks below would slow tiny fits
    whole = as_container(Block(0, X, y, sample_weight, groups))
    given = whole if isinstance(whole, Block) else whole.whole
    require_same_labels(
        X=given.X, y=given.y, sample_weight=given.sample_weight, groups=given.groups
    )
    if not isinstance(whole, Block):
        if has_rows(offset) or has_rows(exposure):
            whole.require_order("X", "those of the offset or exposure")
        if folding is not None and not whole.is_small:
            if can_stream(whole, request):
                return prepare_blocks(whole, request._replace(family=GAUSSIAN), folding, n_jobs)
            if rereads is not None and rereads():
                return prepare_passes(whole, request, folding, n_jobs)
        whole = whole.collect()
    return HeldRows(request, *whole[1:]).table()
