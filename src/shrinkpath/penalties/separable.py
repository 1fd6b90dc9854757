"""A separable penalty's four operations in a kernel. Choosing by an integer keeps it cacheable."""

from shrinkpath.linalg.arrays import Vector
from shrinkpath.penalties import bridge, concave, elastic_net
from shrinkpath.penalties.base import Expansion, Parameters
from shrinkpath.runtime.kernel import inlined


@inlined
def prox(
    penalty: Parameters, alpha: float, block: int, square: float, b: Vector, z: Vector
) -> None:
    """Overwrite one block of z with the x that minimises square |x - z|^2 / 2 + penalty(x)."""
    if penalty.kind == bridge.KIND:
        return bridge.prox(penalty, alpha, block, square, b, z)
    if penalty.kind != elastic_net.KIND:
        return concave.prox(penalty, alpha, block, square, b, z)
    return elastic_net.prox(penalty, alpha, block, square, b, z)


@inlined
def expand(penalty: Parameters, alpha: float, b: Vector, expansion: Expansion) -> None:
    """Fill `expansion` at b. Its curvature also gives the degrees of freedom."""
    if penalty.kind == bridge.KIND:
        return bridge.expand(penalty, alpha, b, expansion)
    if penalty.kind != elastic_net.KIND:
        return concave.expand(penalty, alpha, b, expansion)
    return elastic_net.expand(penalty, alpha, b, expansion)


@inlined
def kkt_violation(
    penalty: Parameters, alpha: float, b: Vector, gradient: Vector, squares: Vector, out: Vector
) -> None:
    """Fill `out` with how far each `gradient`, Z'(y - Z b), is from one that makes b optimal."""
    if penalty.kind == bridge.KIND:
        return bridge.kkt_violation(penalty, alpha, b, gradient, squares, out)
    if penalty.kind != elastic_net.KIND:
        return concave.kkt_violation(penalty, alpha, b, gradient, squares, out)
    return elastic_net.kkt_violation(penalty, alpha, b, gradient, squares, out)


@inlined
def change(penalty: Parameters, alpha: float, old: Vector, new: Vector) -> float:
    """penalty(new) - penalty(old), which may be far below the rounding of either."""
    if penalty.kind == bridge.KIND:
        return bridge.change(penalty, alpha, old, new)
    if penalty.kind != elastic_net.KIND:
        return concave.change(penalty, alpha, old, new)
    return elastic_net.change(penalty, alpha, old, new)
