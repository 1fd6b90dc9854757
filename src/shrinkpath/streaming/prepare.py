"""From what a user passes to `fit`, in memory or not, to a table."""

from typing import Any

import numpy as np

from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.row_source import HeldRows
from shrinkpath.encoding.table import Request, Table
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.base import Block, Blocks
from shrinkpath.streaming.blocks import as_container
from shrinkpath.streaming.rows import StreamedRows
from shrinkpath.tuning.fold_assignment import Folding


def prepare_blocks(
    blocks: Blocks, request: Request, folding: Folding, n_jobs: int | None = None
) -> Table:
    """As `prepare`, in memory that does not grow with the number of rows."""
    with cores(n_jobs):
        return StreamedRows(blocks, request, folding).table()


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
    folding : Folding, optional
        Lets a large X that is not in memory be summarised in these folds, on `n_jobs` threads.
        Without it, the caller needs the rows.
    """
    if missing not in ("error", "impute"):
        raise ValueError(f'missing must be "error" or "impute", not {missing!r}.')
    if formula is not None:
        parse_formula(formula)  # before any data is read
    request = Request(
        missing, lenient, categorical, several_responses, log_target, na_values, formula, time, keep
    )
    if type(X) is type(y) is np.ndarray and sample_weight is None and groups is None:
        return HeldRows(request, X, y, None, None).table()  # the checks below would slow tiny fits
    whole = as_container(Block(0, X, y, sample_weight, groups))
    given = whole if isinstance(whole, Block) else whole.whole
    require_same_labels(
        X=given.X, y=given.y, sample_weight=given.sample_weight, groups=given.groups
    )
    if not isinstance(whole, Block):
        if folding is not None and not whole.is_small:
            return prepare_blocks(whole, request, folding, n_jobs)
        whole = whole.collect()
    return HeldRows(request, *whole[1:]).table()
