"""Numbers as they are said in a sentence."""

import math

import numpy as np

from shrinkpath.linalg.arrays import Vector


def amount(value: float, digits: int = 3) -> str:
    """Rounded, with its thousands marked, and never in scientific notation."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{round(value, decimals):,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if decimals > 0 else text


def percent(share: float) -> str:
    return f"{amount(100 * share, 2)}%" if abs(share) >= 1e-4 else "under 0.01%"


def quantile(values: Vector, weights: Vector, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
