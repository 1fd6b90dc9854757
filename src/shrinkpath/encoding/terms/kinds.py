"""The kinds of term that a saved model may hold."""

from collections.abc import Callable
from typing import Any

from shrinkpath.encoding.terms.base import Term
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.number import Number
from shrinkpath.encoding.terms.poly import Poly
from shrinkpath.encoding.terms.polyline import Polyline
from shrinkpath.encoding.terms.product import Product
from shrinkpath.encoding.terms.spline import Spline

KINDS: dict[str, type[Term]] = {
    "number": Number,
    "factor": Factor,
    "poly": Poly,
    "spline": Spline,
    "polyline": Polyline,
    "product": Product,
}


def restore_terms(saved: list[Any], term_of_input: Callable[[str], Term]) -> list[Term]:
    """Equal descriptions give one object, so that products compute a shared part once."""
    restored: dict[str, Term] = {}

    def restore(entry: Any) -> Term:
        if isinstance(entry, str):
            return term_of_input(entry)
        if entry["kind"] not in KINDS:
            raise ValueError(f"there is no kind of term {entry['kind']!r}")
        if (key := repr(entry)) not in restored:
            restored[key] = KINDS[entry["kind"]].restore(entry, restore)
        return restored[key]

    return [restore(entry) for entry in saved]
