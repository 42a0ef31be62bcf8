"""The design matrix of a formula on a data frame."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from jeffreys.arrays import Array, Rows
from jeffreys.data.codes import AS_WRITTEN
from jeffreys.data.expressions import Expression, Factor
from jeffreys.data.formulas import Formula, RandomTerm, Term, margins, read_terms, sides
from jeffreys.data.frames import as_frame, read_column
from jeffreys.data.names import INTERCEPT, require_known

MAX_COLUMNS = 5000


class Variable:
    """One variable of a formula: numbers in one or more columns, or a factor.

    Attributes
    ----------
    levels
        A factor's observed levels, in category order or else sorted. None for numbers.
    values
        For a factor, each row's index into `levels`; for numbers, an array (row, column).
    """

    def __init__(self, expression: Expression, data: Mapping[str, pd.Series], rows: Rows) -> None:
        self.name, self._expression = expression.text, expression
        self.levels: list[Any] | None = None
        self._contrasts: Any = None
        raw = expression.evaluate(data)
        if isinstance(raw, Factor) or _is_factor(raw):
            marked = raw if isinstance(raw, Factor) else Factor(raw)
            observed = pd.Categorical(marked.values).remove_unused_categories().categories
            ordered = observed if marked.levels is None else [x for x in marked.levels if x in observed]
            self.levels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in ordered]
            self._contrasts = marked.contrasts
        self.values, self._fitted = self._checked(raw, rows), data

    def evaluate(self, data: Mapping[str, pd.Series], rows: Rows) -> Any:
        """`values` for new rows."""
        if not self._is_row_by_row:
            raise ValueError(
                f"{self.name} depends on the other rows, so it would mean something else for new ones: "
                "write its constants as numbers, or use center(...) or scale(...), which keep theirs"
            )
        return self._checked(self._expression.evaluate(data), rows)

    @cached_property
    def _is_row_by_row(self) -> bool:
        """Whether rows taken alone keep their values, as they do not in ``I(x - x.mean())``."""
        if self._expression.columns == [self.name]:
            return True
        spread = np.ptp(self.values, axis=0)
        for row in [*self.values.argmin(0, keepdims=True).flat, *self.values.argmax(0, keepdims=True).flat]:
            alone = {name: self._fitted[name].iloc[[row]] for name in self._expression.columns}
            try:
                values = self._checked(self._expression.evaluate(alone), np.array([row]))
            except ValueError:
                return False
            if not np.allclose(values[0], self.values[row], rtol=1e-12, atol=1e-9 * spread):
                return False
        return True

    def _checked(self, raw: Any, rows: Rows) -> Any:
        if self.levels is None:
            return self._numbers(raw, rows)
        labels = pd.Series(raw.values if isinstance(raw, Factor) else raw)
        codes, found = pd.factorize(labels, use_na_sentinel=False)
        index = {level: code for code, level in enumerate(self.levels)}
        for label in found:
            if label not in index:
                raise ValueError(
                    f"{self.name} has the value {label!r}, outside its levels {self.levels[:20]}"
                )
        return np.array([index[label] for label in found], dtype=np.intp)[codes]

    def _numbers(self, raw: Any, rows: Rows) -> Array:
        values = np.column_stack(list(raw.values())) if isinstance(raw, dict) else np.asarray(raw)
        if values.dtype.kind not in "iufb" or values.shape[:1] != rows.shape:
            raise ValueError(
                f"{self.name} must give a number or a label for each row, but has type {values.dtype} "
                f"and shape {values.shape}; convert dates and text to numbers first"
            )
        values = values.astype(float, copy=False).reshape(len(rows), -1)
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise ValueError(
                f"{self.name} is {values[row, column]} in row {rows[row]} (counting from 0): "
                "correct or remove that row, or change the formula"
            )
        return values

    def mean(self, coding: Array | None, weights: Array | None) -> Array:
        """The mean of its columns. Contrasts that sum to zero stay centred on the levels, not on the rows."""
        if coding is not None and np.allclose(coding.sum(0), 0):
            return np.zeros(coding.shape[1])
        return np.asarray(np.average(self.values if coding is None else coding[self.values], 0, weights))

    def coding(self, contrasted: bool) -> tuple[list[str], Array | None]:
        """Its columns' names and, for a factor, the matrix (level, column) of their values."""
        if self.levels is None:
            width = self.values.shape[1]
            return [self.name] if width == 1 else [f"{self.name}[{i + 1}]" for i in range(width)], None
        if len(self.levels) < 2:
            raise ValueError(f"{self.name} is constant, with the one level {self.levels[0]!r}: remove it")
        if len(self.levels) > MAX_COLUMNS:
            raise _too_wide(self.name)
        scheme = TreatmentContrasts if self._contrasts is None else self._contrasts
        try:
            scheme = scheme() if isinstance(scheme, type) else scheme
            scheme = scheme if isinstance(scheme, Contrasts) else CustomContrasts(scheme)
            matrix = scheme.get_coding_matrix(self.levels, reduced_rank=contrasted)
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot apply the contrasts of {self.name}: {error}") from None
        label = scheme.get_factor_format(self.levels, reduced_rank=contrasted)
        return [label.format(name=self.name, field=field) for field in matrix.columns], matrix.to_numpy(float)


def _is_factor(raw: Any) -> bool:
    dtype = getattr(raw, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return True
    if dtype is None or np.ndim(raw) != 1 or dtype.kind not in "bOSU":
        return False
    return not pd.api.types.infer_dtype(raw).startswith(("date", "time", "period"))


def require_margin(term: Term, margin: Sequence[str], earlier: Iterable[Term]) -> None:
    """Refuse a term whose columns would depend on which other terms a model has, and on their order."""
    for other in earlier:
        if set(margin) < set(other):
            raise ValueError(
                f"{':'.join(other)} and {':'.join(term)} both contain {':'.join(margin)}: add it to the formula"
            )


def _too_wide(name: str) -> ValueError:
    return ValueError(
        f"the design passes the limit of {MAX_COLUMNS:,} columns at {name}: use fewer terms or levels"
    )


class Design:
    """A formula evaluated on the complete rows of a frame.

    Parameters
    ----------
    formula, data
        As for `Regression`.
    extra
        Further columns, such as an offset, to read for the same rows. A dot leaves them out.

    Attributes
    ----------
    response : Variable
    variables : dict
        The `Variable` of each name on the right of the formula.
    terms : dict
        The names of each term's variables, lower orders first. The intercept is implied.
    columns : dict
        The names of each term's columns, in the order of `matrix`.
    data : dict
        The complete rows of every column that was read, `extra` included.
    rows : array
        Where those rows stand in the frame.
    n, dropped : int
        The rows kept, and those left out for a missing value.
    """

    _extra_role = "numbers"
    #: The random terms, which every model has.
    random: Mapping[str, RandomTerm] = MappingProxyType({})
    #: False if the intercept's posterior has tails too heavy for a variance, which no finite sample would show.
    intercept_has_variance = True
    #: How much each row counts towards the columns' means, if not all alike.
    weights: Array | None = None

    def __init__(self, formula: str, data: Any, extra: Sequence[str] = ()) -> None:
        sides(formula)  # Swapped arguments are named as such, before the data are blamed.
        frame = as_frame(data)
        self._parsed = parsed = Formula(formula, list(frame.columns), extra)
        if INTERCEPT in parsed.variables:
            raise ValueError(f"every model has its own {INTERCEPT}: remove or rename the column of that name")
        self._reads = {each.text: each.columns for each in [parsed.response, *parsed.variables.values()]}
        self.data = self._read(frame, extra)
        self.rows = rows = self._drop_incomplete(len(frame))
        self.formula, self.n, self.dropped = formula, len(rows), len(frame) - len(rows)
        self.response = Variable(parsed.response, self.data, rows)
        self.variables = {name: Variable(each, self.data, rows) for name, each in parsed.variables.items()}
        self.terms = {":".join(term): term for term in parsed.terms}
        if len(self.terms) < len(parsed.terms):
            raise ValueError("a column has the name of one of the formula's interactions: rename the column")
        self._by_variables = {frozenset(names): term for term, names in self.terms.items()}
        self.columns: dict[str, list[str]] = {}
        self._name_columns()

    def _read(self, frame: pd.DataFrame, extra: Sequence[str]) -> dict[str, pd.Series]:
        self._roles = self._parsed.roles() | dict.fromkeys(extra, self._extra_role)
        return {name: self._column(frame, name) for name in self._roles}

    def _column(self, frame: pd.DataFrame, name: str) -> pd.Series:
        return read_column(frame, name, labels=self._roles[name] == "labels")

    def _drop_incomplete(self, length: int) -> Rows:
        missing = {
            name: gaps for name, column in self.data.items() if (gaps := column.isna().to_numpy()).any()
        }
        rows = np.flatnonzero(~np.any(list(missing.values()), axis=0)) if missing else np.arange(length)
        if not len(rows):
            cause = f": values are missing in {', '.join(missing)}" if missing else ""
            raise ValueError(f"the data have no complete row{cause}")
        if missing:
            self.data = {name: column.iloc[rows].reset_index(drop=True) for name, column in self.data.items()}
        return rows

    def _name_columns(self) -> None:
        if self._parsed.bars:
            raise ValueError("a term with a bar is random, and only Anova and GLM have random terms")
        self._code_terms()

    def _code_terms(self) -> None:
        self._codings: dict[str, list[Array | None]] = {}
        self._centres: dict[str, list[Array | float]] = {}
        total = 0
        for term, names in self.terms.items():
            codings = [self.variables[name].coding(self._is_contrasted(name, names)) for name in names]
            total += math.prod(len(labels) for labels, _ in codings)
            if total > MAX_COLUMNS:
                raise _too_wide(term)
            self._codings[term] = [matrix for _, matrix in codings]
            self.columns[term] = [":".join(each) for each in itertools.product(*(c[0] for c in codings))]
        self.centre()

    def _has(self, names: Iterable[str]) -> bool:
        return not (chosen := frozenset(names)) or chosen in self._by_variables

    def _is_contrasted(self, name: str, term: Term) -> bool:
        """A factor is contrasted where the term without it is also in the formula, as in R."""
        rest = [other for other in term if other != name]
        if self._has(rest) or self.variables[name].levels is None:
            return True
        require_margin(term, rest, itertools.takewhile(term.__ne__, self.terms.values()))
        return False

    def centre(self, weights: Array | None = None) -> None:
        """Centre the variables within interactions, so that a main effect means the same with and without them.

        That is done only where the formula's other terms make up the difference, so no model's fit changes.
        """
        self.weights = weights
        for term in self._codings:
            names = self.terms[term]
            movable = tuple(name for name in names if self._has(set(names) - {name}))
            fixed = [name for name in names if name not in movable]
            is_free = len(names) > 1 and all(self._has([*fixed, *kept]) for kept in margins(movable))
            self._centres[term] = [
                self.variables[name].mean(coding, weights) if is_free and name in movable else 0.0
                for name, coding in zip(names, self._codings[term], strict=True)
            ]

    def encoding(self, term: str) -> list[tuple[Array, Array | float]]:
        """For each of a fixed term's variables: what takes its levels or numbers to columns, and their centre."""
        parts = zip(self.terms[term], self._codings[term], self._centres[term], strict=True)
        return [
            (np.eye(self.variables[name].values.shape[1]) if coding is None else coding, centre)
            for name, coding, centre in parts
        ]

    def origin(self) -> Array:
        """The values of the columns at which the intercept is the mean response."""
        return np.asarray(np.average(self.matrix(), 0, self.weights))

    def source(self, name: str) -> Array:
        """The first column of the data that a numeric variable is computed from."""
        return self.data[self._reads[name][0]].to_numpy(float)

    def margins(self, term: str) -> list[str]:
        """The terms that a model must have if it has this one: those that a fixed interaction contains."""
        if term in self.random:
            return []
        subsets = map(frozenset, margins(self.terms[term]))
        return [self._by_variables[subset] for subset in subsets if subset in self._by_variables]

    def term(self, name: str) -> str:
        """The formula's spelling of a term, whatever the spacing, quoting and order of its variables."""
        if name not in self.terms:
            spellings = [name]
            with suppress(ValueError):
                spellings += read_terms(name) if len(read_terms(name)) == 1 else []
            for term in self.terms:
                if _spelling(term) in map(_spelling, spellings):
                    return term
        require_known(name, self.terms, "term")
        return name

    def positions(self, terms: Iterable[str]) -> Rows:
        """Where these terms' columns stand in `matrix`."""
        chosen = set(terms)
        return np.flatnonzero([term in chosen for term, names in self.columns.items() for _ in names])

    @property
    def fixed_terms(self) -> dict[str, Term]:
        return {term: names for term, names in self.terms.items() if term not in self.random}

    @property
    def column_names(self) -> list[str]:
        return list(itertools.chain(*self.columns.values()))

    def rounding(self, names: Sequence[str]) -> float:
        """The relative precision to which the data behind these variables were stored."""
        types = [self.data[column].dtype for name in names for column in self._reads[name]]
        return max(float(np.finfo(str(t)).eps) for t in [np.dtype(float), *types] if t.kind == "f")

    def column_rounding(self) -> list[float]:
        """`rounding` for each column of `matrix`."""
        return [self.rounding(self.terms[term]) for term, names in self.columns.items() for _ in names]

    def numeric_response(self) -> Array:
        response = self.response
        if response.levels is not None or response.values.shape[1] != 1:
            raise ValueError(
                f"the response {response.name} must be one column of numbers; for labels use GLM"
            )
        return np.array(response.values[:, 0])

    def frame(self) -> pd.DataFrame:
        """The complete rows as they were read. Columns that the formula subtracts have zeros."""
        frame = pd.DataFrame(dict.fromkeys(self._parsed.mentioned(), 0) | self.data)
        frame.attrs[AS_WRITTEN] = True
        return frame

    def layout(self) -> tuple[Any, ...]:
        """What the designs of one model on different rows have in common."""
        variables = {self.response.name: self.response, **self.variables}
        levels = {name: each.levels and set(each.levels) for name, each in variables.items()}
        return self.response.name, set(map(frozenset, self.terms.values())), levels

    def observed(self, data: Any) -> Array:
        """The response at new rows; for labels, their positions among the levels."""
        return np.ravel(self._evaluate([self.response], as_frame(data))[self.response.name])

    def matrix(self, data: Any = None) -> Array:
        """The columns (row, column), without the intercept, for the fitted or for new rows."""
        if data is None:
            return self._assemble({name: each.values for name, each in self.variables.items()}, self.n)
        if not len(frame := as_frame(data)):
            return np.empty((0, len(self.column_names)))
        return self._assemble(self._evaluate(list(self.variables.values()), frame), len(frame))

    def _evaluate(self, variables: Sequence[Variable], frame: pd.DataFrame) -> dict[str, Any]:
        columns = {name: self._column(frame, name) for each in variables for name in self._reads[each.name]}
        for name, column in columns.items():
            if column.isna().any():
                row = int(np.argmax(column.isna()))
                raise ValueError(f"{name} is missing in new row {row} (counting from 0): fill or remove it")
        return {each.name: each.evaluate(columns, np.arange(len(frame))) for each in variables}

    def _assemble(self, values: Mapping[str, Any], length: int) -> Array:
        matrix = np.empty((length, len(self.column_names)), order="F")
        filled = iter(matrix.T)
        for term in self._codings:
            names = self.terms[term]
            blocks = [
                values[name] if coding is None else coding[values[name]]
                for name, coding in zip(names, self._codings[term], strict=True)
            ]
            if len(names) > 1:
                blocks = [block - centre for block, centre in zip(blocks, self._centres[term], strict=True)]
            for first, *others in itertools.product(*(block.T for block in blocks)):
                column = next(filled)
                column[:] = first
                for other in others:
                    column *= other
        return matrix


def _spelling(term: str) -> list[str]:
    return sorted("".join(term.replace("`", "").replace('"', "'").split()).split(":"))
