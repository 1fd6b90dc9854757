"""Families by name."""

from typing import Any

from shrinkpath.families.base import Family
from shrinkpath.families.binomial import Binomial
from shrinkpath.families.gamma import Gamma
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.huber import Huber
from shrinkpath.families.multinomial import Multinomial
from shrinkpath.families.poisson import Poisson
from shrinkpath.families.quantile import Quantile
from shrinkpath.families.tweedie import Tweedie

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        *(GAUSSIAN, Binomial(), Multinomial(), Poisson()),
        *(Gamma(), Tweedie(), Huber(), Quantile()),
    )
}


def as_family(given: Any) -> Family:
    """The family that a `family=` argument stands for."""
    if isinstance(given, str) and given in FAMILIES:
        return FAMILIES[given]
    if isinstance(given, Family):
        return given
    raise ValueError(
        f"family must be one of {', '.join(map(repr, FAMILIES))}, or an object such as Huber(), "
        f"Quantile(0.9) or Tweedie(1.5), not {given!r}."
    )


def as_parameter(family: Family) -> str | Family:
    """The `family=` argument that a user would write."""
    return family.name if FAMILIES[family.name] == family else family
