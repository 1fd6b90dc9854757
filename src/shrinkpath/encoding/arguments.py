"""The encoded columns that an argument such as `keep` or `penalty_factor` refers to."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import part_names
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.names import locate
from shrinkpath.linalg.arrays import Indices, Vector


def columns_of(encoding: Encoding, keep: Any, argument: str = "keep") -> Indices:
    """The encoded columns, ascending, of the terms with these names or positions.

    The name or position of an input that is no term itself stands for all terms that use it.
    """
    if keep is None:
        return np.empty(0, dtype=np.int64)
    items = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else keep
    terms = [k for item in items for k in _terms_meant(encoding, item, argument)]
    return np.flatnonzero(np.isin(encoding.structure.terms, terms))


def by_name(encoding: Encoding, values: Any, argument: str) -> list[tuple[Indices, Any]]:
    """Each value of a mapping, with the encoded columns that its key stands for.

    Inputs come first, then terms, then single columns, so that the narrower prevails.
    """
    rank = dict.fromkeys(encoding.names, 2) | dict.fromkeys(encoding.term_names, 1)
    return [
        (np.array([encoding.names.index(key)]), value)
        if rank.get(key) == 2
        else (columns_of(encoding, [key], argument), value)
        for key, value in sorted(values.items(), key=lambda item: rank.get(item[0], 0))
    ]


def per_column(encoding: Encoding, values: Any, argument: str = "penalty_factor") -> Vector:
    """A non-negative number for each encoded column.

    `values` has one number per term or per encoded column, or maps some of their names to
    numbers and leaves the rest at 1.
    """
    terms = encoding.structure.terms
    result = np.ones(len(terms))
    keys = [*values.keys()] if hasattr(values, "keys") else []
    if keys and not isinstance(values, Mapping) and {*encoding.term_names} >= {*map(str, keys)}:
        values = {str(key): value for key, value in values.items()}
    if isinstance(values, Mapping) or any(isinstance(key, str) for key in keys):
        for columns, value in by_name(encoding, values, argument):
            result[columns] = numeric.as_numbers([value], argument)[0]
    elif values is not None:
        given = numeric.as_numbers(values, argument)
        n_terms = len(encoding.given_terms or ()) or encoding.n_inputs
        noun = "term" if encoding.given_terms else "input"
        if given.shape not in ((n_terms,), terms.shape):
            raise ValueError(
                f"{argument} needs one number for each of {counted(n_terms, noun)}, "
                f"but its shape is {given.shape}."
            )
        result[:] = given[terms] if len(given) == n_terms else given
    if not (result >= 0).all():
        column = int(np.argmin(result >= 0))
        raise ValueError(
            f"{argument} must be 0 or more, but is {result[column]} for {encoding.names[column]!r}."
        )
    return result


def _terms_meant(encoding: Encoding, item: Any, argument: str) -> list[int]:
    if encoding.given_terms is None:
        return [_position(encoding, item, argument)]
    known = list(dict.fromkeys([*encoding.term_names, *encoding.inputs]))
    if isinstance(item, str) and item not in known and (parts := part_names(item)):
        # As a formula would spell it, such as "C(b):a" for the term "a:b".
        for k, term in enumerate(encoding.given_terms):
            if parts == {part.name for part in term.parts}:
                return [k]
    if isinstance(item, str) and item not in encoding.left_out:
        name = known[locate([item], known, argument)[0]]
    else:
        name = encoding.inputs[_position(encoding, item, argument)]
    exact = [k for k, term_name in enumerate(encoding.term_names) if term_name == name]
    return exact or [k for k, term in enumerate(encoding.given_terms) if name in term.inputs]


def _position(encoding: Encoding, item: Any, argument: str) -> int:
    if isinstance(item, str):
        if item in encoding.left_out:
            raise ValueError(f"{argument}: {item!r} is no input, as it {encoding.left_out[item]}.")
        return locate([item], encoding.inputs, argument)[0]
    if isinstance(item, bool) or not isinstance(item, int | np.integer):
        raise ValueError(f"{argument} takes column names or positions, not {item!r}.")
    if encoding.named and str(item) in encoding.inputs:  # a pandas label
        position = encoding.inputs.index(str(item))
        if (
            item != position
            and 0 <= item < encoding.n_inputs
            and not (encoding.left_out or encoding.formula)
        ):
            raise ValueError(
                f"{argument}: {item} is the label of one column and the position of another. "
                f"Give the label as text, such as '{item}'."
            )
        return position
    if encoding.formula is not None and encoding.named:
        raise ValueError(f"{argument}: with a formula, give terms by name, not {item!r}.")
    if encoding.left_out:
        raise ValueError(
            f"{argument}: leaving out {listed(encoding.left_out)} moved the positions. Use names."
        )
    if not -encoding.n_inputs <= item < encoding.n_inputs:
        inputs = counted(encoding.n_inputs, "input")
        raise ValueError(f"{argument}: there is no position {item} among {inputs}.")
    return int(item) % encoding.n_inputs
