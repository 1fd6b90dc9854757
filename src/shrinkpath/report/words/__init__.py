"""Every result in words. Each module registers the wording of some classes."""

from shrinkpath.report.words import (
    additive,
    bayesian,
    comparison,
    glm,
    least_squares,
    methods,
    selection,
)
from shrinkpath.report.words.fit import Wording, summarise, wording

__all__ = [
    "Wording",
    "additive",
    "bayesian",
    "comparison",
    "glm",
    "least_squares",
    "methods",
    "selection",
    "summarise",
    "wording",
]
