"""exp and log as polynomials, good to a rounding or two. Loops vectorise these, but not libm's."""

import math

import numpy as np

from shrinkpath.runtime.kernel import formula

_LOG_2 = math.log(2)
# The first part has few digits, so its multiples are exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_MANTISSA_BITS, _BIAS = 52, 1023
# From here the floats are the integers, so an integer added to it appears in the last bits.
_WHOLE = 2.0**_MANTISSA_BITS
_WHOLE_BITS, _ROOT_HALF_BITS = np.array([_WHOLE, math.sqrt(0.5)]).view(np.int64).tolist()
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, 1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(19, 0, -2))


@formula
def exp(x: float) -> float:
    """For x up to 709. It is 0 below -708."""
    doublings = np.rint(x * (1 / _LOG_2))
    rest = x - doublings * _LOG_2_HIGH - doublings * _LOG_2_LOW
    total = 1 + rest * (1 + rest * _polynomial(_EXP_SERIES, rest))
    bits = np.float64(doublings + (_WHOLE + _BIAS)).view(np.int64) << _MANTISSA_BITS
    return 0.0 if x < -708 else total * np.int64(bits).view(np.float64)


@formula
def log(x: float) -> float:
    """For a positive, finite x."""
    bits = np.float64(x).view(np.int64)
    biased = np.uint64(bits - _ROOT_HALF_BITS + (_BIAS << _MANTISSA_BITS)) >> _MANTISSA_BITS
    near_one = np.int64(bits - ((np.int64(biased) - _BIAS) << _MANTISSA_BITS)).view(np.float64)
    doublings = np.int64(np.int64(biased) | _WHOLE_BITS).view(np.float64) - (_WHOLE + _BIAS)
    return doublings * _LOG_2 + _log_of_ratio((near_one - 1) / (near_one + 1))


@formula
def log1p(x: float) -> float:
    """For x from 0 to 1."""
    halved = 1.0 if x > math.sqrt(2) - 1 else 0.0
    return halved * _LOG_2 + _log_of_ratio((x - halved) / (x + 2 + halved))


@formula
def _log_of_ratio(s: float) -> float:
    """log((1 + s) / (1 - s)), for |s| up to 0.172."""
    return 2 * s * _polynomial(_ATANH_SERIES, s * s)


@formula
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """The highest power is odd, and comes first. Two short chains of sums are quicker than one."""
    odd, even = coefficients[0], coefficients[1]
    for i in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[i], even * (x * x) + coefficients[i + 1]
    return even + x * odd
