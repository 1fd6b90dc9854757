"""From the text of a formula to a tree, and errors that point into the text."""

import functools
from typing import Any, NamedTuple

from shrinkpath.encoding.terms.expression import MOST_DEPTH

MOST_CHARACTERS = 200_000
_CONTEXT = 60

# The operators bind as in R. One grammar serves terms and arithmetic, as it does there.
_GRAMMAR = r"""
    formula: [sum] "~" sum | sum
    ?sum: product (SIGN product)*
    ?product: interaction (TIMES interaction)*
    ?interaction: signed (":" signed)*
    ?signed: SIGN signed | power
    ?power: atom (POWER signed)?
    ?atom: NAME | QUOTED | NUMBER | TEXT | DOT | group | call
    group: "(" sum ")"
    call: NAME "(" (argument ("," argument)*)? ")"
    ?argument: sum | keyword
    keyword: NAME "=" sum

    SIGN: "+" | "-"
    POWER.2: "^" | "**"
    TIMES: "*" | "/"
    NUMBER.3: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
    NAME.2: /[^\W0-9][\w.]*|\.[\w.]+/
    DOT: "."
    QUOTED: /`[^`]+`/
    TEXT: /'[^']*'|"[^"]*"/
    %ignore /\s+/
"""


class FormulaError(ValueError):
    """A fault at one place in a formula."""

    def __init__(self, fault: str, text: str, position: int) -> None:
        super().__init__(fault, text, position)
        self.fault, self.text, self.position = fault, text, position

    def __str__(self) -> str:
        start = max(self.position - _CONTEXT, 0)
        shown = self.text[start : self.position + _CONTEXT]
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        pointer = " " * (self.position - start) + "^"
        return f"formula, at character {self.position + 1}: {self.fault}\n  {shown}\n  {pointer}"


class Node(NamedTuple):
    kind: str
    """A rule of the grammar, or in capitals a token."""
    position: int
    text: str = ""
    children: tuple["Node", ...] = ()


def parse(text: str) -> tuple[Node | None, Node]:
    """The left side, if there is one, and the right side."""
    from lark import UnexpectedCharacters, UnexpectedToken

    if len(text) > MOST_CHARACTERS:
        raise FormulaError(f"it is over {MOST_CHARACTERS:,} characters long.", text, 0)
    try:
        *left, right = _parser().parse(text).children
    except (UnexpectedCharacters, UnexpectedToken) as error:
        fault, position = _explain(error, text)
    else:
        return _node(left[0], text) if left and left[0] is not None else None, _node(right, text)
    # Raised here, it has no link to lark's error, which cannot be pickled to another process.
    raise FormulaError(fault, text, position)


def _explain(error: Any, text: str) -> tuple[str, int]:
    position, token = error.pos_in_stream, getattr(error, "token", None)
    if token is None:
        return f"{text[position]!r} has no meaning here. Put an odd name in `backticks`.", position
    if token.type == "$END":
        return "it ends too early.", len(text)
    advice = " Join terms with +, and put a name with spaces in `backticks`."
    return f"{str(token)!r} was not expected.{advice if token.type == 'NAME' else ''}", position


@functools.cache
def _parser() -> Any:
    from lark import Lark

    return Lark(_GRAMMAR, start="formula", parser="lalr", lexer="basic", propagate_positions=True)


def _node(parsed: Any, text: str, depth: int = 0) -> Node:
    if isinstance(parsed, str):
        token: Any = parsed
        return Node(token.type, token.start_pos, str(token))
    position = parsed.meta.start_pos
    if depth > MOST_DEPTH:
        raise FormulaError(f"it nests over {MOST_DEPTH} levels deep.", text, position)
    children = tuple(_node(child, text, depth + 1) for child in parsed.children)
    return Node(str(parsed.data), position, children=children)
