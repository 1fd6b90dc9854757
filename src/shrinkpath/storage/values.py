"""Arrays and records as plain JSON values, and back."""

import dataclasses
import math
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.encoding.encoding import Encoding
from shrinkpath.runtime.records import BY_TAG, TAGS

_ARRAY_KINDS = "biufU"


def to_plain(value: Any) -> Any:
    """`value` in JSON's types. An object with the key "type" stands for anything else."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Encoding):  # the file holds it once, at the top
        return {"type": "encoding"}
    if isinstance(value, np.ndarray):
        return _plain_array(value)
    if type(value) in TAGS:
        fields = {field: to_plain(getattr(value, field)) for field in _fields(type(value))}
        return {"type": "record", "tag": TAGS[type(value)], "fields": fields}
    if isinstance(value, Mapping):
        return {"type": "dict", "items": [[to_plain(k), to_plain(v)] for k, v in value.items()]}
    if isinstance(value, tuple):
        return {"type": "tuple", "items": [to_plain(item) for item in value]}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    raise TypeError(f"A {type(value).__name__} cannot be saved.")


def _plain_array(array: Any) -> dict[str, Any]:
    if array.dtype.kind not in _ARRAY_KINDS:
        raise TypeError(f"An array of {array.dtype} cannot be saved.")
    # The layout decides the order of sums in a product, and so the last digit of a prediction.
    order = "F" if np.isfortran(array) else "C"
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    plain = {"type": "array", "dtype": dtype, "shape": array.shape, "order": order}
    if array.dtype.kind != "f":
        return plain | {"values": array.ravel(order).tolist()}
    # Decimal digits would take twice the room and ten times as long.
    return plain | {"base64": b64encode(array.astype("<f8", copy=False).tobytes(order)).decode()}


def from_plain(value: Any, encoding: Encoding) -> Any:
    """The inverse of `to_plain`."""

    def restore(item: Any) -> Any:
        return from_plain(item, encoding)

    match value:
        case list():
            return [restore(item) for item in value]
        case {"type": "float", "value": text}:
            return float(text)
        case {"type": "encoding"}:
            return encoding
        case {"type": "array", "dtype": dtype, "shape": shape, "order": order}:
            if np.dtype(dtype).kind not in _ARRAY_KINDS:
                raise ValueError(f"an array cannot hold {dtype!r}")
            values = value["values"] if "base64" not in value else _decode(value["base64"])
            return np.array(values, dtype=dtype).reshape(shape, order=order)
        case {"type": "record", "tag": tag, "fields": fields}:
            require(tag in BY_TAG, f"{tag!r} is not a record of shrinkpath")
            return BY_TAG[tag](**{field: restore(item) for field, item in fields.items()})
        case {"type": "dict", "items": items}:
            return {restore(key): restore(item) for key, item in items}
        case {"type": "tuple", "items": items}:
            return tuple(restore(item) for item in items)
        case dict():
            raise ValueError(f"a value of type {value.get('type')!r} is unknown or incomplete")
    return value


def _decode(text: str) -> Any:
    return np.frombuffer(b64decode(text, validate=True), "<f8")


def _fields(kind: Any) -> list[str]:
    """The arguments of a dataclass or named tuple."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.init]
    return list(kind._fields)


def finite(values: Any, what: str) -> NDArray[np.float64]:
    array = np.array(values)
    require(array.dtype.kind in "fi" and np.isfinite(array).all(), f"{what} is not a number")
    return array.astype(np.float64)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
