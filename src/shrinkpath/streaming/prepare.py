"""From what a user passes to `fit`, in memory or not, to a table."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from operator import add
from typing import Any

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.classes import Labels, require_classes
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.names import loosely
from shrinkpath.encoding.row_source import HeldRows
from shrinkpath.encoding.table import Request, Table, read_response
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import FAMILIES
from shrinkpath.runtime.memory import TooLarge
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.base import Block, Blocks, Container, has_rows
from shrinkpath.streaming.blocks import as_container, held
from shrinkpath.streaming.rows import StreamedRows
from shrinkpath.streaming.survey import MayHoldClasses, open_block
from shrinkpath.tuning.fold_assignment import Folding

Rereads = Callable[[Family], bool]
"""Says whether a fit of this family can go over a stream many times, as other losses need."""


class NeedsRows(TooLarge):
    """The loss is not plain squared error, and the fit cannot reread the stream."""


def prepare_blocks(
    blocks: Blocks,
    request: Request,
    folding: Folding,
    n_jobs: int | None = None,
    rereads: Rereads | None = None,
) -> Table:
    """As `prepare`, in memory that does not grow with the number of rows."""
    has_offset = request.offset is not None or request.exposure is not None
    with cores(n_jobs):
        if request.named_family is None and not has_offset:
            with suppress(MayHoldClasses):  # the first block nearly always rules classes out
                return StreamedRows(blocks, request, folding).table()
        family = request.named_family or _suggested_family(blocks, request)
        request = request._replace(family=family)
        if family != GAUSSIAN or has_offset:
            if rereads is None or not rereads(family):
                raise NeedsRows(
                    "With an offset, or a family other than the Gaussian, this fit needs the rows "
                    "in memory. Ridge, the lasso and the elastic net can do without when fitted "
                    "on their own, except for quantiles."
                )
            request = _for_passes(blocks, request, family)
        return StreamedRows(blocks, request, folding).table()


def _for_passes(blocks: Blocks, request: Request, family: Family) -> Request:
    """With any offset in memory, and with the classes, which take a pass."""
    given = {"offset": request.offset, "exposure": request.exposure}
    for name, values in given.items():
        if has_rows(values):
            given[name] = np.asarray(held(values, name))
            if isinstance(blocks, Container):
                numeric.one_per_row(given[name], blocks.n_rows, name)

    if (classes := request.classes) is None and family.has_classes:
        classes = _classes(blocks, request._replace(offset=None, exposure=None))
        require_classes(classes, family)
    return request._replace(classes=classes, **given)


def _classes(blocks: Blocks, request: Request) -> Labels:
    """If spellings are merged, blocks may disagree on them, and the commonest is taken."""

    def tally(block: Block) -> Counter[Any]:
        outcomes = open_block(block, request)[1]
        assert outcomes.classes is not None
        totals = outcomes.Y.sum(axis=0).astype(int).tolist()
        if outcomes.one_response:  # only the second class is marked
            totals.insert(0, len(outcomes.Y) - sum(totals))
        return Counter(dict(zip(outcomes.classes.tolist(), totals, strict=False)))

    usual: dict[Any, Any] = {}
    for label, _ in blocks.reduce(tally, add).most_common():
        merges = request.lenient and isinstance(label, str)
        usual.setdefault(loosely(label) if merges else label, label)
    return np.array(sorted(usual.values()))


class _ManyNumbers(Exception):
    """Ends a pass early."""


def _suggested_family(blocks: Blocks, request: Request) -> Family:
    """What "auto" stands for. The rows are read until that is known."""

    def values(block: Block) -> set[Any]:
        response = read_response(request.open(block.X), block.y, request)
        if response.text is not None:
            return set(map(loosely, response.text) if request.lenient else response.text)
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
        return GAUSSIAN
    has_text = any(isinstance(value, str) for value in found)
    return FAMILIES["binomial" if len(found) == 2 else "multinomial" if has_text else "gaussian"]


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
            with suppress(NeedsRows):
                asked = None if rereads is None else lambda family: rereads()
                return prepare_blocks(whole, request, folding, n_jobs, asked)
        whole = whole.collect()
    with cores(n_jobs):
        return HeldRows(request, *whole[1:]).table()
