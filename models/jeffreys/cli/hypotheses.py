"""Hypotheses typed as text, such as "Normal(0.3, 0.1).greater()". The text is parsed, and never run."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from jeffreys.cli.script import Code, jf

EFFECTS = (
    "Cauchy",
    "Normal",
    "StudentT",
    "Beta",
    "StretchedBeta",
    "Uniform",
    "InverseGamma",
    "Point",
    "Mixture",
)
NULLS = ("PointNull", "PeriNull", "PeriPointNull", "ShrinkingPeriNull", "IntervalNull")
PRIORS_ON_G = ("ZellnerSiow", "HyperG", "HyperGN", "CCH", "GPrior")
MODEL_PRIORS = ("BetaBinomial", "Bernoulli")
_CUTS = ("greater", "less", "between", "outside", "independent", "ordered")
_OPTIONAL_NUMBERS = ("Cauchy", "Normal", "StudentT", "PeriPointNull")
_COMMA_IN_NUMBER = re.compile(r"(?<![\w.])(\d+),(\d+)(?![\d.])")
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _folded(name: str) -> str:
    return re.sub("[-_ ]", "", name).casefold()


def is_named(text: str, names: tuple[str, ...]) -> bool:
    return _folded(text.partition("(")[0]) in map(_folded, names)


def _require_clear_commas(name: str, source: str) -> None:
    """Where later numbers are optional, a decimal comma would pass for the comma between two of them."""
    pair = _COMMA_IN_NUMBER.search(source)
    # Normal(0,1) is too common a way to write the standard prior to mean anything else.
    if pair and name in _OPTIONAL_NUMBERS and not source.endswith("(0,1)"):
        raise ValueError(
            f"{pair[0]} could be one number or two: write {pair[1]}.{pair[2]} with a decimal point, or "
            f"{pair[1]}, {pair[2]} with a space"
        )


def _require_plain(name: str, arguments: list[Any], named: dict[str, Any]) -> None:
    if name not in ("Mixture", "Terms") and list in map(type, [*arguments, *named.values()]):
        raise ValueError(f"{name} takes single numbers here")


def read_hypothesis(text: str, option: str, names: tuple[str, ...]) -> Code:
    """One of the named constructors, with its arguments and any cuts. Case and hyphens are ignored."""
    known = {_folded(name): name for name in names}

    def called(function: ast.expr, arguments: list[Any], named: dict[str, Any]) -> Any:
        match function:
            case ast.Name("sqrt"):
                return math.sqrt(*arguments)
            case ast.Name(name) | ast.Attribute(ast.Name("jf"), name) if _folded(name) in known:
                _require_plain(known[_folded(name)], arguments, named)
                return jf.call(known[_folded(name)], *arguments, **named)
            case ast.Attribute(prior, cut) if cut in _CUTS:
                return read(prior).call(cut, *arguments, **named)
            case ast.Attribute(_, cut):
                raise ValueError(f"there is no cut {cut!r}; use greater(), less(), between() or outside()")
        raise ValueError(f"{ast.unparse(function)!r} is not one of {', '.join(names)}")

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Constant(str() as label):
                return label
            case ast.Name("inf"):
                return math.inf
            case ast.List(items) | ast.Tuple(items):
                return [read(item) for item in items]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](read(operand))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](read(left), read(right))
            case ast.Call(function, arguments, keywords):
                name = known.get(_folded(ast.unparse(function).removeprefix("jf.")), "")
                _require_clear_commas(name, ast.get_source_segment(plain, node) or "")
                named = {str(each.arg): read(each.value) for each in keywords}
                return called(function, [read(each) for each in arguments], named)
        return called(node, [], {})

    plain = re.sub(r"^[A-Za-z-]+", lambda name: name[0].replace("-", ""), text.strip())
    hint = "; decimals take a point, not a comma" * bool(_COMMA_IN_NUMBER.search(text))
    try:
        found = read(ast.parse(plain, mode="eval").body)
        if isinstance(found, Code):
            return found
    except (SyntaxError, AttributeError):
        pass
    except (ValueError, TypeError, ArithmeticError) as error:
        cause = str(error).replace(".__init__()", "") + hint * isinstance(error, TypeError)
        raise ValueError(f"{option} {text!r}: {cause}") from None
    raise ValueError(
        f"{option} {text!r} is not of the form Name(numbers), for one of {', '.join(names)}{hint}"
    )
