"""Whether Markov chains have mixed. Draws are (chains, draws, quantities)."""

import numpy as np
from scipy import fft

from shrinkpath.linalg.arrays import Stack, Vector

_BLOCK_CELLS = 2**20


def r_hat(draws: Stack) -> Vector:
    """The spread of all draws over that within half a chain. NaN for a constant."""
    within, overall = _variances(_halves(draws))
    return np.sqrt(overall / within)


def effective_size(draws: Stack) -> Vector:
    """How many independent draws would give a mean as precise. NaN for a constant."""
    blocks = np.array_split(draws, 1 + draws.size // _BLOCK_CELLS, axis=2)
    return np.concatenate([_effective_size(_halves(block)) for block in blocks])


def _effective_size(chains: Stack) -> Vector:
    count, length, _ = chains.shape
    within, overall = _variances(chains)
    spectrum = fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length, axis=1)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=0)
    covariance = fft.irfft(power, axis=0)[: length - length % 2] / (length - 1)
    correlation = 1 - (within - covariance) / overall
    # Sums of adjacent lags are positive and fall (Geyer). Where they stop doing so, noise begins.
    pairs = np.minimum.accumulate(np.maximum(correlation[::2] + correlation[1::2], 0.0))
    total = count * length
    return total / np.maximum(2 * pairs.sum(axis=0) - 1, 1 / np.log10(total))


def _halves(draws: Stack) -> Stack:
    half = draws.shape[1] // 2
    halves = np.concatenate((draws[:, :half], draws[:, -half:]))
    halves -= draws[0, 0]  # so that a constant has no variance at all
    return halves


def _variances(chains: Stack) -> tuple[Vector, Vector]:
    length = chains.shape[1]
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    within[within == 0] = np.nan
    return within, within * (length - 1) / length + chains.mean(axis=1).var(axis=0, ddof=1)
