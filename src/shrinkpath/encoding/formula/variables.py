"""The things that a formula adds and crosses: columns, and functions of them."""

import math
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from shrinkpath.encoding.formula.syntax import FormulaError, Node
from shrinkpath.encoding.terms.expression import FUNCTIONS, MOST_DEPTH, Expression, inputs_of
from shrinkpath.encoding.terms.number import Curve, Number
from shrinkpath.encoding.terms.poly import MOST_DEGREE, Poly
from shrinkpath.encoding.terms.spline import MOST_DF, Spline

_CURVES: dict[str, tuple[Callable[..., Curve], str, int, bool]] = {
    "poly": (Poly, "degree", MOST_DEGREE, True),
    "spline": (Spline, "df", MOST_DF, False),
}
"""Each one's term, the name and the limit of its size, and whether that has to be given."""


class Variable(NamedTuple):
    expression: Expression
    curve: str | None = None
    size: int | None = None

    @property
    def column(self) -> str | None:
        """Its name, if it is a column as it stands."""
        return self.expression if isinstance(self.expression, str) and not self.curve else None

    def term(self) -> Curve:
        """With everything still to learn."""
        if self.curve is None:
            return Number(self.expression)
        return _CURVES[self.curve][0](self.expression, self.size)


class VariableReader:
    """Reads variables from the tree of a formula, and notes what they say of each column."""

    def __init__(self, text: str, resolve: Callable[[str], str]) -> None:
        """`resolve` gives the column that a name means, or raises a ValueError."""
        self.text, self.resolve = text, resolve
        self.places: dict[str, int] = {}
        """Where each column is first named."""
        self.references: dict[str, tuple[str | None, int]] = {}
        """For each column in C(), the level that `ref` names, and where."""

    def fail(self, fault: str, node: Node) -> NoReturn:
        raise FormulaError(fault, self.text, node.position) from None

    def variable(self, node: Node) -> Variable:
        function = node.children[0].text if node.kind == "call" else None
        if function == "C":
            return Variable(self._categorical(node))
        if function not in _CURVES:
            return Variable(self.varying(node))
        _, keyword, most, required = _CURVES[function]
        x, size = self._arguments(node, keyword)
        if size is None and required:
            self.fail(f"give the {keyword}, as in {function}(x, 3).", node)
        whole = None if size is None else self.whole_number(size, f"the {keyword}", most)
        return Variable(self.varying(x), function, whole)

    def whole_number(self, node: Node, what: str, most: int) -> int:
        value = float(node.text) if node.kind == "NUMBER" else 0.0
        if not (1 <= value <= most and value.is_integer()):
            self.fail(f"{what} must be a whole number from 1 to {most}.", node)
        return int(value)

    def varying(self, node: Node) -> Expression:
        expression = self._arithmetic(node, 0)
        if not inputs_of(expression):
            self.fail("this names no column.", node)
        return expression

    def _column(self, node: Node) -> str:
        try:
            name = self.resolve(node.text.strip("`"))
        except ValueError as error:
            self.fail(str(error), node)
        self.places.setdefault(name, node.position)
        return name

    def _arithmetic(self, node: Node, depth: int) -> Expression:
        children = node.children
        depth += max(len(children) // 2, 1)  # a chain of sums nests too
        if depth > MOST_DEPTH:
            self.fail(f"the arithmetic is over {MOST_DEPTH} operations deep.", node)
        match node.kind:
            case "NAME" | "QUOTED":
                return self._column(node)
            case "NUMBER" if math.isfinite(float(node.text)):
                return float(node.text)
            case "group":
                return self._arithmetic(children[0], depth)
            case "signed":
                operand = self._arithmetic(children[1], depth)
                return ("negative", operand) if children[0].text == "-" else operand
            case "sum" | "product" | "power":
                result = self._arithmetic(children[0], depth)
                for operator, right in zip(children[1::2], children[2::2], strict=True):
                    operation = operator.text.replace("**", "^")
                    result = operation, result, self._arithmetic(right, depth)
                return result
            case "call":
                function = children[0].text
                if function == "C" or function in _CURVES:
                    self.fail(f"{function}() can only be a term, or part of a product.", node)
                if function != "I" and function not in FUNCTIONS:
                    known = ", ".join([*FUNCTIONS, "I", *_CURVES, "C"])
                    self.fail(f"there is no function {function!r}. Formulas have {known}.", node)
                operand = self._arithmetic(self._arguments(node, None)[0], depth)
                return operand if function == "I" else (function, operand)
        fault = "arithmetic takes columns, finite numbers, + - * / ^ and brackets."
        raise FormulaError(fault, self.text, node.position)

    def _arguments(self, call: Node, keyword: str | None) -> tuple[Node, Node | None]:
        """The first, and the optional one of this name."""
        function, *given = call.children
        usage = f"write {function.text}(x{f', {keyword}=...' if keyword else ''})."
        if not 1 <= len(given) <= (2 if keyword else 1) or given[0].kind == "keyword":
            self.fail(usage, call)
        second = given[1] if given[1:] else None
        if second is not None and second.kind == "keyword":
            name, second = second.children
            if name.text != keyword:
                self.fail(usage, name)
        return given[0], second

    def _categorical(self, call: Node) -> str:
        column, given = self._arguments(call, "ref")
        if column.kind not in ("NAME", "QUOTED"):
            self.fail("C() takes the name of a column.", column)
        name = self._column(column)
        earlier, _ = self.references.setdefault(name, (None, call.position))
        if given is not None:
            tokens = given.children if given.kind == "signed" else [given]
            if tokens[-1].kind not in ("TEXT", "NUMBER"):
                self.fail("ref takes a number, or a level in quotes.", given)
            level = "".join(t.text[1:-1] if t.kind == "TEXT" else t.text for t in tokens)
            if earlier not in (None, level):
                self.fail(f"{name!r} has the reference {earlier!r} already.", given)
            self.references[name] = level, given.position
        return name
