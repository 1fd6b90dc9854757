"""Paths whose fits are linear in columns of their own making, and not in the sample's."""

from dataclasses import dataclass

from shrinkpath.design.base import Design
from shrinkpath.methods.path import DesignPath, Predictor


@dataclass(frozen=True)
class ExpandedPath(DesignPath):
    """A fold's statistics cannot score it, so it is scored through its `predictor` alone."""

    def predictor(self, design: Design) -> Predictor:
        raise NotImplementedError
