"""The response, trials, offset and columns of a generalised linear model, checked and grouped."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from jeffreys.arrays import MAX_COUNT, Array, Rows, as_number, require
from jeffreys.data.codes import is_as_written
from jeffreys.data.design import Design, Variable
from jeffreys.data.expressions import Expression
from jeffreys.data.frames import as_frame, read_column
from jeffreys.data.raw import FormulaRows
from jeffreys.data.tables import frequency_column
from jeffreys.numerics.least_squares import LeastSquares
from jeffreys.studies.glm.likelihood import Counts, Modes, Outcomes, Successes, find_modes
from jeffreys.studies.glm.mixed.design import MixedDesign

FAMILIES: dict[str, type[Outcomes]] = {
    "binomial": Successes,
    "logistic": Successes,
    "bernoulli": Successes,
    "poisson": Counts,
    "negative_binomial": Counts,
    "beta_binomial": Successes,
}
MAX_COLUMNS = 500
MAX_OFFSET = 100


class Coordinates(NamedTuple):
    """Those of a model in which the prior on each slope is N(0, g c)."""

    #: As (coordinate, row).
    basis: Array
    #: The matrix that takes them to the intercept and the coefficients.
    to_parameters: Array


class Observations:
    """A formula's data, with rows that the model cannot tell apart taken together.

    Attributes
    ----------
    response, sizes : array
        Each complete row's count, and its trials.
    is_dispersed : bool
        Whether the `family` is the negative binomial or the beta-binomial. `outcomes` leave the dispersion out.
    ungrouped : (array, array, array)
        For each complete row that has any trials: its count, its trials, and its place among the `outcomes`.
    log_constant : float
        The terms of the log likelihood that have no parameter.
    means : array
        Each column's mean over the observations, so that a row counts once for each of its trials.
    """

    def __init__(self, formula: str, data: Any, family: str, trials: Any, offset: Any, exposure: Any) -> None:
        spelled = str(family).lower().replace("-", "_").replace(" ", "_")
        if (kind := FAMILIES.get(spelled)) is None:
            raise ValueError(
                'family must be "binomial" (or "logistic", "bernoulli"), "poisson", "negative_binomial" or '
                f'"beta_binomial", not {family!r}'
            )
        self.is_dispersed = spelled.endswith("_binomial")
        self.family = spelled if self.is_dispersed else kind.family
        if kind is Counts and trials is not None:
            raise ValueError(
                "a model of counts has no trials; give the time or size of each row as exposure="
            )
        if exposure is not None:
            require(kind is Counts, "a binomial model has no exposure; give the attempts as trials=")
            require(offset is None, "give exposure= or offset=, not both: an offset is an exposure's log")
        frame = as_frame(data)
        given = {"trials": trials, "offset": offset, "exposure": exposure}
        self.extras = {name: _expression(each, frame) for name, each in given.items()}
        self._shift = "offset" if exposure is None else "exposure"
        read = [
            name for each in self.extras.values() if isinstance(each, Expression) for name in each.columns
        ]
        self.design = design = MixedDesign(formula, frame, read)
        if trials is None and not is_as_written(frame) and len(frame.columns) > len(design.data):
            _refuse_frequencies(frame, design)
        rows, name = design.rows, f"the response {design.response.name}"
        self.response, self.success = _response(design.response, rows, kind, has_trials=trials is not None)
        sizes = _per_row("trials", self.extras["trials"], design.data, rows, len(frame), 1)
        _require_counts(sizes, "trials", rows)
        if kind is Successes:
            _require_each(self.response <= sizes, f"{name} must not exceed the trials", self.response, rows)
            require(
                not self.is_dispersed or sizes.max() > 1,
                'a beta-binomial needs trials= above 1: for single trials use family="binomial"',
            )
        shifts = _per_row(self._shift, self.extras[self._shift], design.data, rows, len(frame), 0)
        shifts = self._as_offset(shifts, rows)
        _require_each(
            abs(shifts) <= MAX_OFFSET,
            f"an offset is on the log scale (without its log, give it as exposure=) and must lie within ±{MAX_OFFSET}",
            shifts,
            rows,
        )
        self.log_constant = _log_constant(kind, design.response.name, self.response, sizes)
        width = len(design.column_names)
        require(width <= MAX_COLUMNS, f"a GLM may have at most {MAX_COLUMNS} columns", width)

        self.sizes, self.shifts, seen = sizes, shifts, sizes > 0
        design.centre(sizes)
        table = np.column_stack([design.matrix(), shifts])[seen]
        groups = pd.DataFrame(table).groupby(list(range(width + 1)), sort=False).ngroup().to_numpy()
        distinct = table[np.unique(groups, return_index=True)[1]]
        self.ungrouped = self.response[seen], sizes[seen], groups
        totals, sizes = np.bincount(groups, self.response[seen]), np.bincount(groups, sizes[seen])
        self.outcomes = kind(totals, sizes, distinct[:, -1].copy())
        self._standardise(distinct[:, :-1])

    def described(self) -> FormulaRows:
        """The response as a share of its trials, or as a rate."""
        name = self.design.response.name
        given = {each for each, value in self.extras.items() if value is not None}
        if isinstance(self.outcomes, Successes):
            label = f"the proportion of {name}" + (f" = {self.success}" if self.success is not None else "")
            label += ", with an offset," * ("offset" in given)
            return FormulaRows(self.design, self.response / np.maximum(self.sizes, 1), label, self.sizes)
        if not given:
            return FormulaRows(self.design, self.response, name)
        unit = "exp(offset)" if "offset" in given else getattr(self.extras["exposure"], "text", "exposure")
        exposure = np.exp(self.shifts)
        return FormulaRows(self.design, self.response / exposure, f"{name} per unit of {unit}", exposure)

    def _as_offset(self, values: Array, rows: Rows) -> Array:
        if self._shift == "offset":
            return values
        _require_each(values > 0, "an exposure must be positive (give a log as offset=)", values, rows)
        return np.log(values)

    def _standardise(self, matrix: Array) -> None:
        design, (rows, width) = self.design, matrix.shape
        rounding = np.array([*design.column_rounding(), 0])
        # Only the rank is at issue, so each row comes twice, with a response that nothing explains.
        doubled, signs = np.vstack([matrix, matrix]), np.repeat([1.0, -1.0], rows)
        checked = LeastSquares(doubled, signs, [*design.column_names, ""], rounding)
        if width >= rows:
            raise ValueError(
                f"{width} columns need at least {width + 1} distinct rows, not {rows}: use fewer terms"
            )
        shares = self.outcomes.sizes / self.outcomes.n
        centred = matrix - checked.means[:-1]
        self.means: Array = checked.means[:-1] + shares @ centred
        self._norms = checked.norms[:-1]
        self._columns = np.ascontiguousarray(((centred - shares @ centred) / self._norms).T)
        self._root = np.linalg.qr((self._columns * np.sqrt(self.outcomes.sizes)).T, mode="r")

    def coordinates(
        self, columns: Rows, *, by_information: bool = False, guess: Array | None = None
    ) -> Coordinates:
        """Of the model with these columns, or of each in a matrix of models. `guess` is as for `maximum`.

        A model may end in columns of −1, which pad it with coordinates that move nothing.
        """
        turn = np.linalg.qr(self._root.T[columns].mT, mode="r")
        is_real = columns[..., None, :] >= 0
        turn = np.linalg.inv(np.where(is_real, turn, np.eye(columns.shape[-1]))) * is_real
        size, rows = columns.shape[-1] + 1, self._columns.shape[1]
        basis = np.empty((*columns.shape[:-1], size, rows))
        basis[..., 0, :], matrix = 1, np.zeros((*basis.shape[:-1], size))
        np.matmul(turn.mT, self._columns[columns], out=basis[..., 1:, :])
        if by_information and size > 1:
            root = np.linalg.inv(self.maximum(basis, guess, 0.02)[1]).reshape(turn.shape)
            basis[..., 1:, :], turn = root @ basis[..., 1:, :], turn @ root.mT
        matrix[..., 0, 0], matrix[..., 1:, 1:] = 1, turn / self._norms[columns][..., None]
        return Coordinates(basis, matrix)

    def maximum(self, bases: Array, guess: Array | None, slack: float) -> tuple[Modes, Array]:
        """The maximum likelihood fits, and the Cholesky factors of c times their slopes' information.

        `guess` is roughly each row's linear predictor, less the offset.
        """
        outcomes, bases, start = self.outcomes, bases.reshape(-1, *bases.shape[-2:]), None
        if guess is not None:
            start = bases @ (guess * outcomes.sizes)
            start[:, 0] /= outcomes.n
        modes = find_modes(outcomes, bases, np.full(len(bases), 1e-10 / outcomes.n), start, slack)
        whole = modes.curvature
        information = whole[:, 1:, 1:] - whole[:, 1:, :1] * whole[:, :1, 1:] / whole[:, :1, :1]
        return modes, np.linalg.cholesky(outcomes.unit * information)

    def basis(self, columns: Rows) -> Array:
        return self.coordinates(columns).basis

    def correlations(self) -> Array:
        """Between the columns."""
        root = self._root / np.linalg.norm(self._root, axis=0)
        return np.asarray(root.T @ root)

    def new_rows(self, data: Any) -> tuple[Array, Array]:
        """The centred columns and the offset of rows to predict."""
        shifts = self.extra(self._shift, data, 0)
        return self.design.matrix(data) - self.means, self._as_offset(shifts, np.arange(len(shifts)))

    def extra(self, name: str, data: Any, default: float) -> Array:
        """The trials, offset or exposure of rows to predict."""
        frame, given = as_frame(data), self.extras[name]
        if np.ndim(given):
            raise ValueError(
                f"to predict with the {name}, give it to GLM as a column's name, not as an array"
            )
        if not isinstance(given, Expression):
            return np.full(len(frame), float(default if given is None else given))
        columns = {column: read_column(frame, column) for column in given.columns}
        fitted = Variable(given, self.design.data, self.design.rows)
        return np.ravel(fitted.evaluate(columns, np.arange(len(frame))))

    def options(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The extras as a GLM takes them for any of the complete rows, and the columns that arrays become."""
        arrays = {name: np.asarray(each) for name, each in self.extras.items() if np.ndim(each)}
        named = {name: getattr(each, "text", each) for name, each in self.extras.items()}
        columns = {f"({name})": each[self.design.rows] for name, each in arrays.items()}
        return named | {name: f"({name})" for name in arrays}, columns


def _refuse_frequencies(frame: pd.DataFrame, design: Design) -> None:
    if found := frequency_column(frame, design.response.name, list(design.data)):
        raise ValueError(
            f"column {found!r} seems to say how many observations each row stands for: give a row of successes "
            "and trials= for each group or, if each row is one observation, leave that column out"
        )


def _expression(given: Any, frame: Any) -> Any:
    if isinstance(given, pd.Series) and isinstance(frame, pd.DataFrame):
        reordered = not given.index.equals(frame.index) and set(given.index) == set(frame.index)
        require(not reordered, "a series has the data's rows in another order: make it a column, and name it")
    if not isinstance(given, str):
        return given
    names = list(frame.columns)
    return Expression(given, given not in names, names)


def _per_row(
    name: str, given: Any, columns: dict[str, Any], rows: Rows, length: int, default: float
) -> Array:
    """The trials or the offset of each of `rows`, from an expression, a number, or an array over all rows."""
    if isinstance(given, Expression):
        variable = Variable(given, columns, rows)
        if variable.levels is not None or variable.values.shape[1] != 1:
            raise ValueError(f"{name} must be one column of numbers, which {given.text} is not")
        return variable.values[:, 0]  # type: ignore[no-any-return]
    if np.shape(given) not in ((), (length,)):
        raise ValueError(
            f"{name} must be a column's name, a number, or one number for each of the {length} rows"
        )
    values = np.asarray(as_number(np.broadcast_to(default if given is None else given, length)[rows], name))
    _require_each(np.isfinite(values), f"{name} must be a finite number", values, rows)
    return values


def _require_each(holds: Any, message: str, values: Array, rows: Rows) -> None:
    """Name the first row at fault by its place in the user's frame, incomplete rows included."""
    if not holds.all():
        first = np.argmin(holds)
        raise ValueError(f"{message}, not {values[first]:.12g} in row {rows[first]} (counting from 0)")


def _require_counts(values: Array, name: str, rows: Rows) -> None:
    _require_each(values >= 0, f"{name} must be at least 0", values, rows)
    _require_each(values <= MAX_COUNT, f"{name} must be at most {MAX_COUNT:g}", values, rows)
    _require_each(values == np.floor(values), f"{name} must be a whole number", values, rows)


def _response(response: Variable, rows: Rows, kind: type[Outcomes], *, has_trials: bool) -> tuple[Array, Any]:
    """Each row's count and, where the response has labels, the one that is counted."""
    name, levels = response.name, response.levels
    if levels is None:
        require(
            response.values.shape[1] == 1, f"the response {name} must be one column; give trials as trials="
        )
        values = response.values[:, 0]
        if kind is Successes and not has_trials:
            advice = f"for counts give trials=, and for two other codes write C({name})"
            _require_each(
                np.isin(values, (0, 1)), f"the response {name} must be 0 or 1 ({advice})", values, rows
            )
        _require_counts(values, f"the response {name}", rows)
        return values.copy(), None
    if kind is Counts or has_trials:
        raise ValueError(f"the response {name} must be a count, but it has labels such as {levels[0]!r}")
    if len(levels) != 2:
        raise ValueError(f"the response {name} must have two labels, but has {len(levels)}: {levels[:10]}")
    return response.values.astype(float), levels[1]


def _log_constant(kind: type[Outcomes], name: str, counts: Array, sizes: Array) -> float:
    if not counts.any() or (kind is Successes and (counts == sizes).all()):
        raise ValueError(
            f"the response {name} has {'only successes' if counts.any() else 'only zeros'}, so there is "
            "nothing to explain and no finite marginal likelihood"
        )
    orders = 0 if kind is Counts else gammaln(sizes + 1) - gammaln(sizes - counts + 1)
    return float(np.sum(orders - gammaln(counts + 1)))
