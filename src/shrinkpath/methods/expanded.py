"""Paths whose fits are linear in columns of their own making, and not in the sample's."""

from dataclasses import dataclass, field
from typing import NamedTuple

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.methods.path import DesignPath, Predictor


class StandIn(NamedTuple):
    """What a path is scored on where the rows are too many, or are not held."""

    rows: Dataset
    """A share of each fold."""
    linear: DesignPath
    """One linear fit on the same design, whose error is known on all the rows too."""


@dataclass(frozen=True)
class ExpandedPath(DesignPath):
    """A fold's statistics cannot score it, so it is scored through its `predictor` alone."""

    stand_in: StandIn | None = field(default=None, kw_only=True)

    def predictor(self, design: Design) -> Predictor:
        raise NotImplementedError
