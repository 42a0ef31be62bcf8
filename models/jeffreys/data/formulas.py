"""Reading a formula, and evaluating its variables on a data frame and on nothing else."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.algos.tokenize import tokenize
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from jeffreys.data.names import require_known

_ONE = "1 (the column)"  # The parser takes a column named 1 for the intercept, even in quotes.


class Marked(NamedTuple):
    """Values that `C(...)` has marked as a factor."""

    values: Any
    contrasts: Any = None
    levels: Sequence[Any] | None = None


FUNCTIONS: dict[str, Any] = {
    **{name: function for name, function in TRANSFORMS.items() if name not in {"hashed", "lag", "Q"}},
    **{name: getattr(np, name) for name in ("abs", "cos", "log1p", "sin", "sqrt")},
    "C": Marked,
}


class Expression:
    """A column, or Python code on columns, that stands as one variable in a formula."""

    def __init__(self, text: str, is_code: bool, available: Sequence[str]) -> None:
        self.text, self._state = text, dict[str, Any]()
        self._code: str | None = None
        self._aliases = {text: text}
        if is_code:
            self._code, self._aliases = _with_aliases(text, available)
        #: The data's columns that it reads.
        self.columns = list(dict.fromkeys(self._aliases.values()))
        for name in self.columns:
            require_known(name, available, "column")

    def evaluate(self, data: Mapping[str, pd.Series]) -> Any:
        """Its values. Transforms such as `scale` keep what they learned from the first data they saw."""
        if self._code is None:
            return data[self.text]
        # In double precision, so that a power cannot overflow an integer type or round a short float.
        # Booleans that had gaps are objects, and their products with numbers would pass for labels.
        values = {
            alias: data[name].astype(float) if data[name].dtype.kind in "iuf" else data[name].infer_objects()
            for alias, name in self._aliases.items()
        }
        scope = LayeredMapping(values, FUNCTIONS, {"_summand": _summand})
        try:
            with np.errstate(all="ignore"):
                result = stateful_eval(self._code, scope, {}, self._state, None)
        except Exception as error:
            hint = "; write powers with **" if "^" in self.text else ""
            raise ValueError(f"cannot evaluate {self.text} in the formula: {error}{hint}") from error
        return getattr(result, "__wrapped__", result)


def _summand(values: Any) -> Any:
    """Booleans as 0 and 1, since NumPy takes their sum for "or"."""
    return values.astype(float) if pd.api.types.is_bool_dtype(getattr(values, "dtype", object)) else values


def _with_aliases(code: str, available: Sequence[str]) -> tuple[str, dict[str, str]]:
    """Rewrite code so that each column has a plain name that no function has, and list those names."""
    aliases: dict[str, str] = {}

    def alias(name: str) -> str:
        aliases[plain := f"_column_{len(aliases)}"] = name
        return plain

    class Rename(ast.NodeTransformer):
        def visit_Call(self, node: ast.Call) -> ast.AST:
            if not isinstance(node.func, ast.Name):
                return self.generic_visit(node)
            if node.func.id == "Q" and node.args and isinstance(node.args[0], ast.Constant):
                return ast.Name(alias(str(node.args[0].value)))
            require_known(node.func.id, FUNCTIONS, "function")
            node.args = [self.visit(argument) for argument in node.args]
            node.keywords = [self.visit(keyword) for keyword in node.keywords]
            return node

        def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
            dotted = ast.unparse(node)
            return ast.Name(alias(dotted)) if dotted in available else self.generic_visit(node)

        def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
            self.generic_visit(node)
            if isinstance(node.op, ast.Add | ast.Sub):
                node.left = ast.Call(ast.Name("_summand"), [node.left], [])
            return node

        def visit_Name(self, node: ast.Name) -> ast.AST:
            known = node.id in aliases or (node.id in FUNCTIONS and node.id not in available)
            return node if known else ast.Name(alias(node.id))

    tree = ast.parse(re.sub(r"`([^`]*)`", lambda match: alias(match[1]), code).strip(), mode="eval")
    return ast.unparse(Rename().visit(tree)), aliases


def parse(formula: str, available: Sequence[str]) -> tuple[Expression, list[list[Expression]]]:
    """The response, and the variables of each term but the intercept, lower orders first."""
    expressions: dict[str, Expression] = {}

    def expression(factor: Any) -> Expression:
        method = factor.eval_method.value
        if method == "literal":
            raise ValueError(f"the formula has a bare {factor.expr}: write arithmetic within I(...)")
        if factor.expr not in expressions:
            expressions[factor.expr] = Expression(_text(factor), method == "python", available)
        return expressions[factor.expr]

    left, right = _sides(formula, available)
    response = expression(left)
    # The parser can miss a column within code, and would then leave the response among the terms of a dot.
    if any(_text(factor) in response.columns for term in right for factor in term.factors):
        right = _sides(formula, available, response.columns)[1]
    terms = [[expression(factor) for factor in term.factors] for term in right if term.degree]
    return response, terms


def _text(factor: Any) -> str:
    return str(factor.expr).replace(_ONE, "1")


def _sides(formula: str, available: Sequence[str], not_in_dot: Sequence[str] = ()) -> tuple[Any, Any]:
    """formulaic's factor for the response, and its terms on the right."""
    dot = [_ONE if name == "1" else name for name in available if name not in not_in_dot]
    try:
        # The parser passes over a misspelt name that is only subtracted, and reads x^2 as x.
        tokens = list(tokenize(formula))
        for token, following in itertools.zip_longest(tokens, map(str, tokens[1:])):
            if token.kind.value == "name":
                require_known(token.token, available, "column")
            if token.kind.value in ("name", "python") and following in ("^", "**"):
                raise ValueError(f"in a formula, powers make interactions: for a square write I({token}**2)")
        renamed = formula.replace("`1`", f"`{_ONE}`")
        parsed = Formula.from_spec(renamed, context={"__formulaic_variables_available__": dot})
    except (FormulaicError, SyntaxError) as error:
        hint = "; within code, Q('name') reads any column" if isinstance(error, SyntaxError) else ""
        raise ValueError(f"cannot read the formula {formula!r}: {str(error).splitlines()[0]}{hint}") from None
    left, right = getattr(parsed, "lhs", ()), getattr(parsed, "rhs", ())
    if isinstance(left, tuple) or isinstance(right, tuple) or len(left) != 1 or len(left[0].factors) != 1:
        raise ValueError(f"a formula is one response, then ~, then terms, as in 'y ~ a + b', not {formula!r}")
    if not any(term.degree == 0 for term in right):
        raise ValueError("every model has an intercept: remove the 0 or the -1 from the formula")
    return left[0].factors[0], right
