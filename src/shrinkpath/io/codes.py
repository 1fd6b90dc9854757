"""Numbers that plainly stand for "no value", such as -9999 far from all the rest."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.missing import advise_na_values
from shrinkpath.encoding.na_values import NaValues, na_numbers

_FEWEST_VALUES = 8
# A value this often at the very end of a column is no chance extreme.
_REPEATED = 3
# How many times the range of the other values a code that is not repeated must lie beyond them.
_VERY_FAR = 3


def _usual_codes() -> dict[float, float]:
    """Each code, by its value in double and in single precision."""
    nines = [10**digits - 1 for digits in range(2, 11)]
    codes: list[float] = [nine - less for nine in nines for less in (0, 1, 2)]
    codes += [nine // 9 * digit for nine in nines for digit in (6, 7, 8)]
    codes += [float(f"{nine}.{'9' * digits}") for nine in nines[:5] for digits in (1, 2, 3)]
    # The ends of number types, and the fill values of gridded data.
    codes += [2**15 - 1, 2**16 - 1, 2**31 - 1, 1e20, 1e30, 1e35, 1e36, 1e37, 9.96921e36, 3.4e38]
    # A round number is a code only below zero: 1,000 is a common top dose.
    negative = [1, 7, 8, 9, 9.9, 9.99, 999.25, 2**15, 2**31, 3.4028235e38, 3.402823e38]
    negative += [digit * 10**power for digit in range(1, 10) for power in range(2, 7)]
    codes += [-code for code in codes + negative]
    return {float(np.float32(code)): code for code in codes} | {code: code for code in codes}


_CODES = _usual_codes()


@dataclass
class _Extent:
    """A column's range without the values that look like codes, and the counts of those."""

    low: float = math.inf
    high: float = -math.inf
    count: int = 0
    suspects: Counter[float] = field(default_factory=Counter)

    @classmethod
    def of(cls, column: pl.Series) -> "_Extent":
        column = column if column.dtype == pl.Float64 else column.rename("").cast(pl.Float64)
        low, high = column.min(), column.max()
        if not isinstance(low, float) or not isinstance(high, float) or math.isnan(low):
            return cls()
        if low not in _CODES and high not in _CODES:
            return cls(low, high, column.count())
        column = column.rename("").drop_nans().drop_nulls()
        suspect = column.is_in(list(map(float, _CODES)))
        rest = column.filter(~suspect).to_numpy()
        suspects: Counter[float] = Counter()
        for value, count in column.filter(suspect).value_counts().rows():
            suspects[_CODES[value]] += count
        return cls(rest.min(initial=math.inf), rest.max(initial=-math.inf), len(column), suspects)

    def merged(self, other: "_Extent") -> "_Extent":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Extent(low, high, self.count + other.count, self.suspects + other.suspects)

    def codes(self, declared: list[float]) -> list[float]:
        """Outwards from each end: the first suspect that stands apart, and all beyond it."""
        if self.count < _FEWEST_VALUES or not self.low < self.high:
            return []
        suspects = sorted(self.suspects.keys() - set(declared))
        below = [value for value in reversed(suspects) if value < self.low]
        above = [value for value in suspects if value > self.high]
        found = []
        for outwards, edge, far_end in (below, self.low, self.high), (above, self.high, self.low):
            for place, value in enumerate(outwards):
                repeated = sum(self.suspects[code] for code in outwards[place:]) >= _REPEATED
                distance = abs(value - edge) / abs(edge - far_end)
                # -1 next to 0 or 1 is a step on a scale.
                lone_sign = value < 0 <= self.low and not (value == -1 and self.low in (0, 1))
                if (repeated and (distance > 1 or lone_sign)) or (
                    not -99 < value < 100 and distance > _VERY_FAR
                ):
                    found += outwards[place:]
                    break
                edge = value
        return found


@dataclass
class Extents:
    """Of each numeric column. They merge, so the verdict does not depend on the blocks."""

    columns: dict[str, _Extent] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Iterable[pl.Series]) -> "Extents":
        return cls({c.name: _Extent.of(c) for c in columns if c.dtype.is_numeric()})

    def merged(self, other: "Extents") -> "Extents":
        both = {
            name: self.columns.get(name, _Extent()).merged(e) for name, e in other.columns.items()
        }
        return Extents(self.columns | both)

    def faults(self, na_values: NaValues) -> list[str]:
        """A line for each column that holds a code, and one of advice."""
        lines, spelt, declared = [], [], na_numbers(na_values)
        for name, extent in self.columns.items():
            if codes := extent.codes(declared):
                spelt += (texts := [f"{code:.12g}" for code in codes])
                rows = counted(sum(extent.suspects[code] for code in codes), "row")
                lines.append(
                    f"Column {name!r} has {' or '.join(texts)} in {rows}, apart from its other "
                    f"values ({extent.low:g} to {extent.high:g})."
                )
        advice = (
            f"If that is a code for a missing value, give {advise_na_values(dict.fromkeys(spelt))} "
            "to say so. If it is data, give an empty --na-values= instead."
        )
        return [*lines, advice] if lines else []
