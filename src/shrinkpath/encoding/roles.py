"""Which columns of a frame are numbers, which are factors and which are of no use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from shrinkpath.encoding import cells
from shrinkpath.encoding.categorical import FEW_LEVELS, MOST_LEVELS, Coded, level_key
from shrinkpath.encoding.frame import Frame, Kind
from shrinkpath.encoding.messages import DECLARE_CATEGORICAL, HOLDS_DATES, RowError, counted, listed
from shrinkpath.linalg.arrays import Matrix

# Above this many levels per filled cell, most rows would have a coefficient to themselves.
_NEARLY_UNIQUE = 0.6


@dataclass
class Roles:
    inputs: list[int] = field(default_factory=list)
    """The positions in the frame of the columns that are used."""
    factors: dict[int, Coded] = field(default_factory=dict)
    """The categories among them, by position. The others are numbers."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each remaining column is of no use."""
    notes: list[str] = field(default_factory=list)

    @property
    def numeric(self) -> list[int]:
        return [position for position in self.inputs if position not in self.factors]

    def refuse_left_out(self) -> None:
        if faults := [f"Column {name!r} {reason}." for name, reason in self.left_out.items()]:
            raise ValueError(
                f"{' '.join(faults)} Drop such a column, derive numbers from it or, "
                f"to fit an effect for each value, {DECLARE_CATEGORICAL}."
            )

    def leave_out_empty(self, numbers: Matrix, names: Sequence[str]) -> Matrix:
        """Take the numeric inputs that have no value out of the roles and out of `numbers`."""
        empty = [j for j in np.flatnonzero(np.isnan(numbers[0])) if np.isnan(numbers[:, j]).all()]
        for position in np.take(self.numeric, empty) if empty else ():
            self.inputs.remove(position)
            self.left_out[names[position]] = "has no values"
        return np.delete(numbers, empty, axis=1) if empty else numbers


def assign_roles(frame: Frame, positions: Sequence[int], categorical: Collection[int]) -> Roles:
    if not categorical and frame.kinds.count(Kind.NUMBER) == len(frame.kinds):
        return Roles(list(positions))
    roles = Roles()
    spelt_numbers, codes, faults = [], [], []
    for position in positions:
        kind, name = frame.kinds[position], frame.names[position]
        if kind is Kind.OTHER:
            roles.left_out[name] = "holds neither numbers nor text"
        elif kind is Kind.CATEGORY or position in categorical:
            roles.factors[position] = frame.levels(position, declared=True)
        elif kind is Kind.DATE:
            roles.left_out[name] = HOLDS_DATES
        elif kind is Kind.TEXT:
            column = frame.levels(position, declared=False)
            text = frame.text(position)
            objection = frame.objection(position) or _too_many_levels(column)
            try:
                numbers = cells.read_numbers(text)
            except RowError as fault:
                faults.append(fault)
                continue
            if numbers is not None:
                # Any reader parses bare integers, so text of that kind was made on purpose.
                bare = text.count() and cells.nameless(text).str.contains(r"^\d+$").all()
                if bare and frame.holds_strings(position) and not objection:
                    roles.factors[position] = column
                    codes.append(name)
                elif column.levels != [None]:
                    spelt_numbers.append(name)
            elif cells.looks_like_dates(cells.without_missing(text)):
                roles.left_out[name] = HOLDS_DATES
            elif objection:
                roles.left_out[name] = objection
            else:
                roles.factors[position] = column
        if name not in roles.left_out:
            roles.inputs.append(position)

    if faults:
        first, others = faults[0], (f"{other.fault}. {other.advice}" for other in faults[1:])
        raise RowError(first.fault, first.row, "\n".join([first.advice, *others]))
    if spelt_numbers:
        roles.notes.append(f"Read the text in {listed(spelt_numbers)} as numbers.")
    if codes:
        roles.notes.append(f"Took {listed(codes)} as categories: the digits are stored as text.")
    alike = [
        frame.names[position]
        for position, column in roles.factors.items()
        if len(set(map(level_key, column.levels))) < len(column.levels)
    ]
    if alike:
        roles.notes.append(f"Kept apart levels of {listed(alike)} that are spelt nearly alike.")
    return roles


def _too_many_levels(column: Coded) -> str | None:
    n_levels = len(column.levels) - (None in column.levels)
    n_filled = int((column.codes < n_levels).sum())
    all_differ = n_levels == len(column.codes) > 3
    if all_differ or n_levels > max(FEW_LEVELS, _NEARLY_UNIQUE * n_filled):
        return f"holds text that is nearly unique ({n_levels:,} values in {n_filled:,} rows)"
    if n_levels > MOST_LEVELS:
        return f"has {counted(n_levels, 'level')}"
    return None
