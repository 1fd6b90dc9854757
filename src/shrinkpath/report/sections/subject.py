"""What a report is about, in the units that its reader thinks in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.analysis.comparison import Comparison
from shrinkpath.analysis.residuals import Residuals, Rows
from shrinkpath.estimators.base import Estimator
from shrinkpath.estimators.effects import Effects
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.report.amounts import amount
from shrinkpath.report.blocks import Number
from shrinkpath.report.performance import Bands
from shrinkpath.runtime.lazy import lazy

MOST_RESPONSES = 12


class Outcomes(NamedTuple):
    """In the response's own units. With classes, a column of marks or chances for each class."""

    observed: Matrix
    predicted: Matrix
    weights: Vector


@dataclass(frozen=True)
class Subject:
    model: Estimator
    effects: Effects
    residuals: Residuals | None
    call: str
    asked: Sequence[str]
    """What a command's options did to the data."""
    result: Comparison | None = None
    rows: Rows | None = None

    @property
    def family(self) -> Family:
        return self.effects.family

    @lazy
    def responses(self) -> list[str]:
        return [self.effects.plain(name) for name in self.model.response_names_]

    @lazy
    def outcomes(self) -> Outcomes | None:
        if (residuals := self.residuals) is None:
            return None
        pair = [residuals.observed, residuals.predicted]
        if self.effects.is_log:
            pair = [np.exp(np.minimum(each, 300)) for each in pair]
        elif len(self.effects.classes) == 2 and pair[0].shape[1] == 1:
            pair = [np.hstack((1 - each, each)) for each in pair]
        return Outcomes(pair[0], pair[1], residuals.weights)

    @lazy
    def rare_events(self) -> Bands | None:
        """Groups of rows, if most rows have no event, so that one row's miss says nothing."""
        if self.outcomes is None or self.family.link_name != "log" or len(self.responses) > 1:
            return None
        observed, predicted, weights = self.outcomes
        is_rare = (observed == 0).mean() > 0.5
        return Bands.of(observed[:, 0], predicted[:, 0], weights) if is_rare else None

    @property
    def no_rows(self) -> str:
        """Why there are no outcomes."""
        if self.result is not None or self.call.startswith("shrinkpath"):
            return "The rows were read in blocks and not kept, so this cannot be shown."
        return "A model keeps no rows. To see this, give them: model.report(path, X, y)."

    def change(self, effect: float) -> Number:
        """A difference in the linear predictor: in units, in percent, or as a multiple of odds."""
        effect = float(np.clip(effect, -30, 30) if self.effects.is_ratio else effect)
        if self.family.has_classes:
            sign = "\N{MULTIPLICATION SIGN}" if effect >= 0 else "\N{DIVISION SIGN}"
            return Number(f"{sign}{amount(np.exp(abs(effect)))}")
        if self.effects.is_ratio:
            size = 100 * np.expm1(effect)
            text = f"{abs(size):,.{0 if abs(size) >= 999.95 else 1}f}%"
            text = f"{amount(round(abs(size), 3), 1)}%" if text == "0.0%" else text
        else:
            text = amount(abs(effect))
        sign = "" if text in ("0", "0%") else "+" if effect > 0 else "\N{MINUS SIGN}"
        return Number(sign + text)

    def moves(self, what: str, effect: float) -> str:
        """The same as a verb and its object."""
        if self.family.has_classes:
            verb = "multiplies" if effect >= 0 else "divides"
        else:
            verb = "raises" if effect >= 0 else "lowers"
        size = self.change(effect)
        return f"{verb} {what} by {size if size[0].isdigit() else size[1:]}"


def share(value: float) -> str:
    """In percent, and never rounded to all or nothing."""
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return f"{value:.1%}".replace(".0%", "%")


def quantity(value: float, digits: int = 4) -> str:
    """A value from the data, which keeps all its whole digits."""
    return amount(value, max(digits, len(f"{abs(value):.0f}"))).replace(
        ",", "" if abs(value) < 1e4 else ","
    )
