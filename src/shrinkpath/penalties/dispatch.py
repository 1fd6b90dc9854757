"""The two operations that judge a fit under any penalty, as `separable` describes them."""

from shrinkpath.linalg.arrays import Vector
from shrinkpath.penalties import group, separable
from shrinkpath.penalties.base import Parameters
from shrinkpath.runtime.kernel import inlined


@inlined
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    if penalty.kind == group.KIND:
        return group.kkt_violation(penalty, alpha, b, gradient, squares, out)
    return separable.kkt_violation(penalty, alpha, b, gradient, squares, out)


@inlined
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    if penalty.kind == group.KIND:
        return group.change(penalty, alpha, old, new)
    return separable.change(penalty, alpha, old, new)
