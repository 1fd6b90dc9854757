"""The partitions of Dask collections whose rows belong together."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from shrinkpath.encoding.labels import Fingerprint, has_labels, require_same_order
from shrinkpath.streaming.base import unmatched

ADVICE = (
    "Call persist() on the frame before taking its columns, or give y, weights and groups as the "
    "names of its columns."
)


class Parts(NamedTuple):
    delayed: list[Any]
    """Blocks of whole rows."""
    lengths: list[int]
    shuffles: frozenset[Any]


def shuffles_of(*collections: Any) -> frozenset[Any]:
    """Their shuffles through disk, which return rows in the order that tasks happened to end.

    Dask's other shuffles, through tasks or between workers, repeat their order.
    """
    graphs = {id(graph): graph for graph in (c.__dask_graph__() for c in collections)}
    keys = (key[0] if isinstance(key, tuple) else key for graph in graphs.values() for key in graph)
    return frozenset(key for key in keys if isinstance(key, str) and key.startswith("zpartd-"))


def partition(lazy: Mapping[str, Any], held: Mapping[str, Any]) -> dict[str, Parts]:
    """The parts of each lazy argument, X first. Refuses arguments that cannot be paired."""
    frames = {name: value for name, value in lazy.items() if not isinstance(value, da.Array)}
    # Each is optimised alone, and so gets shuffles of its own.
    delayed = {name: list(frame.to_delayed()) for name, frame in frames.items()}
    shuffles = {name: shuffles_of(*parts) for name, parts in delayed.items()}
    if len(frames) > 1 and (joint := _computed_together(frames, delayed, shuffles)):
        delayed = {name: [part[k] for part in joint] for k, name in enumerate(frames)}
        shuffles = dict.fromkeys(frames, shuffles_of(*joint))
    arrays = {name: _whole_rows(value) for name, value in lazy.items() if name not in frames}
    shuffles |= {name: shuffles_of(array) for name, array in arrays.items()}
    for name in [*lazy, *held]:
        if shuffles.get(name, frozenset()) != shuffles["X"]:
            raise unmatched("X", f"those of {name}", ADVICE)

    labels = {name: Fingerprint.of(v.index) for name, v in held.items() if has_labels(v)}
    compares = len(frames) + len(labels) > 1
    measure = dask.delayed(_fingerprint if compares else _count)
    counted = delayed if compares else {n: _to_count(frames[n], delayed[n]) for n in frames}
    (found,) = dask.compute({name: [*map(measure, parts)] for name, parts in counted.items()})
    if compares:
        whole = {name: functools.reduce(Fingerprint.followed_by, found[name]) for name in frames}
        require_same_order(whole | labels)
    parts = {
        name: Parts(delayed[name], [each.length for each in found[name]], shuffles[name])
        for name in frames
    }
    return parts | {
        name: Parts(array.to_delayed().ravel().tolist(), list(array.chunks[0]), shuffles[name])
        for name, array in arrays.items()
    }


def _to_count(frame: Any, parts: list[Any]) -> list[Any]:
    """Parts of the same lengths: of one column, if that is sure to be cut as they are.

    Optimising may fuse or move the partitions of either, but not if each remains a single task.
    """
    if frame.ndim == 1:
        return parts
    narrow = list(frame[list(frame.columns[:1])].to_delayed())
    sizes = {
        size for each in (parts, narrow) for size in (len(each), len(each[0].__dask_graph__()))
    }
    return narrow if sizes == {frame.npartitions} else parts


def _computed_together(
    frames: Mapping[str, Any],
    apart: Mapping[str, list[Any]],
    shuffles: Mapping[str, frozenset[Any]],
) -> list[Any] | None:
    """Delayed tuples with a partition of each frame, in which shared steps are taken once."""
    n_shuffles = {len(found) for found in shuffles.values()}
    if len({frame.npartitions for frame in frames.values()}) > 1 or len(n_shuffles) > 1:
        return None
    if n_shuffles == {0} and len({len(parts) for parts in apart.values()}) > 1:
        return None  # they may come from different files, which Dask then fuses differently
    first, *others = frames.values()
    options = dict.fromkeys(("align_dataframes", "enforce_metadata", "transform_divisions"), False)
    joint = list(
        first.map_partitions(_as_tuple, *others, meta=(None, object), **options).to_delayed()
    )
    return joint if {len(shuffles_of(*joint))} == n_shuffles else None


def _whole_rows(array: Any) -> Any:
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def _fingerprint(part: Any) -> Fingerprint:
    return Fingerprint.of(getattr(part, "index", part))


def _count(part: Any) -> Fingerprint:
    return Fingerprint(len(part), 0, 0)
