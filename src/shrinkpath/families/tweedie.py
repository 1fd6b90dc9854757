"""Amounts that are often exactly zero, such as the cost of a policy's claims."""

from dataclasses import dataclass

from shrinkpath.families.base import LogLinear, Values, exp, require_between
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

    def deviance(self, y: Values, eta: Values) -> Values:
        return self.deviance_and_residual(y, eta)[0]

    def residual(self, y: Values, eta: Values) -> Values:
        falling, rising = self._parts(y, eta)
        return falling - rising

    def deviance_and_residual(self, y: Values, eta: Values) -> tuple[Values, Values]:
        (falling, rising), low, high = self._parts(y, eta), self.power - 1, 2 - self.power
        return 2 * (falling / low + rising / high - y**high / (low * high)), falling - rising

    def curvature(self, y: Values, eta: Values) -> Values:
        falling, rising = self._parts(y, eta)
        return (self.power - 1) * falling + (2 - self.power) * rising

    def variance(self, mean: Values) -> Values:
        return mean**self.power

    def _parts(self, y: Values, eta: Values) -> tuple[Values, Values]:
        return y * exp((1 - self.power) * eta), exp((2 - self.power) * eta)
