"""From the terms of a formula to those of an encoding, with no redundant columns."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import Formula
from shrinkpath.encoding.formula.syntax import FormulaError
from shrinkpath.encoding.formula.variables import Variable
from shrinkpath.encoding.messages import listed
from shrinkpath.encoding.terms.base import Term
from shrinkpath.encoding.terms.expression import inputs_of
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.learning import Reduce, learn_terms
from shrinkpath.encoding.terms.product import Product
from shrinkpath.linalg.arrays import IndexMatrix

MOST_PRODUCT_COLUMNS = 100_000


def apply_formula(formula: Formula, plain: Encoding, reduce: Reduce, notes: list[str]) -> Encoding:
    """`plain` has a term for each input. Adds to `notes`."""
    used = dict.fromkeys(variable for term in formula.terms for variable in term)
    parts = {v: _part(v, formula, plain) for v in used if v.column not in plain.left_out}
    crossed = [term for term in formula.terms if all(variable in parts for variable in term)]
    if not crossed:
        raise formula.error(f"it has no term without {listed(plain.left_out)}.")
    n_columns = sum(math.prod(parts[v].width for v in term) for term in crossed if len(term) > 1)
    if n_columns > MOST_PRODUCT_COLUMNS:
        raise formula.error(f"its interactions have over {MOST_PRODUCT_COLUMNS:,} columns.")

    learnt = learn_terms(list(parts.values()), reduce, plain.fills is not None)
    notes += [
        f"{part.name} has {part.width} of its {asked.width} columns, for want of distinct values."
        for asked, part in zip(parts.values(), learnt, strict=True)
        if part.width < asked.width
    ]
    parts = dict(zip(parts, learnt, strict=True))
    terms = _code([tuple(parts[v] for v in term) for term in crossed], formula.intercept)
    return replace(plain.with_terms(terms), formula=formula.text, intercept=formula.intercept)


def _part(variable: Variable, formula: Formula, plain: Encoding) -> Term:
    if variable.column is None:
        term = variable.term()
        for name in inputs_of(variable.expression):
            if isinstance(plain.term_of_input(name), Factor):
                fault = f"{term.name} needs numbers, but {name!r} holds categories."
                raise formula.error(fault, name)
        return term
    part = plain.term_of_input(variable.column)
    level, position = formula.references.get(variable.column, (None, 0))
    if level is None or not isinstance(part, Factor):
        return part
    (reference,) = part.categorical.find([level]).tolist()
    if reference < 0 or not part.categorical.shares[reference]:
        levels = listed(np.compress(part.categorical.shares > 0, part.categorical.labels).tolist())
        fault = f"no row of {part.name!r} has the level {level!r}. Its levels are {levels}."
        raise FormulaError(fault, formula.text, position)
    return replace(part, reference=reference)


def _code(products: list[tuple[Term, ...]], intercept: bool) -> list[Term]:
    """Each term gets the columns that the earlier ones do not span.

    A combination of levels is omitted if an earlier term, with the same numeric parts, has all the
    factors that are not at their reference level. What is left spans what treatment contrasts do.
    """
    earlier: defaultdict[frozenset[Term], list[set[Factor]]] = defaultdict(list)
    omissions: list[IndexMatrix | None] = []
    contrasted: set[Factor] = set()
    for parts in products:
        factors = [part for part in parts if isinstance(part, Factor)]
        numeric = frozenset(parts).difference(factors)
        spanned = {frozenset(other.intersection(factors)) for other in earlier[numeric]}
        earlier[numeric].append(set(factors))
        # Where only the constant is spanned, each fit leaves out a reference level by itself.
        if not spanned or (intercept and not numeric and not any(spanned)):
            omissions.append(None)
        else:
            omissions.append(_spanned_levels(factors, spanned))
            contrasted.update(factors)
    contrasted.update(
        part
        for parts in products
        if any(isinstance(part, Factor) and part.reference is not None for part in parts)
        for part in parts
        if isinstance(part, Factor)
    )
    # A main effect has to be measured from the same level as its interactions.
    fixed: dict[Term, Term] = {f: replace(f, reference=_reference(f)) for f in contrasted}
    return [
        fixed.get(parts[0], parts[0])
        if len(parts) == 1 and omitted is None
        else Product(tuple(fixed.get(part, part) for part in parts), omitted)
        for parts, omitted in zip(products, omissions, strict=True)
    ]


def _reference(factor: Factor) -> int:
    """By default the commonest level. Rounding must not decide between equally common ones."""
    if factor.reference is not None:
        return factor.reference
    shares = factor.categorical.shares
    return int(np.argmax(shares >= shares.max() * (1 - 1e-12)))


def _spanned_levels(factors: list[Factor], spanned: set[frozenset[Factor]]) -> IndexMatrix:
    found = np.zeros([factor.width for factor in factors], dtype=bool)
    for free in spanned:
        found[tuple(slice(None) if f in free else _reference(f) for f in factors)] = True
    return np.argwhere(found)
