"""The posterior under a Laplace prior, by blocked Gibbs sampling.

The prior is a mixture of normals: b_j ~ N(0, noise * spread * local_j) with local_j ~ Exp(1).
Each round draws the spread (by Metropolis) and the noise with b integrated out, which keeps them
mixing however many columns there are, then all of b at once, then the locals. Here `noise` is the
variance of a row of the design: the user's over the total weight.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.qr_update import back_substitute, forward_substitute
from shrinkpath.linalg.ridged import BLOCK_ROWS, fill_over_rows
from shrinkpath.linalg.vectors import add_multiple, add_rows, dot, fill, multiply_rows
from shrinkpath.methods.path import DesignPath, Method
from shrinkpath.runtime.kernel import kernel, subroutine
from shrinkpath.runtime.progress import Advance, stage
from shrinkpath.runtime.threads import checkpoint, parallel_map

_WARM_UP = 250
# The Metropolis step is adapted this often during the warm-up, toward this acceptance rate.
_ADAPTATION, _ACCEPTANCE = 25, 0.44
# Beyond this many stored numbers the chains are thinned, but to no fewer draws than this each.
_MOST_STORED, _FEWEST_STORED = 2**24, 100
_WORK_PER_CALL = 2e9
_CELLS_PER_CALL = 2**18
# Keeps the matrices positive definite when the noise is lost in rounding.
_JITTER = 1e-14

# Entries of the state that lasts between kernel calls.
_LOG_SPREAD, _STEP, _ACCEPTED = range(3)
# Rows of the table of columns, and of the table of rows.
_PRECISION, _CORRELATION, _MEAN, _TOTAL = range(4)
_RESPONSE, _IMAGE = range(2)
# The random numbers of a round, other than those for each column and row.
_PROPOSAL, _LOG_UNIFORM, _CHI_SQUARE = range(3)


class Chain(NamedTuple):
    mean: Vector
    """(p,): the average of the conditional means, which varies less than that of the draws."""
    coef: Matrix
    """(draws, p)"""
    noise: Vector
    scale: Vector
    """(draws,): of the Laplace prior."""


@dataclass(frozen=True, eq=False)
class BayesianLasso(Method):
    noise: float | None
    scale: float | None
    n_draws: int
    n_chains: int
    seed: int
    penalised = True

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        """The posterior mean. `per_fit` has the draws, in the user's units."""
        sampler = _Sampler(design, self.noise, self.scale)
        *generators, own = np.random.default_rng(self.seed).spawn(self.n_chains + 1)
        thinning = math.ceil(self.n_chains * self.n_draws * (design.p + 1) / _MOST_STORED)
        thinning = max(1, min(thinning, self.n_draws // _FEWEST_STORED))
        work = self.n_chains * self.n_draws * sampler.work
        with stage("Draws", self.n_chains * (_WARM_UP + self.n_draws)) as tell:
            chains = parallel_map(
                lambda g: sampler.run(g, self.n_draws, thinning, tell), generators, work
            )
        means, coef, noise, scale = (np.array(part) for part in zip(*chains, strict=True))

        mean = means.mean(axis=0)
        residual = design.Y[0] - mean @ sampler.vectors
        # For a known noise, Cov(fitted | y) / noise is d (mean fit) / d y, whatever the prior.
        scatter = (((coef - mean) @ sampler.vectors) ** 2).sum(axis=2)
        df = min(float((scatter / noise).mean()), design.rank_bound)
        draws = {"noise": noise * design.weight, "scale": scale}
        draws |= _in_user_units(design, coef, noise, own)
        return DesignPath(
            np.zeros(1),
            np.arange(design.p),
            mean[None, None],
            np.array([residual @ residual]),
            np.array([df]),
            {name: values[None] for name, values in draws.items()},
        )


def _in_user_units(
    design: Design, coef: Stack, noise: Matrix, generator: np.random.Generator
) -> dict[str, Any]:
    """Add the intercept and the kept columns, which are normal given the rest."""
    standardizer, p = design.standardizer, len(design.standardizer.frequencies)
    errors = np.sqrt(noise)[..., None] * generator.standard_normal(
        (*noise.shape, 1 + len(standardizer.kept))
    )
    kept = None
    if standardizer.kept_fit is not None and standardizer.kept_scores is not None:
        kept = standardizer.kept_fit[design.p] + errors[..., 1:] @ standardizer.kept_scores
    used, coef = standardizer.to_user(np.arange(design.p), coef, kept)
    draws = np.zeros((*noise.shape, 1 + p))
    draws[..., 1 + used] = coef
    if design.options.fit_intercept:
        draws[..., 0] = standardizer.centre[p] - coef @ standardizer.centre[used] + errors[..., 0]
    return {"coef": draws}


class _Sampler:
    def __init__(self, design: Design, noise: float | None, scale: float | None) -> None:
        Z = design.take(np.arange(design.p))
        (m, p), self.design = Z.shape, design
        self.vectors = np.ascontiguousarray(Z.T)
        self.gram = Z.T @ Z if p <= m else np.empty((0, 0))
        self.work = float(m * p * (min(m, p) + 100))
        self.count = max(design.n - design.n_fixed, 1)
        # Times the spread, this is the prior's ratio of signal to noise.
        log_reach = math.log(float(np.vdot(Z, Z)) / design.n or 1.0)
        floor = max(float(design.standardizer.response_tol[0]) ** 2, 1e-200)
        known_noise, known_variance = (noise or 0.0) / design.weight, 2 * (scale or 0.0) ** 2
        self.model = float(self.count), log_reach, floor, known_noise, known_variance
        self.fixed = bool(noise and scale)
        self.start = math.log(known_variance / known_noise) if self.fixed else -log_reach

    def run(
        self, generator: np.random.Generator, n_draws: int, thinning: int, tell: Advance
    ) -> Chain:
        (p, m), size = self.vectors.shape, min(self.vectors.shape)
        columns, rows = np.zeros((_TOTAL + 1, p)), np.zeros((_IMAGE + 1, m))
        columns[_PRECISION] = 1 / generator.standard_exponential(p)
        columns[_CORRELATION], rows[_RESPONSE] = self.design.correlation[0], self.design.Y[0]
        # Chains start apart, so that R-hat can tell if they have not met.
        state = np.array([self.start, 0.0, 0.0])
        if not self.fixed:
            state[:_ACCEPTED] += generator.normal(0.0, 2.0), 1.0
        work = np.zeros((3, size, size)), np.empty((BLOCK_ROWS * (p > m), m)), np.arange(p)
        per_call = 1 + int(min(_WORK_PER_CALL / (1 + self.work), _CELLS_PER_CALL / (p + m)))

        def advance(rounds: int, every: int) -> Matrix:
            """Every so many draws of b, each followed by the noise and the prior's scale."""
            stored = []
            for done in range(0, rounds, per_call):
                checkpoint()
                k = min(per_call, rounds - done)
                normals = generator.standard_normal((k, 2 * p + (m if p > m else 0)))
                others = np.column_stack(
                    (
                        generator.standard_normal(k),
                        -generator.standard_exponential(k),
                        generator.chisquare(self.count, k),
                    )
                )
                draws = np.empty((k, p + 2))
                _advance(
                    *(self.vectors, self.gram, *self.model, state, columns, rows, *work),
                    *(normals, generator.random((k, p)), others, draws),
                )
                stored.append(draws[-done % every :: every].copy())
                tell(k)
            return np.vstack(stored)

        for _ in range(_WARM_UP // _ADAPTATION):
            state[_ACCEPTED] = 0.0
            advance(_ADAPTATION, _ADAPTATION)
            state[_STEP] *= math.exp(1.5 * (state[_ACCEPTED] / _ADAPTATION - _ACCEPTANCE))
        columns[_TOTAL] = 0.0
        draws = advance(n_draws, thinning)
        return Chain(columns[_TOTAL] / n_draws, draws[:, :p], draws[:, p], draws[:, p + 1])


@kernel
def _advance(
    vectors: Matrix,
    gram: Matrix,
    count: float,
    log_reach: float,
    floor: float,
    known_noise: float,
    known_variance: float,
    state: Vector,
    columns: Matrix,
    rows: Matrix,
    matrices: Stack,
    block: Matrix,
    positions: Indices,
    normals: Matrix,
    uniforms: Matrix,
    others: Matrix,
    draws: Matrix,
) -> None:
    """Take a round for each row of `draws`. A known value of 0 is to be sampled instead.

    `matrices` holds the factors for the spread and its proposal and, if wide, Z diag(local) Z'.
    """
    p, wide = len(vectors), len(block) > 0
    products = matrices[2] if wide else gram
    for i in range(len(draws)):
        if wide:
            fill_over_rows(products, vectors, positions, columns[_PRECISION], block)
        chosen, threshold, noise = 0, -np.inf, 0.0
        for trial in range(2 if state[_STEP] > 0 else 1):
            log_spread = state[_LOG_SPREAD] + trial * state[_STEP] * others[i, _PROPOSAL]
            spread, factor = math.exp(log_spread), matrices[trial]
            log_determinant = _factor(factor, products, columns, spread, wide)
            rss = max(_penalised_rss(factor, vectors, columns, rows, spread, wide), floor)
            given = known_noise if known_noise > 0 else known_variance / spread
            misfit = count * math.log(given) + rss / given if given > 0 else count * math.log(rss)
            # The prior of the spread makes the share of signal in the variance of y uniform.
            log_ratio = abs(log_spread + log_reach)
            density = -(log_determinant + misfit) / 2 - log_ratio
            density -= 2 * math.log1p(math.exp(-log_ratio))
            if trial == 0 or density > threshold:
                chosen, state[_LOG_SPREAD] = trial, log_spread
                noise = given if given > 0 else rss / others[i, _CHI_SQUARE]
                threshold = density + others[i, _LOG_UNIFORM]
        state[_ACCEPTED] += chosen

        spread, b = math.exp(state[_LOG_SPREAD]), draws[i, :p]
        _solve_mean(matrices[chosen], vectors, columns, rows, wide)
        _draw_deviation(b, matrices[chosen], vectors, columns, rows, spread, wide, normals[i, p:])
        add_multiple(columns[_TOTAL], 1.0, columns[_MEAN])
        for j in range(p):
            b[j] = columns[_MEAN, j] + math.sqrt(noise) * b[j]
        scale = math.sqrt(noise * spread / 2)
        _draw_locals(columns[_PRECISION], b, scale, normals[i], uniforms[i])
        draws[i, p], draws[i, p + 1] = noise, scale


@subroutine
def _factor(factor: Matrix, products: Matrix, columns: Matrix, spread: float, wide: bool) -> float:
    """Factor Z'Z + inverse(D) or, if wide, (I + Z D Z') / spread, where D = spread * diag(local).

    Returns the log determinant of I + Z D Z', less terms that the spread does not move.
    """
    size, jitter = len(factor), _JITTER
    while size > 0 and jitter < 1:
        for i in range(size):
            row, source = factor[i, i:], products[i, i:]
            for j in range(len(row)):
                row[j] = source[j]
            row[0] += max((1.0 if wide else columns[_PRECISION, i]) / spread, jitter * row[0])
        if cholesky(factor, 0, size, size):
            break
        jitter *= 100
    total = size * math.log(spread)
    for i in range(size):
        total += 2 * math.log(factor[i, i])
    return total


@subroutine
def _solve(factor: Matrix, values: Vector) -> None:
    forward_substitute(factor, len(factor), values)
    back_substitute(factor, len(factor), values)


@subroutine
def _solve_mean(factor: Matrix, vectors: Matrix, columns: Matrix, rows: Matrix, wide: bool) -> None:
    """The mean of b given the rest."""
    mean = columns[_MEAN]
    values, source = (rows[_IMAGE], rows[_RESPONSE]) if wide else (mean, columns[_CORRELATION])
    fill(values, 0.0)
    add_multiple(values, 1.0, source)
    _solve(factor, values)
    if wide:
        multiply_rows(mean, vectors, values)
        for j in range(len(mean)):
            mean[j] /= columns[_PRECISION, j]


@subroutine
def _penalised_rss(
    factor: Matrix, vectors: Matrix, columns: Matrix, rows: Matrix, spread: float, wide: bool
) -> float:
    """y' inverse(I + Z D Z') y, as a sum of squares, since a difference would cancel."""
    image, mean = rows[_IMAGE], columns[_MEAN]
    fill(image, 0.0)
    add_multiple(image, -1.0, rows[_RESPONSE])
    if wide:
        forward_substitute(factor, len(factor), image)
        return dot(image, image) / spread
    _solve_mean(factor, vectors, columns, rows, wide)
    add_rows(image, mean, vectors, 0, 0)
    penalty = 0.0
    for j in range(len(mean)):
        penalty += columns[_PRECISION, j] * mean[j] ** 2
    return dot(image, image) + penalty / spread


@subroutine
def _draw_deviation(
    b: Vector,
    factor: Matrix,
    vectors: Matrix,
    columns: Matrix,
    rows: Matrix,
    spread: float,
    wide: bool,
    normals: Vector,
) -> None:
    """Fill `b` with a draw from N(0, inverse(Z'Z + inverse(D))).

    If wide, that is the error of the conditional mean on data simulated from the prior.
    """
    precision, image = columns[_PRECISION], rows[_IMAGE]
    for j in range(len(b)):
        b[j] = normals[j] * (math.sqrt(spread / precision[j]) if wide else 1.0)
    if not wide:
        back_substitute(factor, len(b), b)
        return
    fill(image, 0.0)
    add_multiple(image, 1.0, normals[len(b) :])
    add_rows(image, b, vectors, 0, 0)
    _solve(factor, image)
    for j in range(len(b)):
        b[j] -= dot(image, vectors[j]) / precision[j]


@subroutine
def _draw_locals(
    precision: Vector, b: Vector, scale: float, normals: Vector, uniforms: Vector
) -> None:
    """Each 1 / local is inverse Gaussian: one of the two roots that a chi-square draw gives."""
    for j in range(len(b)):
        centre, shift = abs(b[j]) / (2 * scale), normals[j] ** 2 / 4
        larger = centre + shift + math.sqrt(shift * (shift + 2 * centre))
        first = uniforms[j] * (larger + centre) <= larger
        precision[j] = 1 / larger if first else larger / centre**2
