"""A formula from the command line: columns, arithmetic and a fixed list of functions, and no other Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from formulaic.parser.types import Token

from jeffreys.data.expressions import parse_code
from jeffreys.data.formulas import read_terms, sides, tokens

FUNCTIONS = (
    "C I abs center cos exp exp10 exp2 ifelse log log10 log1p log2 mean median poly scale sd sin sqrt tan"
)
_OPERATORS = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr
_LARGEST_DEGREE = 20
_SMALL_POWER = r"[\d.]+ \*\* \(?-?\d\d?(\.\d+)?\)?"


def code_columns(code: str) -> list[str]:
    """The columns that an expression such as ``log(x + 1)`` reads. Raises ValueError for any other Python."""

    def columns(node: ast.expr) -> list[str]:
        match node:
            case ast.Constant(int() | float()) | ast.Name("pi" | "TRUE" | "FALSE"):
                return []
            case ast.Name(name):
                return [name.strip("`")]
            case ast.Attribute() if re.fullmatch(r"[\w.]+", dotted := ast.unparse(node)):
                return [dotted]  # A name such as Sepal.Length, which the file must then have.
            case ast.UnaryOp(_, operand):
                return columns(operand)
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                found = columns(left) + columns(right)
                # Python would work out 9**9**9 to the last digit.
                if (
                    found
                    or not isinstance(operator, ast.Pow)
                    or re.fullmatch(_SMALL_POWER, ast.unparse(node))
                ):
                    return found
            case ast.Compare(left, [_], [right]):
                sides = [side for side in (left, right) if not isinstance(side, ast.Constant)]
                return [name for side in sides for name in columns(side)]
            case ast.Call(ast.Name("poly"), [operand, ast.Constant(int() as degree)], []):
                if degree <= _LARGEST_DEGREE:
                    return columns(operand)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS.split() and name != "poly":
                return [name for argument in arguments for name in columns(argument)]
        raise ValueError(
            f"{code!r} is not allowed in a formula, which may use columns, arithmetic, comparisons and the "
            f"functions {FUNCTIONS.replace(' ', ', ')}; put `backticks` around a column name with spaces or symbols"
        )

    return columns(parse_code(code))


def _columns(parts: Sequence[Token]) -> list[str]:
    names = []
    for token in parts:
        if token.kind is Token.Kind.NAME:
            names.append(token.token)
        elif token.kind is Token.Kind.PYTHON:
            names += code_columns(token.token)
    return list(dict.fromkeys(names))


def named_columns(formula: str) -> list[str]:
    """The columns that a formula names, the response first, once all of its code is known to be allowed."""
    response, right = sides(formula)
    return _columns([response, *tokens(right)])


def term_names(text: str) -> list[str]:
    _columns(tokens(text))
    return read_terms(text)
