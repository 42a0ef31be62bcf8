"""One variable of a formula: a column, or code on columns, evaluated on a data frame and on nothing else.

Code is Python, except where R would read the same text another way. There it has R's meaning, or is refused.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from jeffreys.data.names import require_known


@dataclass
class Factor:
    """Values that `C(...)` has marked as labels."""

    values: Any
    contrasts: Any = None
    _: KW_ONLY
    levels: Sequence[Any] | None = None


def _number(values: Any) -> Any:
    """Booleans as 0 and 1, since NumPy takes their sum for "or"."""
    return values.astype(float) if pd.api.types.is_bool_dtype(getattr(values, "dtype", object)) else values


def _log(x: Any, base: Any = math.e) -> Any:
    return np.log(_number(x)) / np.log(base)


def _truth(values: Any) -> Any:
    return _compare(operator.ne, values, 0)


def _compare(test: Any, first: Any, second: Any) -> Any:
    """Python holds "1" unequal to 1, where R converts one to the other."""
    if len({pd.api.types.infer_dtype(np.ravel(side)) == "string" for side in (first, second)}) > 1:
        raise ValueError("it compares text with a number")
    return test(first, second)


_UNARY = ("abs", "cos", "exp", "exp2", "log10", "log1p", "log2", "sin", "sqrt", "tan")
FUNCTIONS: dict[str, Any] = {
    **{name: function for name, function in TRANSFORMS.items() if name not in {"hashed", "lag", "Q"}},
    **{name: getattr(np, name) for name in _UNARY},
    "C": Factor,
    "log": _log,
    "exp10": lambda x: 10.0**x,
    "ifelse": lambda test, yes, no: np.where(_truth(test), yes, no),
    "mean": lambda x: np.mean(x),
    "median": lambda x: np.median(x),
    "sd": lambda x: np.std(x, ddof=1),
}
CONSTANTS = {"TRUE": True, "FALSE": False, "pi": np.pi}
_ELSEWHERE = {
    "offset": "give it to GLM as offset=, or subtract it from the response",
    "cbind": "a formula has one response; give GLM the successes, with trials=",
    **dict.fromkeys(
        ["factor", "ordered", "relevel"], "write C(x), or C(x, levels=[...]) to order the levels"
    ),
    "Error": "name the subject in an Anova's random=",
}
_HELPERS = {
    "_number": _number,
    "_truth": _truth,
    "_compare": _compare,
    "_eq": operator.eq,
    "_ne": operator.ne,
}
# Python's keywords bind as loosely as R's symbols do.
_RESPELT = {"^": "**", "&": " and ", "|": " or ", "!": " not ", "as.factor": "factor"}
# R allows these as names, and Python does not.
_R_NAME = r"\b(?:class|from|global|import|lambda|pass|return|yield|[A-Za-z_][\w.]*\.[0-9][\w.]*)\b"
_TO_RESPELL = re.compile(rf"""'[^']*'|"[^"]*"|`[^`]*`|[\^&|]|!(?!=)|\bas\.factor\b|(?P<name>{_R_NAME})""")


def parse_code(code: str) -> ast.expr:
    """The syntax tree of plain Python that means the same. A quoted name keeps its backticks."""
    quoted: dict[str, str] = {}

    def respelt(match: re.Match[str]) -> str:
        if match[0].startswith("`") or match["name"]:
            quoted[name := f"_quoted_{len(quoted)}"] = f"`{match[0].strip('`')}`"
            return name
        return _RESPELT.get(match[0], match[0])

    class Restore(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            return ast.Name(quoted.get(node.id, node.id))

        def visit_Call(self, node: ast.Call) -> ast.AST:
            if ast.unparse(node.func) == "factor" and len(node.args) == 1:
                node.func = ast.Name("C")
            return self.generic_visit(node)

        def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
            joined, *others = map(self.visit, node.values)
            for other in others:
                joined = ast.BinOp(
                    joined, ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), other
                )
            return joined  # type: ignore[no-any-return]

        def visit_Not(self, node: ast.Not) -> ast.AST:
            return ast.Invert()

    try:
        tree: ast.expr = Restore().visit(ast.parse(_TO_RESPELL.sub(respelt, code).strip(), mode="eval").body)
    except SyntaxError as error:
        raise ValueError(
            f"cannot read {code.strip()} in the formula: {error.msg}; put an unusual column name in `backticks`"
        ) from None
    return tree


class Expression:
    """A column, or code on columns, that stands as one variable in a formula.

    Attributes
    ----------
    text : str
        Its name, which is the same however the code was spaced.
    columns : list of str
        The data's columns that it reads.
    """

    def __init__(self, text: str, is_code: bool, available: Collection[str]) -> None:
        self.text, self._state = text, dict[str, Any]()
        self._code: str | None = None
        self._aliases = {text: text}
        if is_code:
            tree, rewriter = parse_code(text), _Rewriter(available)
            self.text = ast.unparse(tree)
            self._code, self._aliases = ast.unparse(rewriter.visit(tree)), rewriter.aliases
        self.columns = list(dict.fromkeys(self._aliases.values()))
        for name in self.columns:
            require_known(name, available, "column")

    @property
    def is_marked_column(self) -> bool:
        """Whether it is a column as it stands, within C(...)."""
        return bool(re.fullmatch(r"C\(_column_0(,.*)?\)", self._code or ""))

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
        scope = LayeredMapping(values, FUNCTIONS, CONSTANTS, _HELPERS)
        try:
            with np.errstate(all="ignore"):
                result = stateful_eval(self._code, scope, {}, self._state, None)
        except Exception as error:
            raise ValueError(f"cannot evaluate {self.text} in the formula: {error}") from error
        return getattr(result, "__wrapped__", result)


class _Rewriter(ast.NodeTransformer):
    """Gives each column a plain name that no function has, and each operator operands of its own type."""

    def __init__(self, available: Collection[str]) -> None:
        self._available, self.aliases = available, dict[str, str]()

    def _column(self, name: str) -> ast.Name:
        self.aliases[alias := f"_column_{len(self.aliases)}"] = name
        return ast.Name(alias)

    def _operand(self, node: ast.expr, sign: ast.AST) -> ast.expr:
        is_logical = isinstance(sign, ast.BitAnd | ast.BitOr | ast.Invert)
        return ast.Call(ast.Name("_truth" if is_logical else "_number"), [self.visit(node)], [])

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_known = (node.id in FUNCTIONS or node.id in CONSTANTS) and node.id not in self._available
        return node if is_known else self._column(node.id.strip("`"))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)
        return self._column(dotted) if dotted in self._available else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        function = getattr(np, name[3:], None) if name.startswith("np.") else FUNCTIONS.get(name)
        if isinstance(function, np.ufunc) and len(node.args) > function.nin:
            # NumPy would take a further argument for the place to write its result.
            raise ValueError(f"{ast.unparse(node)} has too many arguments; for a base, write log(x, base)")
        if not isinstance(node.func, ast.Name):
            return self.generic_visit(node)
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self._column(str(node.args[0].value))
        if name in _ELSEWHERE:
            raise ValueError(f"{ast.unparse(node)} cannot stand in the formula: {_ELSEWHERE[name]}")
        require_known(name, FUNCTIONS, "function")
        return ast.Call(node.func, [*map(self.visit, node.args)], [*map(self.visit, node.keywords)])

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        if (short := ast.unparse(node.value)) in ("T", "F") and short not in self._available:
            return ast.keyword(node.arg, ast.Constant(short == "T"))
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.value, ast.Name) or ast.unparse(node.value) in self._available:
            raise ValueError(
                f"{ast.unparse(node)} is ambiguous, as R counts rows from 1 and Python from 0: write the number"
            )
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        return ast.BinOp(self._operand(node.left, node.op), node.op, self._operand(node.right, node.op))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        return ast.UnaryOp(node.op, self._operand(node.operand, node.op))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node.ops:
            case [ast.Eq() | ast.NotEq() as sign]:
                test = ast.Name("_eq" if isinstance(sign, ast.Eq) else "_ne")
                return ast.Call(ast.Name("_compare"), [test, node.left, *node.comparators], [])
        return node
