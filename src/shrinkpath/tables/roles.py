"""Which columns of a frame are numbers, which are factors and which are of no use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from shrinkpath.tables import cells
from shrinkpath.tables.factor import Coded, level_key
from shrinkpath.tables.frame import Frame, Kind
from shrinkpath.tables.messages import counted, listed

# Above this many levels per filled cell, most rows would have a coefficient to themselves.
_NEARLY_UNIQUE = 0.6
_FEW_LEVELS = 10
# Each level is a dense column, so memory and time grow with the square of their number.
_MOST_LEVELS = 1000
_DECLARE = "give it a categorical type"


@dataclass
class Roles:
    inputs: list[int] = field(default_factory=list)
    """The positions in the frame of the columns that are used."""
    factors: dict[int, Coded] = field(default_factory=dict)
    """The categories among them, by their place in `inputs`. The others are numbers."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each remaining column is of no use."""
    notes: list[str] = field(default_factory=list)


def assign_roles(frame: Frame, positions: Sequence[int], categorical: Collection[int]) -> Roles:
    roles = Roles()
    spelt_numbers, codes = [], []
    for position in positions:
        kind, name = frame.kinds[position], frame.names[position]
        if kind is Kind.OTHER:
            roles.left_out[name] = "holds neither numbers nor text"
        elif kind is Kind.CATEGORY or position in categorical:
            roles.factors[len(roles.inputs)] = frame.levels(position, declared=True)
        elif kind is Kind.DATE:
            roles.left_out[name] = "holds dates or times"
        elif kind is Kind.TEXT:
            column = frame.levels(position, declared=False)
            text = frame.text(position)
            objection = _too_many_levels(column)
            advice = f"Correct the cell or, if the column holds categories, {_DECLARE}."
            if cells.read_numbers(text, advice=advice) is not None:
                # Any reader parses bare integers, so text of that kind was made on purpose.
                bare = text.count() and text.str.contains(r"^\d+$").all()
                if bare and frame.holds_strings(position) and not objection:
                    roles.factors[len(roles.inputs)] = column
                    codes.append(name)
                elif column.levels != [None]:
                    spelt_numbers.append(name)
            elif cells.looks_like_dates(cells.without_gaps(text)):
                roles.left_out[name] = "holds dates or times"
            elif objection:
                roles.left_out[name] = objection
            else:
                roles.factors[len(roles.inputs)] = column
        if name not in roles.left_out:
            roles.inputs.append(position)

    if spelt_numbers:
        roles.notes.append(f"Read the text in {listed(spelt_numbers)} as numbers.")
    if codes:
        roles.notes.append(f"Took {listed(codes)} as categories: the digits are stored as text.")
    alike = [
        frame.names[roles.inputs[place]]
        for place, column in roles.factors.items()
        if len(set(map(level_key, column.levels))) < len(column.levels)
    ]
    if alike:
        roles.notes.append(f"Kept apart levels of {listed(alike)} that are spelt nearly alike.")
    return roles


def _too_many_levels(column: Coded) -> str | None:
    n_levels = len(column.levels) - (None in column.levels)
    n_filled = int((column.codes < n_levels).sum())
    all_differ = n_levels == len(column.codes) > 3
    if all_differ or n_levels > max(_FEW_LEVELS, _NEARLY_UNIQUE * n_filled):
        return f"holds text that is nearly unique ({n_levels:,} values in {n_filled:,} rows)"
    if n_levels > _MOST_LEVELS:
        return f"has {counted(n_levels, 'level')}"
    return None


def refuse_left_out(roles: Roles) -> None:
    for name, reason in roles.left_out.items():
        raise ValueError(
            f"Column {name!r} {reason}. Drop it, derive numbers from it or, "
            f"to fit an effect for each value, {_DECLARE}."
        )
