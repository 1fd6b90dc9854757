"""The part of a model file that says how to encode new rows."""

import importlib.util
import math
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.terms.base import describe_term
from shrinkpath.encoding.terms.kinds import restore_terms
from shrinkpath.linalg.arrays import Matrix
from shrinkpath.storage.values import finite, require

ENCODING_KEYS = (
    *("inputs", "named", "left_out", "library"),
    *("na_values", "units", "no_header", "formula", "terms"),
)


def describe_encoding(encoding: Encoding) -> dict[str, Any]:
    """The top-level keys of a model file, of `ENCODING_KEYS`, that `restore_encoding` reads."""
    optional = {
        "na_values": list(encoding.na_values),
        "units": encoding.units,
        "no_header": encoding.no_header,
        "formula": encoding.formula,
        "terms": [describe_term(term) for term in encoding.given_terms or ()],
    }
    return {
        "inputs": _describe_inputs(encoding),
        "named": encoding.named,
        "left_out": encoding.left_out,
        "library": encoding.library,
        **{key: value for key, value in optional.items() if value},
    }


def _describe_inputs(encoding: Encoding) -> list[dict[str, Any]]:
    fills = iter([] if encoding.fills is None else encoding.fills.tolist())
    ranges = iter([] if encoding.ranges is None else encoding.ranges.T.tolist())
    indicators = set(encoding.indicators)
    inputs: list[dict[str, Any]] = []
    for position, name in enumerate(encoding.inputs):
        if factor := encoding.factors.get(position):
            inputs.append({"name": name, "levels": factor.levels, "shares": factor.shares.tolist()})
        else:
            fill = next(fills, None)
            inputs.append({"name": name, "fill": fill, "indicator": position in indicators})
            if (limits := next(ranges, None)) and not math.isnan(limits[0]):
                inputs[-1]["range"] = limits
    return inputs


def restore_encoding(document: dict[str, Any]) -> Encoding:
    inputs = document["inputs"]
    names = [entry["name"] for entry in inputs]
    require(all(isinstance(name, str) for name in names), "the name of an input is not text")
    factors = {j: _restore_factor(entry) for j, entry in enumerate(inputs) if "levels" in entry}
    numeric = {j: entry for j, entry in enumerate(inputs) if j not in factors}
    indicators = tuple(j for j, entry in numeric.items() if entry["indicator"])
    fills = [entry["fill"] for entry in numeric.values()]
    imputes = bool(indicators) or any(fill is not None for fill in fills)
    has_pandas = document["library"] == "pandas" and importlib.util.find_spec("pandas")
    na_values, formula = document.get("na_values", []), document.get("formula")
    valid = isinstance(na_values, list) and all(isinstance(code, str) for code in na_values)
    require(valid, "na_values is no list of text")
    no_header = document.get("no_header", False)
    require(isinstance(no_header, bool), "no_header is neither true nor false")
    encoding = Encoding(
        n_inputs=len(inputs),
        input_names=names if document["named"] else None,
        library="pandas" if has_pandas else "polars",
        factors=factors,
        fills=finite(fills, "a fill value") if imputes else None,
        indicators=indicators,
        left_out=dict(document["left_out"]),
        na_values=tuple(na_values),
        units={str(name): str(unit) for name, unit in document.get("units", {}).items()},
        no_header=no_header,
        ranges=_restore_ranges(list(numeric.values())),
    )
    if "terms" not in document:
        return encoding
    encoding = encoding.with_terms(restore_terms(document["terms"], encoding.term_of_input))
    if formula is None:
        return encoding
    return replace(encoding, formula=formula, intercept=parse_formula(formula).intercept)


def _restore_ranges(inputs: list[dict[str, Any]]) -> Matrix | None:
    ranges = np.full((2, len(inputs)), np.nan)
    for column, entry in enumerate(inputs):
        if "range" in entry:
            ranges[0, column], ranges[1, column] = finite(entry["range"], "a range")
    return None if np.isnan(ranges).all() else ranges


def _restore_factor(entry: dict[str, Any]) -> Categorical:
    levels, shares = entry["levels"], finite(entry["shares"], "a share")
    valid = all(isinstance(level, str | None) for level in levels)
    require(valid and shares.shape == (len(levels),), f"the levels of {entry['name']!r} are wrong")
    return Categorical(levels, shares)
