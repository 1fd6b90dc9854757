"""Counts."""

from dataclasses import dataclass

from shrinkpath.families.base import LogLinear
from shrinkpath.families.derivatives import POISSON, Form
from shrinkpath.runtime.records import record


@record("poisson")
@dataclass(frozen=True)
class Poisson(LogLinear):
    """y need not be whole, so rates with weights serve as well as counts with exposures."""

    name = "poisson"
    form = Form(POISSON)
    has_dispersion = False
