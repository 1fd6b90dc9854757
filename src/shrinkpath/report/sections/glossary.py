"""Explains each statistical term after the paragraph that first uses it."""

import re
from collections.abc import Sequence

from shrinkpath.report.blocks import Block, Card, Grid, Section, Styled, note
from shrinkpath.report.sections.subject import Subject

_ROOT = "Root error: the typical size of a miss, with large misses counting extra."
_ON_LOG_SCALE = " It is on the scale of the logarithm, where 0.1 means about 10%."
_TERMS = {
    r"root error|\(root ": _ROOT,
    r"mean squared error": "Mean squared error: the average of the squared misses.",
    r"deviance": "Deviance: how unlikely the model found what happened. Lower is better.",
    r"(Huber|quantile) loss": "Loss: the average cost of a miss, by the rule that the fit uses.",
    r"held out": "Held out: kept from the model while it is fitted, and then used to test it.",
    r"\bexposure\b": "Exposure: how long, or how much, each row was at risk.",
    r"\bfolds?\b": (
        "Folds: the rows are split into parts. Each part in turn is held out, and predicted from "
        "other parts."
    ),
    r"degrees of freedom": (
        "Degrees of freedom: roughly, how many numbers a model has to learn. A model that blends "
        "or shrinks its inputs can have far fewer of these than it has inputs."
    ),
    r"\bodds\b": (
        "Odds: the chance of a class, over the chance of another. Doubling even odds takes a "
        "chance of 50% to 67%. Plots show the log odds, on which 0.7 is a doubling."
    ),
    r"\blevels?\b": "Level: one of the values of an input that holds categories.",
    r"indicator column": "Indicator column: an added input that says which rows lacked a value.",
    r"\blog\(": "log: the model works with the logarithm, so that effects are percentages.",
}


def with_terms_explained(sections: Sequence[Section], subject: Subject) -> list[Section]:
    left = {
        pattern: text + _ON_LOG_SCALE * (text == _ROOT and subject.effects.is_log)
        for pattern, text in _TERMS.items()
    }

    if subject.model.offset_ is None:  # the word can then only be the name of a column
        del left[r"\bexposure\b"]

    def explained(block: Block) -> list[Block]:
        text = _text(block)
        used = [left.pop(pattern) for pattern in [*left] if re.search(pattern, text)]
        return [block, note(" ".join(used))] if used else [block]

    return [
        section._replace(blocks=[each for block in section.blocks for each in explained(block)])
        for section in sections
    ]


def _text(block: Block) -> str:
    if isinstance(block, Card | Grid):
        return " ".join(map(_text, block.items if isinstance(block, Grid) else block.blocks))
    return block.text if isinstance(block, Styled) else block if isinstance(block, str) else ""
