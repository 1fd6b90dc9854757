"""Amounts that are often exactly zero, such as the cost of a policy's claims."""

from dataclasses import dataclass

from shrinkpath.families.base import LogLinear, require_between
from shrinkpath.families.derivatives import TWEEDIE, Form
from shrinkpath.runtime.records import record


@record("tweedie")
@dataclass(frozen=True)
class Tweedie(LogLinear):
    """The family whose variance is proportional to ``mean ** power``, with the log link.

    Parameters
    ----------
    power : float, default 1.5
        Between 1, which is the Poisson, and 2, which is the gamma.
    """

    power: float = 1.5
    name = "tweedie"

    def __post_init__(self) -> None:
        require_between("power", self.power, 1, 2)

    @property
    def form(self) -> Form:
        return Form(TWEEDIE, float(self.power))
