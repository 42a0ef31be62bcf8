"""One coefficient of a design, or a linear contrast of its levels, cells and slopes, read from text."""

from __future__ import annotations

import ast
import math
import re
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.data.design import Design
from jeffreys.data.marginals import Marginals, Setting
from jeffreys.data.names import find_level

_TRENDS = ("linear", "quadratic", "cubic", "quartic")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FORMS = "write it as 'age', 'dose[2] - dose[1]', 'linear(dose)' or 'dose[2] - dose[1] | supp[OJ]'"


class _Name(NamedTuple):
    """A level, trend or slope of one variable, as weights on its levels or columns."""

    variable: str
    weights: Array
    #: Its label among the design's coefficients, if it is one.
    label: str | None = None


class Contrast:
    """What `TermStudy.effect` tests.

    Attributes
    ----------
    row : array
        The weight of each column of the design.
    slopes : list of str
        The columns of numbers that it is a slope on. A difference of means has none.
    unit : float
        What standardises it, apart from σ: those columns' SDs, over the total weight on one side. Else 1.
    formula : str
        The text, with what `unit` multiplies it by.
    groups : (label, label) or None
        The first and the second, if it is a difference of two levels.
    """

    def __init__(self, design: Design, text: str, *, standardised: bool) -> None:
        if not isinstance(text, str):
            raise ValueError(f"an effect is named by text, unlike {text!r}: {_FORMS}")
        self.design, self.text, self.standardised = design, text.strip(), standardised
        self._marginals, self._remarks = Marginals(design), dict[str, None]()
        weights, products = self._read()
        rows = np.array([self._row(names) for names in products])
        row, size = weights @ rows, np.abs(weights) @ np.abs(rows)
        if abs(row[0]) > 1e-9 * np.abs(weights).sum():
            raise ValueError(
                f"the weights of the levels in {text!r} sum to {row[0]:.6g}, and a contrast's sum to 0: {_FORMS}"
            )
        if np.all(np.abs(row) <= 1e-12 * size):
            raise ValueError(
                f"{text!r} is zero in every model of {design.formula}: it cancels, or needs a further term"
            )
        self.row = row[1:]
        self._standardise(weights, products)

    def _standardise(self, weights: Array, products: list[list[_Name]]) -> None:
        levels = self._marginals.factors
        factors = list(dict.fromkeys(n.variable for names in products for n in names if n.variable in levels))
        slopes = [{str(n.label): n for n in names if n.variable not in levels} for names in products]
        cells: Any = sum(
            weight * self._marginals.level_weights(_setting(names), factors)
            for weight, names in zip(weights, products, strict=True)
        )
        self.slopes, self.unit, self.groups = list(slopes[0]), 1.0, None
        self.formula = f"({self.text})" if len(products) > 1 or "|" in self.text else self.text
        if self.slopes and len(products) == 1:
            self.formula = f"(the slope of {self.text})"
        if not any(slopes) and np.count_nonzero(held := np.abs(cells) > 1e-12 * np.abs(cells).max()) == 2:
            ends = np.argwhere(held)[np.argsort(-cells[held])]
            differing = np.flatnonzero(ends[0] != ends[1])
            self.groups = [":".join(str(levels[factors[k]][end[k]]) for k in differing) for end in ends]
        if not self.standardised:
            return
        if any(each.keys() != slopes[0].keys() for each in slopes):
            raise ValueError(
                f"{self.text!r} mixes different units, and so has no standardised form: pass standardised=False, "
                "and a prior in the data's units"
            )
        side = float(np.abs(cells).sum() + abs(np.sum(cells))) / 2
        for label, name in slopes[0].items():
            values = self.design.variables[name.variable].values @ name.weights
            centred = values - np.average(values, weights=self.design.weights)
            self.unit *= math.sqrt(np.average(centred**2, weights=self.design.weights))
            self.formula += f" × SD({label})"
        self.unit /= side
        self.formula += "" if math.isclose(side, 1) else f" / {side:.6g}"

    @property
    def remarks(self) -> list[str]:
        """What the text leaves unsaid, such as the order of a trend's levels."""
        return list(self._remarks)

    def is_like(self, other: Contrast) -> bool:
        spellings = {("".join(each.text.split()), each.standardised) for each in (self, other)}
        return len(spellings) == 1

    def matrix(self, design: Design) -> Array:
        """The columns that `row` weighs, at the rows of a design with the same formula."""
        return self.design.matrix(None if design is self.design else design.frame())

    def _row(self, names: list[_Name]) -> Array:
        if all(name.label for name in names):
            labels = {name.variable: str(name.label) for name in names}
            for term, variables in self.design.fixed_terms.items():
                if set(variables) == set(labels):
                    column = ":".join(labels[name] for name in variables)
                    if column in self.design.columns[term]:
                        return np.array([0.0, *(each == column for each in self.design.column_names)])
        return self._marginals.row(_setting(names))

    def _read(self) -> tuple[Array, list[list[_Name]]]:
        """The weight and the names of each product, such as a[x]:b[y], in the text."""
        if self.text in self._marginals.covariates and self.design.columns.get(self.text) == [self.text]:
            return np.ones(1), [[_Name(self.text, np.ones(1), self.text)]]
        products: list[list[_Name]] = []
        code, rest = "", self.text
        while rest := rest.lstrip():
            name, length = self._first_name(rest)
            if name and code.endswith(":"):
                code = code[:-1]
                products[-1].append(name)
            elif name:
                code += f" p{len(products)}"
                products.append([name])
            elif symbol := re.match(rf"{_NUMBER}(?![\w\[])|[-+*/()|]" + "|:" * bool(products), rest):
                code, length = code + " " * (symbol[0] != ":") + symbol[0], symbol.end()
            else:
                raise self._unknown(rest)
            rest = rest[length:]
        code, bar, condition = code.partition("|")
        if bar:
            require(
                condition.strip() == f"p{len(products) - 1}", f"one level or cell follows the bar: {_FORMS}"
            )
            given = products.pop()
            is_level = all(
                each.variable in self._marginals.factors and each.weights.min() == 0 for each in given
            )
            require(is_level, f"one level or cell follows the bar, and no slope or difference: {_FORMS}")
            products = [names + given for names in products]
        if any(len(_setting(names)) < len(names) for names in products):
            raise ValueError(f"{self.text!r} sets one variable twice: {_FORMS}")
        weights = _linear_weights(code, len(products))
        if weights is None:
            raise ValueError(f"{self.text!r} is not a weighted sum of levels, cells or slopes: {_FORMS}")
        return weights, products

    @cached_property
    def _names(self) -> dict[str, _Name]:
        found: dict[str, _Name] = {}
        for name in self._marginals.covariates:
            labels = self.design.variables[name].coding(True)[0]
            found |= {
                each: _Name(name, row, each) for each, row in zip(labels, np.eye(len(labels)), strict=True)
            }
        for alias, name in self._marginals.aliases.items():
            levels = self._marginals.factors[name]
            found |= {
                f"{alias}[{each}]": _Name(name, row)
                for each, row in zip(levels, np.eye(len(levels)), strict=True)
            }
            labels, coding = self.design.variables[name].coding(True)
            if coding is not None and self.design.columns.get(name) == labels and labels[0] not in found:
                # Each coefficient is this contrast of the levels' means.
                contrasts = np.linalg.pinv(coding - coding.mean(0))
                for label, row in zip(labels, contrasts, strict=True):
                    found[alias + label.removeprefix(name)] = _Name(name, row, label)
                if len(labels) == 1:
                    found[alias] = _Name(name, contrasts[0], labels[0])
        return found

    def _first_name(self, text: str) -> tuple[_Name | None, int]:
        """The name that the text starts with, and its length there."""
        aliases = self._marginals.aliases
        spelt = re.sub(r"^`([^`]+)`", r"\1", text)
        skipped, starts = len(text) - len(spelt), sorted(filter(spelt.startswith, self._names), key=len)
        if starts and not re.match(r"[\w.\[(]", spelt[len(starts[-1]) :]):
            name = self._names[starts[-1]]
            if starts[-1] in aliases:
                self._remarks[f"{starts[-1]} is {name.label}"] = None
            return name, len(starts[-1]) + skipped
        for alias, factor in aliases.items():
            if trend := re.match(rf"({'|'.join(_TRENDS)})\(\s*`?{re.escape(alias)}`?\s*\)", text):
                return _Name(factor, self._trend(factor, trend[1])), trend.end()
            if level := re.match(rf"{re.escape(alias)}\[\s*['\"]?([^\]]*?)['\"]?\s*\]", spelt):
                levels = self._marginals.factors[factor]
                if (found := find_level(level[1], levels)) is not None:
                    return _Name(factor, np.eye(len(levels))[levels.index(found)]), level.end() + skipped
        return None, 0

    def _trend(self, factor: str, kind: str) -> Array:
        """An orthogonal polynomial over equally spaced levels, whose positive weights sum to 1."""
        levels, degree = self._marginals.factors[factor], _TRENDS.index(kind) + 1
        require(
            len(levels) > degree,
            f"a {kind} trend needs at least {degree + 1} levels of {factor}",
            len(levels),
        )
        self._require_ordered(factor)
        self._remarks[f"the trend is over {', '.join(map(str, levels))} in equal steps"] = None
        weights = np.linalg.qr(np.vander(np.linspace(-1, 1, len(levels)), degree + 1, increasing=True))[0][
            :, -1
        ]
        return np.asarray(2 * weights / np.abs(weights).sum() * np.sign(weights[-1]))

    def _require_ordered(self, factor: str) -> None:
        """Text is sorted by the alphabet, which puts high before low and medium."""
        levels = self._marginals.factors[factor]
        if len(levels) < 3 or not all(isinstance(each, str) for each in levels) or levels != sorted(levels):
            return
        columns = [
            self.design.data.get(alias) for alias, name in self._marginals.aliases.items() if name == factor
        ]
        numbers = [[float(each) for each in re.findall(_NUMBER, level)] for level in levels]
        is_numbered = len({re.sub(_NUMBER, "", level) for level in levels}) == 1 and numbers == sorted(
            numbers
        )
        if not is_numbered and not any(
            getattr(getattr(each, "dtype", None), "ordered", False) for each in columns
        ):
            raise ValueError(
                f"a trend needs the levels' order, and those of {factor} are in the alphabet's, {levels[:20]}: "
                "make the column an ordered categorical, or write the weights out"
            )

    def _unknown(self, text: str) -> ValueError:
        marginals = self._marginals
        known = [label for label, name in self._names.items() if label == name.label]
        known += [f"{name}[{level}]" for name, levels in marginals.factors.items() for level in levels]
        name = re.split(r"\s[-+*/|]|(?<=\])", text)[0]
        listed = ", ".join(known[:60]) + ", ..." * (len(known) > 60)
        return ValueError(f"there is no level or coefficient {name!r}; the names are: {listed}; {_FORMS}")


def _setting(names: list[_Name]) -> Setting:
    return {name.variable: name.weights for name in names}


def _linear_weights(code: str, count: int) -> Array | None:
    """The weights of p0, p1, ... in some arithmetic. None unless it is their weighted sum."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return np.eye(count)[int(name[1:])]
            case ast.Constant(number):
                return float(str(number))
            case ast.UnaryOp(sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(left, sign, right):
                first, second = value(left), value(right)
                if isinstance(sign, (ast.Add, ast.Sub)) and np.ndim(first) == np.ndim(second):
                    return first + second if isinstance(sign, ast.Add) else first - second
                if isinstance(sign, ast.Mult) and np.ndim(first) + np.ndim(second) < 2:
                    return first * second
                if isinstance(sign, ast.Div) and not np.ndim(second) and second:
                    return first / second
        raise SyntaxError

    try:
        weights = value(ast.parse(code.strip(), mode="eval").body)
    except SyntaxError:
        return None
    return weights if np.ndim(weights) and np.isfinite(weights).all() else None
