"""A formula from the command line: columns, arithmetic and a fixed list of functions, and no other Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize

from jeffreys.data.formulas import parse

FUNCTIONS = (
    "C",
    "I",
    "abs",
    "center",
    "cos",
    "exp",
    "log",
    "log10",
    "log1p",
    "log2",
    "poly",
    "scale",
    "sin",
    "sqrt",
)
_OPERATORS = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitXor, ast.BitAnd, ast.BitOr
_LARGEST_DEGREE = 20
_SMALL_POWER = r"[\d.]+ \*\* \(?-?\d\d?(\.\d+)?\)?"
_BAR = r"\|([^()|]*)\)"


def code_columns(code: str) -> list[str]:
    """The columns that an expression such as ``log(x + 1)`` reads. Raises ValueError for any other Python."""
    quoted: dict[str, str] = {}

    def plain_name(match: re.Match[str]) -> str:
        quoted[name := f"_quoted_{len(quoted)}"] = match[1]
        return name

    def refusal() -> ValueError:
        return ValueError(
            f"{code!r} is not allowed in a formula, which may use columns, arithmetic, comparisons and the "
            f"functions {', '.join(FUNCTIONS)}; put `backticks` around a column name with spaces or symbols"
        )

    def columns(node: ast.expr) -> list[str]:
        match node:
            case ast.Name(name):
                return [quoted.get(name, name)]
            case ast.Attribute() if re.fullmatch(r"[\w.]+", dotted := ast.unparse(node)):
                return [dotted]  # A name such as Sepal.Length, which the file must then have.
            case ast.Constant(int() | float()):
                return []
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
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
            case ast.Call(ast.Name(function), [operand], []) if function in FUNCTIONS:
                return columns(operand)
        raise refusal()

    try:
        return columns(ast.parse(re.sub(r"`([^`]*)`", plain_name, code).strip(), mode="eval").body)
    except SyntaxError:
        raise refusal() from None


def named_columns(formula: str) -> list[str]:
    """The columns that a formula names, the response first, once all of its code is known to be allowed."""
    try:
        tokens = list(tokenize(formula))
    except FormulaicError as error:
        raise ValueError(f"cannot read the formula {formula!r}: {str(error).splitlines()[0]}") from None
    if not any("~" in token.token for token in tokens):
        raise ValueError(f'a formula is a response, then ~, then terms, as in "y ~ a + b", not {formula!r}')
    names = []
    for token in tokens:
        if token.kind is token.Kind.NAME:
            names.append(token.token)
        elif token.kind is token.Kind.PYTHON:
            names += code_columns(token.token)
    return list(dict.fromkeys(names))


def column_roles(formula: str, available: Sequence[str]) -> dict[str, str]:
    """For each column that the formula uses: "numbers", "labels" or "either"."""
    # The bars of an ANOVA's random terms name columns as a sum does.
    summed = re.sub(_BAR, r"+ \1)", re.sub(r"\(\s*0\s*\+(?=[^|]*\|)", "(", formula))
    response, terms = parse(summed, available)
    roles: dict[str, str] = {}
    for expression in [response, *(each for term in terms for each in term)]:
        for name in expression.columns:
            if expression.text in (f"C({name})", f"C(`{name}`)"):
                roles.setdefault(name, "labels")
            elif expression.text == name or re.search("[\"']", expression.text):
                roles[name] = "numbers" if roles.get(name) == "numbers" else "either"
            else:
                roles[name] = "numbers"
    return roles


def random_factors(formula: str) -> list[str]:
    """The columns after the bars of terms such as (1 | subject)."""
    return [name.strip(" `") for units in re.findall(_BAR, formula) for name in re.split("[:/]", units)]


def term_names(text: str) -> list[str]:
    """The terms in a sum such as "a * b + c". "1" is the intercept alone."""
    named_columns(f"~ {text}")
    try:
        return [":".join(factor.expr for factor in term.factors) for term in Formula(text) if term.degree]
    except (FormulaicError, AttributeError):
        raise ValueError(f'cannot read {text!r} as terms, such as "a + b + a:b", or "1" for none') from None
