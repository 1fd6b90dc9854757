"""How much of a long path the inner folds of a comparison have to score.

Nobody sees their curves, and the fits far past the minimum are the dearest. The curve of all the
rows says where to look first. Each trial's own curve then says whether that was far enough.
"""

import numpy as np

from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.path import DesignPath
from shrinkpath.tuning.scores import Scores, mean_and_se

_FEWEST_FITS, _FEWEST_DF = 50, 100
# The first look goes this many times as far as the minimum of all the rows, and then a little more.
_BEYOND, _EXTRA_DF = 2.0, 15.0
_CLEAR_RISE = 2.0


def is_long(path: DesignPath) -> bool:
    return len(path.df) >= _FEWEST_FITS and path.df.max() >= _FEWEST_DF


def first_stop(whole: DesignPath, scores: list[Scores]) -> int:
    """How many fits of the other trials to score first, given the path on all the rows."""
    lowest = min(scores, key=lambda each: each.mean.min()).minimum()
    beyond = whole.df > _BEYOND * whole.df[lowest] + _EXTRA_DF
    return int(beyond.argmax()) + 1 if beyond.any() else len(beyond)


def have_turned(candidates: list[Scores], weights: Vector) -> bool:
    """Whether every curve ends clearly above the lowest point of any, fold by fold."""
    best = min(candidates, key=lambda each: each.mean.min())
    ends = np.column_stack([each.folds[:, -1] for each in candidates])
    rise, se = mean_and_se(ends - best.folds[:, [best.minimum()]], weights)
    return bool((rise > _CLEAR_RISE * se + best.tolerance).all())
