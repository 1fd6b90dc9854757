"""Fit all the training sets of a stream together, so that they share its passes."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.routing import Designs
from shrinkpath.design.stream import StreamedSample
from shrinkpath.methods.path import DesignPath
from shrinkpath.solvers.streamed_loss import in_lockstep

_known: WeakKeyDictionary[Dataset, dict[Any, dict[object, DesignPath]]] = WeakKeyDictionary()
_lock = threading.Lock()


def with_other_folds(design: Design, fit: Callable[[Design], DesignPath], key: Any) -> DesignPath:
    """`fit(design)`. The first training set to ask with this key does the work of them all."""
    dataset, sample, every = design.dataset, design.sample, design.dataset.whole.folds
    if not isinstance(sample, StreamedSample) or len(design.subset.folds) != len(every) - 1:
        return fit(design)
    with _lock:
        waiting = _known.setdefault(dataset, {}).setdefault((key, design.options), {})
        if design.subset.key not in waiting:
            subsets = [RowSubset(every[:fold] + every[fold + 1 :]) for fold in every]
            designs = [Designs(dataset).of(subset, design.options) for subset in subsets]
            paths = in_lockstep(sample, [partial(fit, each) for each in designs])
            waiting.update(zip((subset.key for subset in subsets), paths, strict=True))
        return waiting.pop(design.subset.key)
