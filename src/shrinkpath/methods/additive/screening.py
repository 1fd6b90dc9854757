"""Score every pair of some inputs against the residuals of a fit.

Each row is moved to the nearest knots, so a pair's score statistics come from a two-way table.
"""

import math
from collections.abc import Sequence

import numpy as np

from shrinkpath.linalg.arrays import IndexMatrix, Matrix, Stack, Vector
from shrinkpath.linalg.routines import add_product
from shrinkpath.linalg.vectors import fill
from shrinkpath.methods.additive.basis import MOST_KNOTS
from shrinkpath.methods.additive.expansion import Block, CrossProducts, Knots
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.threads import checkpoint

# A column must lower the residual sum of squares by twice the noise variance, as for AIC, and by
# this share besides. On tall data far smaller gains are detectable, but are not worth their time.
_SMALLEST_SHARE = 1e-4
# A column takes more time in a wider model, so the share grows by itself with this many of pairs.
_PRICE_COLUMNS = 100
# The best of many useless pairs gains about twice the logarithm of their number.
_SAFETY = 1.8
_MOST_COLUMNS_OF_A_PAIR = 128
# A round takes this many pairs at most, from among so many of the best at its start.
_NEW_PAIRS, _CONTENDERS = 8, 16
_CELLS_PER_CALL = 2**24


def screen(
    products: CrossProducts,
    candidates: Sequence[tuple[int, int, int]],
    present: Sequence[Block],
    residuals: Matrix,
    weights: Vector,
    room: int,
) -> dict[Block, float]:
    """The pairs to add, each at its best size, with their gains. All pairs share `room` columns.

    A gain is the fall in the residual sum of squares over the noise variance, less the price.
    Correlated inputs stand in for each other, so each pair that is taken is roughly fitted, and the
    others are scored again on what it leaves.

    A pair that is `present` comes back only if a larger size would pay. `residuals` has a row per
    response. The weights average 1 over the training rows, and are 0 for the others.
    """
    expansion, n = products.expansion, np.count_nonzero(weights)
    scores = residuals * weights
    # Halfway between each row's own square, which allows for unequal noise, and their mean, which
    # is steadier in the corners of a table.
    variances = (scores**2 + np.vecdot(scores, residuals)[:, None] / n * weights) / 2
    sizes = {block.inputs: block[2:4] for block in present}
    offered = np.array([(a, b, *sizes.get((a, b, by), (0, 0)), by) for a, b, by in candidates])
    used = sum(block.size for block in present)
    threshold = max(2 * _SAFETY * math.log(len(offered)) - 2, 2.0) * math.sqrt(len(residuals))
    data = (
        products.nearest,
        scores,
        variances,
        expansion.values,
        expansion.squares,
        expansion.shapes,
    )
    work = np.empty((7, MOST_KNOTS + 1, MOST_KNOTS + 1))
    step, taken = max(1, _CELLS_PER_CALL // scores.size), dict[Block, float]()
    while True:
        blocks, gains = offered.copy(), np.empty(len(offered))
        price = len(residuals) * (2 + _SMALLEST_SHARE * n * (1 + used / _PRICE_COLUMNS))
        for start in range(0, len(blocks), step):
            checkpoint()
            _score_pairs(*data, price, blocks[start : start + step], gains[start:], work)
        columns = blocks[:, 2] * blocks[:, 3]
        added = columns - offered[:, 2] * offered[:, 3]
        paying = np.flatnonzero((gains > threshold) & (used + added <= room))
        rewards = gains[paying] / np.sqrt(columns[paying])
        ranked = paying[np.argsort(-rewards, kind="stable")[: _CONTENDERS - len(taken)]]
        if not len(ranked):
            return taken
        best, offered = ranked[0], offered[ranked[1:]]
        block, used = Block(*blocks[best].tolist()), used + added[best]
        taken[block] = gains[best]
        if not len(offered) or len(taken) == _NEW_PAIRS:
            return taken
        _deflate(products, block, scores, weights)


def _deflate(products: CrossProducts, block: Block, scores: Matrix, weights: Vector) -> None:
    """Take from the weighted residuals a step of steepest descent on the block's columns."""
    values, nearest, side = products.expansion.values, products.nearest, MOST_KNOTS + 2
    left, right = values[block.first, :, : block.height], values[block.second, :, : block.width]
    cells = nearest[block.first] * np.int64(side) + nearest[block.second]
    by = values[block.by, :, 0].take(nearest[block.by]) if block.by >= 0 else 1.0
    for score in scores:
        table = np.bincount(cells, score * by, side * side).reshape(side, side)
        direction = (left @ (left.T @ table @ right) @ right.T).take(cells) * by
        weighted = weights * direction
        score -= (score @ direction) / (weighted @ direction + 1e-300) * weighted


# fmt: off


@subroutine
def _transform(table: Matrix, left: Matrix, right: Matrix, height: int, width: int, half: Matrix,
               result: Matrix) -> None:
    """`left.T @ table.T @ right`, for the leading functions of each."""
    fill(half[: len(left)].reshape(-1), 0.0)
    fill(result[:height].reshape(-1), 0.0)
    add_product(half, table[: len(right)], right, 1.0, 0, len(left), 0, width)
    add_product(result, left, half[: len(left)], 1.0, 0, height, 0, width)


@subroutine
def _is_offered(count: int, most: int, whole_only: int) -> bool:
    """Sizes double, so that training sets tend to agree. A factor enters with all its levels."""
    return count == most or (not whole_only and count & (count - 1) == 0)


@kernel
def _score_pairs(nearest: Knots, scores: Matrix, variances: Matrix, values: Stack,
                 squares: Stack, shapes: IndexMatrix, price: float, blocks: IndexMatrix,
                 gains: Vector, work: Stack) -> None:
    """Overwrite each block's size with the best that is no smaller, and give the gain from that."""
    sums, spreads, half, score, variance = work[0], work[1], work[2], work[3], work[4]
    worth, running = work[5], work[6, 0]
    for k in range(len(blocks)):
        a, b, old_height, old_width = blocks[k, 0], blocks[k, 1], blocks[k, 2], blocks[k, 3]
        by = blocks[k, 4]
        rows, columns, height, width = shapes[a, 0], shapes[b, 0], shapes[a, 1], shapes[b, 1]
        fill(worth[:height].reshape(-1), -price)
        for response in range(len(scores)):
            fill(sums[: columns + 1].reshape(-1), 0.0)
            fill(spreads[: columns + 1].reshape(-1), 0.0)
            for row in range(scores.shape[1]):
                u, v = np.uint64(nearest[a, row]), np.uint64(nearest[b, row])
                scale = 1.0 if by < 0 else values[by, np.uint64(nearest[by, row]), 0]
                sums[v, u] += scale * scores[response, row]
                spreads[v, u] += scale * scale * variances[response, row]
            _transform(sums, values[a][:rows], values[b][:columns], height, width, half, score)
            _transform(spreads, squares[a][:rows], squares[b][:columns], height, width, half,
                       variance)
            for i in range(height):
                for j in range(width):
                    worth[i, j] += score[i, j] ** 2 / (variance[i, j] + 1e-300)

        gains[k] = 0.0
        fill(running, 0.0)
        for i in range(height):
            total = 0.0
            for j in range(min(width, _MOST_COLUMNS_OF_A_PAIR // (i + 1))):
                if i >= old_height or j >= old_width:
                    running[j] += worth[i, j]
                total += running[j]
                if (total > gains[k] and i + 1 >= old_height and j + 1 >= old_width
                        and _is_offered(i + 1, height, shapes[a, 2])
                        and _is_offered(j + 1, width, shapes[b, 2])):
                    gains[k], blocks[k, 2], blocks[k, 3] = total, i + 1, j + 1
