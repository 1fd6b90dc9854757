"""How a method wants its problem posed."""

from dataclasses import dataclass, field
from typing import Literal

Needs = Literal["moments", "columns", "products", "dense"]


@dataclass(frozen=True)
class DesignOptions:
    """Positions are those of the user's encoded columns. Equal options can share a design."""

    fit_intercept: bool = True
    standardize: bool = True
    keep: tuple[int, ...] = ()
    """Always in the model, unpenalised. The design has them projected out."""
    exclude: tuple[int, ...] = ()
    every_level: bool = True
    """Whether a categorical input keeps all its columns, or one level is the reference."""
    penalty_factors: tuple[float, ...] = ()
    """If given, what each column's penalty is multiplied by."""
    stretch: tuple[float, ...] = ()
    """If given, what each column's scale is multiplied by."""
    needs: Needs = field(default="dense", compare=False)
    """What the method reads of large data: only each column's "moments", a few "columns" at a time,
    the cross-"products" of its shorter side, or a "dense" copy if it is wide.
    """
    single_fit: bool = field(default=False, compare=False)
    """Whether one fit is all that is wanted, so that no work on the design is shared."""
