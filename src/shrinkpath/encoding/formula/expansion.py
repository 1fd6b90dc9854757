"""From a formula to its list of terms, each of which is a product of variables."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from shrinkpath.encoding.formula.syntax import FormulaError, Node, parse
from shrinkpath.encoding.formula.variables import Variable, VariableReader
from shrinkpath.encoding.names import locate
from shrinkpath.encoding.terms.expression import MOST_DEPTH, Expression, inputs_of, name_of

MOST_PRODUCTS = 10_000
# A long formula could otherwise make the same few products for minutes.
_MOST_STEPS = 1_000_000

_Terms = dict[frozenset[int], None]
"""An ordered set of terms. Their variables are numbered as they first appear in the formula."""


@dataclass(frozen=True)
class Formula:
    text: str
    response: Expression | None
    """The left side."""
    terms: tuple[tuple[Variable, ...], ...]
    """Main effects first, then products of two, and so on."""
    intercept: bool
    has_dot: bool
    places: dict[str, int]
    """Where in the text each column is first named."""
    references: dict[str, tuple[str | None, int]]
    """For each column in C(), the level that `ref` names, and where."""
    plain: dict[str, int]
    """Where columns are added as they stand."""

    @property
    def response_name(self) -> str | None:
        """Such as "log(price)"."""
        return None if self.response is None else name_of(self.response)

    @property
    def response_columns(self) -> tuple[str, ...]:
        return () if self.response is None else inputs_of(self.response)

    @property
    def columns(self) -> list[str]:
        """All that the text names, on either side. With `has_dot`, the others are inputs too."""
        return list(self.places)

    @property
    def categorical(self) -> list[str]:
        return list(self.references)

    @functools.cached_property
    def inputs(self) -> frozenset[str]:
        variables = {variable for term in self.terms for variable in term}
        return frozenset(name for variable in variables for name in inputs_of(variable.expression))

    def error(self, fault: str, column: str | None = None) -> FormulaError:
        """It points to where the column is named."""
        return FormulaError(fault, self.text, self.places.get(column or "", 0))


def parse_formula(text: Any) -> Formula:
    """Check a formula without any data, which leaves `.` empty and names as they are written."""
    if not isinstance(text, str):
        raise ValueError(f'formula must be text, such as "y ~ a + log(b)", not {text!r}.')
    return expand_formula(text, None, frozenset())


def part_names(text: str) -> set[str] | None:
    """The names of its parts, if `text` is one term of a formula."""
    try:
        terms = parse_formula(text).terms
    except FormulaError:
        return None
    return {variable.term().name for variable in terms[0]} if len(terms) == 1 else None


@functools.lru_cache(maxsize=8)  # each block of a stream asks again
def expand_formula(text: str, columns: tuple[str, ...] | None, taken: frozenset[str]) -> Formula:
    """`.` stands for the columns that neither the left side nor another argument has `taken`."""
    known = set(columns or ())

    def resolve(name: str) -> str:
        if columns is None or name in known:
            return name
        try:
            return columns[locate([name], columns, "formula")[0]]
        except ValueError as error:
            raise ValueError(str(error).removeprefix("formula: ")) from None

    left, right = _parsed(text)
    reader = _TermReader(text, resolve)
    response = None if left is None else reader.response(left)
    spent = taken.union(() if response is None else inputs_of(response))
    reader.dot = [name for name in columns or () if name not in spent]
    terms = sorted(reader.terms(right, outermost=True), key=len)
    if not terms and not (reader.has_dot and columns is None):
        reader.fail("it leaves no term to fit.", right)
    variables = list(reader.numbers)
    return Formula(
        text=text,
        response=response,
        terms=tuple(tuple(variables[k] for k in sorted(term)) for term in terms),
        intercept=reader.intercept,
        has_dot=reader.has_dot,
        places=reader.places,
        references=reader.references,
        plain=reader.plain,
    )


_parsed = functools.lru_cache(maxsize=8)(parse)


class _TermReader(VariableReader):
    def __init__(self, text: str, resolve: Callable[[str], str]) -> None:
        super().__init__(text, resolve)
        self.dot: list[str] = []
        self.numbers: dict[Variable, int] = {}
        self.plain: dict[str, int] = {}
        self.intercept, self.has_dot, self._steps = True, False, 0

    def response(self, node: Node) -> Expression:
        if node.kind not in ("NAME", "QUOTED", "call"):
            self.fail("the left side is one column, a function of it, or I(arithmetic).", node)
        return self.varying(node)

    def terms(self, node: Node, outermost: bool = False) -> _Terms:
        children = node.children
        if outermost or node.kind == "sum":
            return self._sum(children if node.kind == "sum" else (node,), outermost)
        match node.kind:
            case "group":
                return self.terms(children[0])
            case "DOT":
                self.has_dot = True
                self._spend(len(self.dot), node)
                return dict.fromkeys(self._alone(Variable(name)) for name in self.dot)
            case "NAME" | "QUOTED" | "call":
                variable = self.variable(node)
                if node.kind != "call" and variable.column:
                    self.plain.setdefault(variable.column, node.position)
                return {self._alone(variable): None}
            case "interaction":
                result = self.terms(children[0])
                for child in children[1:]:
                    result = self._cross({}, result, self.terms(child), child)
                return result
            case "product":
                result = self.terms(children[0])
                for operator, child in zip(children[1::2], children[2::2], strict=True):
                    if operator.text == "/":
                        self.fail("write a ratio as I(a / b), and nesting as a + a:b.", operator)
                    right = self.terms(child)
                    result = self._cross(result | right, result, right, operator)
                return result
            case "power":
                return self._power(*children)
        fault = "this is no term. Arithmetic goes in I(), and 0 or 1 in the outermost sum."
        raise FormulaError(fault, self.text, node.position)

    def _alone(self, variable: Variable) -> frozenset[int]:
        return frozenset([self.numbers.setdefault(variable, len(self.numbers))])

    def _sum(self, children: tuple[Node, ...], outermost: bool) -> _Terms:
        result: _Terms = {}
        n_products = 0
        for sign, child in zip(
            ["+", *(c.text for c in children[1::2])], children[::2], strict=True
        ):
            adds = sign == "+"
            while child.kind == "signed":
                adds, child = adds == (child.children[0].text == "+"), child.children[1]
            if outermost and child.kind == "NUMBER" and float(child.text) in (0, 1):
                self.intercept = adds == bool(float(child.text))
            elif adds:
                added = [term for term in self.terms(child) if term not in result]
                result.update(dict.fromkeys(added))
                n_products += _count_products(added)
                self._limit(n_products, child)
            else:
                plain, self.plain = self.plain, {}
                removed = [term for term in self.terms(child) if result.pop(term, True) is None]
                n_products -= _count_products(removed)
                self.plain = plain
        return result

    def _power(self, base: Node, operator: Node, exponent: Node) -> _Terms:
        result = terms = self.terms(base)
        order = self.whole_number(exponent, "the power", MOST_DEPTH)
        if base.kind not in ("group", "DOT") and order > 1:
            # R takes it for the variable itself, which is hardly ever what was meant.
            self.fail("^ crosses terms. Write a power as I(x^2) or poly(x, 2).", operator)
        for _ in range(order - 1):
            result, before = self._cross(dict(result), result, terms, operator), result
            if len(result) == len(before):
                break
        return result

    def _cross(self, result: _Terms, left: _Terms, right: _Terms, node: Node) -> _Terms:
        """`result`, with each product of a left and a right term added."""
        n_products = _count_products(result)
        for first in left:
            self._spend(len(right), node)
            added = {term: None for term in map(first.union, right) if term not in result}
            result.update(added)
            n_products += _count_products(added)
            self._limit(n_products, node)
        return result

    def _limit(self, n_products: int, node: Node) -> None:
        if n_products > MOST_PRODUCTS:
            self.fail(f"this expands to over {MOST_PRODUCTS:,} interactions.", node)

    def _spend(self, steps: int, node: Node) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            self.fail(f"this takes over {_MOST_STEPS:,} steps to expand. Simplify it.", node)


def _count_products(terms: Iterable[frozenset[int]]) -> int:
    return sum(len(term) > 1 for term in terms)
