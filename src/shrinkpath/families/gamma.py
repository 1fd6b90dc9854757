"""Positive amounts whose spread is proportional to their size."""

from dataclasses import dataclass

from shrinkpath.families.base import LogLinear, Unsuited, first
from shrinkpath.families.derivatives import GAMMA, Form
from shrinkpath.linalg.arrays import Vector
from shrinkpath.runtime.records import record


@record("gamma")
@dataclass(frozen=True)
class Gamma(LogLinear):
    name = "gamma"
    form = Form(GAMMA)

    def unsuited(self, y: Vector) -> Unsuited | None:
        advice = 'The gamma family needs values above 0. For zeros too, use family="tweedie".'
        negative = 'The gamma family needs values above 0. Use family="gaussian" or "huber".'
        return first(y < 0, negative) or first(y == 0, advice)
