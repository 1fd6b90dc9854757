"""How a method wants its problem posed."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class DesignOptions:
    """How to pose the problem. Positions are those of the user's encoded columns."""

    fit_intercept: bool = True
    standardize: bool = True
    keep: tuple[int, ...] = ()
    """Always in the model, unpenalised. The design has them projected out."""
    exclude: tuple[int, ...] = ()
    every_level: bool = True
    """Whether a factor keeps all its columns, or its commonest level is the reference."""
    needs: str = field(default="dense", compare=False)
    """What the method needs of large sparse data.

    Its "columns", a few at a time; the "products" of its shorter side; or a "dense" copy if wide.
    With "few columns" even tall dense data is left as rows, at the risk of `TooManyColumns`.
    """
    stretch: tuple[float, ...] = ()
    """If given, each column's scale is multiplied by its entry."""
