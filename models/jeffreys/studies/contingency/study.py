"""The test of independence in a table of counts (Gunel and Dickey 1974; Jamil and others 2017)."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy.special import gammaln

from jeffreys.arrays import Array, Batched, Number, plain, require
from jeffreys.core.study import Pieces, Steps, Study, given_study
from jeffreys.data.raw import Counts
from jeffreys.data.tables import read_counts, row_counts
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import Dirichlet, Independence
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.numerics.adaptive import ROUNDING, TOLERANCE, Integral
from jeffreys.numerics.distributions import Component, PointMass
from jeffreys.studies.contingency.counts import log_given_margins, log_hypergeometric, log_shared, log_total
from jeffreys.studies.contingency.odds import log_odds_ratio, log_prior_side, log_side

if TYPE_CHECKING:
    import pymc as pm
    from numpy.typing import NDArray

type Fixed = Literal["total", "rows", "columns", "both"] | None

_DESIGNS = {
    None: "nothing fixed",
    "total": "total fixed",
    "rows": "row totals fixed",
    "columns": "column totals fixed",
    "both": "both margins fixed",
}
_PARAMETERS = {
    "log_odds_ratio": Parameter("ψ", "log odds ratio"),
    "cramers_v": Parameter("V", "Cramér's V", lower=0, upper=1, closed=True),
    "expected_total": Parameter("Λ", "expected total", lower=0),
}
_MAX_CELLS = 10**7  # In one table, or in all the steps of a sequential analysis.
_MAX_SAMPLED = 2500
_SIDES = "Row", "Column"


class Cells(Batched):
    """A hypothesis bound to a table."""

    batched = ("a",)

    def __init__(self, a: Number, *, associated: bool, side: int = 0) -> None:
        self.a, self.associated, self.side = a, associated, side
        self._set_shape()


class Contingency(Study[Cells]):
    """A test of association between the rows and columns of a table.

    The alternative is `Dirichlet(a)`, and `PointNull()` is independence. For a 2 × 2 table,
    ``Dirichlet().greater()`` says that the first row has the higher odds of the first column.

    Parameters
    ----------
    table
        Counts in r rows and c columns: nested lists, an array, or a frame such as a ``pandas.crosstab``.
        Totals that are labelled as such are left out.
    fixed : {None, "total", "rows", "columns", "both"}
        The totals that the design set in advance. None is Poisson sampling; "both" is for 2 × 2 tables.
    check_totals : bool
        Refuse a first or last row or column that is the sum of the others. False takes the table as it is.

    References
    ----------
    Gunel and Dickey (1974); Jamil and others (2017).

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.Contingency([[18, 7], [11, 14]], fixed='rows')).bf10:.3f}")
    2.371
    """

    #: Which of `_tables` this is. A sequential analysis has one for each observation.
    _step: Number = 0.0
    # What makes a pooled table's probability that of its two parts.
    _log_split = 0.0
    _sequence: NDArray[np.intp] | None = None
    #: Categories of a frame's two variables that no complete row has, and that the table leaves out.
    empty_categories: Sequence[str] = ()

    def __init__(self, table: Any, *, fixed: Fixed, check_totals: bool = True) -> None:
        if not isinstance(fixed, str | None) or fixed not in _DESIGNS:
            raise ValueError(f'fixed must be None, "total", "rows", "columns" or "both", not {fixed!r}')
        counts, self.dropped, self._categories = read_counts(table, check_totals=check_totals)
        require(counts.any(), "the table is empty: every count is 0")
        if fixed == "both" and counts.shape != (2, 2):
            raise ValueError('fixed="both" is for 2 × 2 tables only; for a larger one fix a single margin')
        self.fixed, self._tables, self.defaults = fixed, counts[None], (Dirichlet(), PointNull())
        numbered = (
            [f"{side} {at + 1}" for at in range(size)]
            for side, size in zip(_SIDES, counts.shape, strict=True)
        )
        rows, columns = self._categories or numbered
        self.raw = Counts(counts, rows, columns)
        has = {"log_odds_ratio": counts.shape == (2, 2), "cramers_v": True, "expected_total": fixed is None}
        self.parameters = {name: each for name, each in _PARAMETERS.items() if has[name]}

    @classmethod
    def from_frame(
        cls,
        data: Any,
        rows: str,
        columns: str,
        *,
        fixed: Fixed,
        counts: str | None = None,
        check_totals: bool = True,
    ) -> Self:
        """From a frame with one row for each observation, in the order collected, as `sequential` needs.

        Parameters
        ----------
        rows, columns : str
            The two variables. Their levels are in category order, or else sorted. A category that no row
            has is left out, and the study says so.
        counts : str, optional
            A column that says how many observations each row stands for.
        fixed, check_totals
            As for `Contingency`. Only `counts` can bring in totals.
        """
        import pandas as pd

        from jeffreys.data.frames import as_frame, read_column

        frame, names = as_frame(data), [str(rows), str(columns)]
        variables = [read_column(frame, name, labels=True) for name in names]
        weights = row_counts(frame, names, counts)
        complete = variables[0].notna().to_numpy() & variables[1].notna().to_numpy() & ~np.isnan(weights)
        down, across = (
            each[complete].astype("category").cat.remove_unused_categories().cat for each in variables
        )
        height, width = len(down.categories), len(across.categories)
        require(
            height * width <= _MAX_CELLS, f"a table may have at most {_MAX_CELLS:,} cells", height * width
        )
        sequence = down.codes.to_numpy(np.intp) * width + across.codes.to_numpy(np.intp)
        if counts is None:
            table = np.bincount(sequence, minlength=height * width).reshape(height, width)
            study = cls(table, fixed=fixed, check_totals=False)
            study._sequence, study._categories = (
                sequence,
                [list(map(str, each.categories)) for each in (down, across)],
            )
        else:
            sums = np.bincount(sequence, weights[complete], height * width)
            labelled = pd.DataFrame(sums.reshape(height, width), down.categories, across.categories)
            labelled.attrs = frame.attrs
            study = cls(labelled, fixed=fixed, check_totals=check_totals)
        assert study._categories
        study.raw = Counts(study.table, study._categories[0], study._categories[1], names)
        study.dropped = int((~complete).sum())
        study.empty_categories = [
            f"{name} = {level}"
            for name, variable, kept in zip(names, variables, (down, across), strict=True)
            for level in variable.astype("category").cat.categories.difference(kept.categories, sort=False)
        ]
        return study

    @property
    def table(self) -> Array:
        """The counts."""
        return self._tables.take(np.asarray(self._step, dtype=np.intp), axis=0)

    @property
    def _turned(self) -> tuple[Array, str | None]:
        """The table and design, with fixed columns restated as fixed rows."""
        return (self.table.swapaxes(-1, -2), "rows") if self.fixed == "columns" else (self.table, self.fixed)

    def __str__(self) -> str:
        height, width = self._tables.shape[1:]
        n = self.table.sum((-2, -1)).max()
        empty = f" (dropped as empty: {', '.join(self.empty_categories)})" if self.empty_categories else ""
        return f"{height} × {width} contingency table, n = {n:.0f}, {_DESIGNS[self.fixed]}{empty}"

    def describe(self, hypothesis: Hypothesis) -> str:
        if isinstance(hypothesis, PointNull):
            return str(Dirichlet().independent())
        return f"association, {hypothesis}" if isinstance(hypothesis, Dirichlet) else str(hypothesis)

    def introduction(self) -> str:
        assert isinstance(self.raw, Counts)
        opening = f"We analysed {self.raw.words() or 'counts'} with a Bayesian test of association ({self})."
        if "log_odds_ratio" not in self.parameters:
            return opening
        (first, second), (outcome, _) = (
            [f"{name} = {label}" if name else label for label in labels]
            for name, labels in zip(self.raw.names, (self.raw.rows, self.raw.columns), strict=True)
        )
        return f"{opening} The odds ratio is the odds of {outcome} given {first}, over those given {second}."

    def in_words(self, hypothesis: Hypothesis) -> str:
        if self.bind(hypothesis)[0][1].associated:
            return (
                f"the two variables were associated, and the cells' probabilities had the prior {hypothesis}"
            )
        return "the two variables were independent"

    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> dict[str, str]:
        name = self.tested
        is_quick = self.table.size <= _MAX_SAMPLED and self.fixed != "both"
        return {"the " * (name != "cramers_v") + self.parameters[name].name: name} if is_quick else {}

    def bind(self, hypothesis: Hypothesis) -> Pieces[Cells]:
        if isinstance(hypothesis, Dirichlet):
            require(
                not hypothesis.order, "an order is for a Multinomial: a 2 × 2 table takes greater() or less()"
            )
            is_square = self._tables.shape[1:] == (2, 2)
            require(
                is_square or not hypothesis.side,
                "only a 2 × 2 table has a direction, and so a one-sided test",
            )
            return [(0.0, Cells(hypothesis.a, associated=True, side=hypothesis.side))]
        if not isinstance(hypothesis, PointNull | Independence):
            raise ValueError(
                f"{hypothesis!r} is not a hypothesis for a Contingency table: use Dirichlet(a) for "
                "association, and PointNull() for independence"
            )
        a = hypothesis.prior.a if isinstance(hypothesis, Independence) else 1.0
        table, fixed = self._turned
        if fixed != "both":
            if isinstance(hypothesis, Independence) and hypothesis.is_ambiguous:
                raise ValueError(
                    "each concentration has its own prior on the margins under independence: use robustness to "
                    "test several, or name one null, such as Dirichlet(1).independent(), in place of PointNull()"
                )
            size = table.shape[-2] if fixed == "rows" else max(table.shape[-2:])
            require(
                size * (a - 1) + 1 > 1e-9,
                f"independence has a proper prior only for a concentration above {1 - 1 / size:.4g}",
                a,
            )
        return [(0.0, Cells(a, associated=False))]

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        """The probability of the table given both margins, under independence."""
        return plain(log_hypergeometric(self.table)) + self._log_split

    def integrate(self, piece: Cells) -> Integral:
        table, fixed = self._turned
        height, width = table.shape[-2:]
        a, n = piece.a, table.sum((-2, -1))
        terms = self._associated(a) if piece.associated else self._margins(a)
        if fixed is None:
            lost = 0 if piece.associated else (height - 1) * (width - 1)
            terms.append(log_total(n, height * width * a - lost, height * width * a / n))
        size = height * width * (100 + np.minimum(a, n) * np.log(n + a)) + sum(map(np.abs, terms))
        if not piece.side:
            return plain(sum(terms)), plain(ROUNDING * size)
        cut = log_side(table + np.expand_dims(a, (-2, -1)), piece.side) - self._log_prior_side(piece)
        return plain(sum(terms) + cut), plain(ROUNDING * (size + np.abs(cut)) + 2 * TOLERANCE)

    def _log_prior_side(self, piece: Cells) -> Number:
        """The prior is symmetric, unless it is conditional on both margins."""
        if not piece.side or self.fixed != "both":
            return math.log(0.5 if piece.side else 1)
        return plain(
            np.vectorize(log_prior_side, signature="(2,2),(),()->()")(self.table, piece.a, piece.side)
        )

    def _associated(self, a: Number) -> list[Number]:
        table, fixed = self._turned
        if fixed == "both":
            value = np.vectorize(log_given_margins, signature="(2,2),()->()")(table, a)
        elif fixed == "rows":
            value = np.sum(log_shared(table, np.expand_dims(a, -1)), -1)
        else:
            value = log_shared(table.reshape(*table.shape[:-2], -1), a)
        return [value, -log_hypergeometric(self.table)]

    def _margins(self, a: Number) -> list[Number]:
        """The log probability, under independence, of each margin that was free to vary."""
        table, fixed = self._turned
        if fixed == "both":
            return [np.zeros(np.broadcast_shapes(self.shape, np.shape(a)))]
        axes = (-2,) if fixed == "rows" else (-2, -1)
        return [log_shared(table.sum(axis), table.shape[axis] * (a - 1) + 1) for axis in axes]

    def build(self, pieces: Pieces[Cells]) -> pm.Model:
        from jeffreys.studies.contingency.model import build_model

        ((_, piece),) = pieces
        size = self.table.size
        require(size <= _MAX_SAMPLED, f"a PyMC model may have at most {_MAX_SAMPLED} cells", size)
        constant = self._log_split - float(self._log_prior_side(piece))
        return build_model(
            *self._turned, float(piece.a), constant, associated=piece.associated, side=piece.side
        )

    def posterior(self, piece: Cells, parameter: str) -> Component | None:
        from jeffreys.studies.contingency.strength import cramers_v_posterior

        if parameter not in self.parameters:
            raise ValueError(
                f"this table has no parameter {parameter!r}; it has: {', '.join(self.parameters)}"
            )
        if not piece.associated and parameter != "expected_total":
            return PointMass(0.0)
        if parameter == "cramers_v" and self.table.size <= _MAX_SAMPLED and not piece.side:
            return cramers_v_posterior(*self._turned, float(piece.a))
        return log_odds_ratio(self.table + piece.a, piece.side) if parameter == "log_odds_ratio" else None

    def steps(self, sizes: Array | None) -> Steps:
        if self._sequence is None:
            raise self._lacks("sequential analysis", "give the rows in order, with Contingency.from_frame")
        n, size = len(self._sequence), self.table.size
        require(n * size <= _MAX_CELLS, f"observations times cells must be at most {_MAX_CELLS:,}", n * size)
        growing = copy.copy(self)
        arrivals = self._sequence[:, None] == np.arange(size)
        growing._tables = np.cumsum(arrivals, 0, dtype=float).reshape(n, *self.table.shape)
        growing.batched, growing._step = ("_step",), np.arange(float(n))
        growing._set_shape()
        yield growing._step + 1, lambda: growing

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        if self.fixed in (None, "both"):
            raise self._lacks("pooled form", "its prior depends on the totals; fix the total or one margin")
        other = given_study(data) or Contingency(*data, **named, fixed=self.fixed, check_totals=False)
        if not isinstance(other, Contingency) or (other.fixed, other.table.shape) != (
            self.fixed,
            self.table.shape,
        ):
            raise ValueError(
                "tables can be pooled only if they have the same shape and the same totals fixed"
            )
        both = Contingency(self.table + other._laid_out_as(self), fixed=self.fixed, check_totals=False)
        both._log_split = self._log_orders() + other._log_orders() - both._log_orders()
        if isinstance(self.raw, Counts):
            both._categories, both.raw = self._categories, self.raw._replace(cells=both.table)
        return both

    def _log_orders(self) -> float:
        """The log number of sequences of observations that give this table."""
        table, fixed = self._turned
        totals = table.sum(1) if fixed == "rows" else table.sum()
        return float(gammaln(totals + 1).sum() - gammaln(table + 1).sum())

    def _laid_out_as(self, other: Contingency) -> Array:
        """The counts in the order of the other's categories, where both have labels."""
        if not (self._categories and other._categories):
            return self.table
        pairs = list(zip(self._categories, other._categories, strict=True))
        if any(set(own) != set(theirs) for own, theirs in pairs):
            raise ValueError(
                f"the tables have different categories: {other._categories} and {self._categories}"
            )
        return self.table[np.ix_(*([own.index(label) for label in theirs] for own, theirs in pairs))]
