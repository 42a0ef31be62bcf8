"""The test of one variable's counts against the shares that were expected."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jeffreys.arrays import Array, Batched, plain, positive, require
from jeffreys.core.study import Pieces, Steps, Study, given_study
from jeffreys.data.names import find_level, require_known
from jeffreys.data.raw import Counts
from jeffreys.data.tables import read_categories, row_counts
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.beta_priors import PROPORTION, Beta
from jeffreys.hypotheses.dirichlet import Dirichlet, Independence
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.hypotheses.orders import Order
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.numerics.adaptive import ROUNDING, Integral
from jeffreys.numerics.distributions import Component, PointMass
from jeffreys.studies.contingency.counts import log_multinomial
from jeffreys.studies.multinomial.shares import Shares

if TYPE_CHECKING:
    import pymc as pm


class Multinomial(Study[Batched]):
    """A test of whether categories have the shares that were expected.

    `PointNull()` is the expected shares, `Dirichlet(a)` leaves them free, and an `Order` cuts `Dirichlet(1)` to
    a ranking of them. `posterior` takes a `parameter` such as "shares[p2]".

    Parameters
    ----------
    counts : sequence, mapping or Series
        One for each category. Without labels the categories are called p1, p2 and so on.
    expected : sequence, mapping or Series, optional
        Shares, ratios or expected counts. By default all are equal. A category that only these name counts 0.

    References
    ----------
    Good (1967); Sarafoglou and others (2023), for orders.

    Examples
    --------
    >>> import jeffreys as jf
    >>> peas = jf.Multinomial([315, 108, 101, 32], expected=[9, 3, 3, 1])
    >>> print(f"{jf.bayes_factor(peas, jf.Order('p1 > p2 > p3 > p4'), jf.Dirichlet()).bf10:.2f}")
    16.45
    """

    _sequence: Any = None

    def __init__(self, counts: Any, expected: Any = None) -> None:
        found, self.dropped, labels = read_categories(counts)
        require(found.any(), "every count is 0")
        self.categories = labels or [f"p{at + 1}" for at in range(len(found))]
        if isinstance(expected, Mapping) or hasattr(expected, "iloc"):
            extra = [str(label) for label in expected.keys() if find_level(label, self.categories) is None]  # noqa: SIM118
            self.categories = self.categories + extra if labels else list(map(str, expected.keys()))
            found = np.append(found, np.zeros(len(extra))) if labels else found
        elif (
            expected is not None and getattr(counts, "name", None) == "count" and (np.diff(found) <= 0).all()
        ):
            raise ValueError(
                "value_counts sorts the categories by count: give expected as a dict of their labels"
            )
        shares = (
            np.ones(len(found)) if expected is None else _by_category(expected, self.categories, "expected")
        )
        require(
            len(shares) == len(found), f"expected must have one number for each of the {len(found)} counts"
        )
        require(
            shares.max() >= 1 or abs(shares.sum() - 1) < 0.021, "expected shares must sum to 1", shares.sum()
        )
        self.counts, self.expected, self.defaults = found, shares / shares.sum(), (Dirichlet(), PointNull())
        self.raw = Counts(found[:, None], self.categories, ["Observed"])
        self.parameters = {
            f"shares[{name}]": Parameter(name, f"share of {name}", lower=0, upper=1)
            for name in self.categories
        }

    @classmethod
    def from_frame(cls, data: Any, column: str, expected: Any = None, *, counts: str | None = None) -> Self:
        """From a frame with one row for each observation, in the order collected, as `sequential` needs.

        The `column`'s categories are in their declared order, or else sorted. `counts` names a column that says
        how many observations each row stands for.
        """
        import pandas as pd

        from jeffreys.data.frames import as_frame, read_column

        variable = read_column(frame := as_frame(data), str(column), labels=True).astype("category").cat
        weights, codes = row_counts(frame, [str(column)], counts), variable.codes.to_numpy()
        complete = (codes >= 0) & ~np.isnan(weights)
        totals = pd.Series(
            np.bincount(codes[complete], weights[complete], len(variable.categories)), variable.categories
        )
        totals.attrs = frame.attrs
        study = cls(totals, expected)
        study.raw = Counts(study.counts[:, None], study.categories, ["Observed"], (str(column), ""))
        study.dropped += int((~complete).sum())
        if counts is None and study.counts.sum() == complete.sum():
            study._sequence = codes[complete]
        return study

    def __str__(self) -> str:
        listed = [f"{name} = {count:.0f}" for name, count in zip(self.categories, self.counts, strict=True)]
        return f"Multinomial test: n = {self.counts.sum():.0f}, with {_shortened(listed)}"

    def spelled_out(self, hypothesis: Hypothesis) -> Hypothesis:
        return Dirichlet().ordered(hypothesis) if isinstance(hypothesis, Order) else hypothesis

    def describe(self, hypothesis: Hypothesis) -> str:
        if not isinstance(hypothesis, PointNull | Independence):
            ((_, piece),) = self.bind(hypothesis)
            prior = self.spelled_out(hypothesis)
            is_product = isinstance(piece, Shares) and piece.lost.any()
            return f"shares ~ {prior}" + " (equalities times inequalities, as in multibridge)" * bool(
                is_product
            )
        listed = [
            f"{name} = {show(share, 4)}" for name, share in zip(self.categories, self.expected, strict=True)
        ]
        return f"shares of {_shortened(listed)}" if np.ptp(self.expected) else "equal shares"

    def in_words(self, hypothesis: Hypothesis) -> str:
        text = self.describe(hypothesis)
        return (
            "the shares had the prior " + text.partition(" ~ ")[2]
            if " ~ " in text
            else f"the categories had {text}"
        )

    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> dict[str, str]:
        is_quick = len(self.counts) <= 6 and all(
            getattr(piece, "is_free", 0) for _, piece in self.bind(alternative)
        )
        return {f"the {each.name}": name for name, each in self.parameters.items() if is_quick}

    def bind(self, hypothesis: Hypothesis) -> Pieces[Batched]:
        if isinstance(hypothesis, PointNull | Independence):
            return [(0.0, Batched())]
        prior = self.spelled_out(hypothesis)
        if not isinstance(prior, Dirichlet) or prior.side:
            raise ValueError(
                f"{hypothesis!r} is not a hypothesis for a Multinomial: use Dirichlet(a), Order(...) or PointNull()"
            )
        if prior.given is None:
            return [(0.0, Shares(prior.a, np.ones(len(self.counts)), prior.order, self.categories))]
        return [
            (0.0, Shares(1.0, _by_category(prior.given, self.categories, "a"), prior.order, self.categories))
        ]

    def integrate(self, piece: Batched) -> Integral:
        if not isinstance(piece, Shares):
            value = log_multinomial(self.counts, self.expected)
            return value, ROUNDING * (100 * len(self.counts) + abs(value) + self.counts.sum() ** 0.5)
        found = np.array(
            [piece.at(index, piece.shape).log_evidence(self.counts) for index in np.ndindex(piece.shape)]
        )
        return plain(found[:, 0].reshape(piece.shape)), plain(found[:, 1].reshape(piece.shape))

    def build(self, pieces: Pieces[Batched]) -> pm.Model:
        import pymc as pm

        import bridgestats

        ((_, piece),) = pieces
        with pm.Model(model=None, coords={"category": self.categories}) as model:
            shares = (
                piece.variable(self.counts) if isinstance(piece, Shares) else pm.math.constant(self.expected)
            )
            pm.Deterministic("shares", shares * 1, dims="category")
            pm.Multinomial("counts", int(self.counts.sum()), shares, observed=self.counts.astype(np.int64))
        bridgestats.declare(model, observations=self.counts, discrete=True, log_constant=float(self.baseline))
        return model

    def posterior(self, piece: Batched, parameter: str) -> Component | None:
        require_known(parameter, self.parameters, "parameter")
        at = list(self.parameters).index(parameter)
        if not isinstance(piece, Shares):
            return PointMass(float(self.expected[at]))
        if not piece.is_free:
            return PointMass(1 / len(self.counts)) if len(piece.sizes) == 1 else None
        shapes = piece.a + self.counts
        return DensityPrior(Beta(shapes[at], shapes.sum() - shapes[at]), PROPORTION).distribution()

    def log_predictive(self, piece: Batched, *data: Any, **named: Any) -> None:
        if isinstance(piece, Shares) and piece.lost.any():
            raise self._lacks("predictions under this order", "it both equates and ranks a category")

    def steps(self, sizes: Array | None) -> Steps:
        if (sequence := self._sequence) is None:
            raise self._lacks("sequential analysis", "give the rows in order, with Multinomial.from_frame")
        return ((n, partial(self._first, sequence[:n])) for n in self._step_sizes(sizes, len(sequence)))

    def _first(self, sequence: Any) -> Self:
        study = copy(self)
        study.counts = np.bincount(sequence, minlength=len(self.counts)).astype(float)
        return study

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        other = given_study(data) or Multinomial(*data, **named)
        if not isinstance(other, Multinomial) or set(other.categories) != set(self.categories):
            raise ValueError(
                f"counts can be pooled only with others of the categories {_shortened(self.categories)}"
            )
        places = [other.categories.index(name) for name in self.categories]
        is_alike = not given_study(data) or np.allclose(other.expected[places], self.expected)
        require(is_alike, "counts can be pooled only with others that have the same expected shares")
        both, parts = copy(self), [self.counts, other.counts[places]]
        both.counts, both._sequence, both.raw = parts[0] + parts[1], None, None
        # What makes the probability of the pooled counts that of their two parts, whatever the shares.
        shares = both.counts / both.counts.sum()
        split = sum(log_multinomial(each, shares) for each in parts) - log_multinomial(both.counts, shares)
        both.baseline = self.baseline + split
        return both


def _by_category(numbers: Any, categories: Sequence[str], name: str) -> Array:
    """A positive number for each category: by their labels if they have any, and else by position."""
    if hasattr(numbers, "keys"):
        labels = {find_level(label, categories): each for label, each in numbers.items()}
        is_complete = len(numbers) == len(categories) and set(labels) == set(categories)
        require(
            is_complete, f"{name} must have one number for each of the categories {_shortened(categories)}"
        )
        numbers = [labels[each] for each in categories]
    found = np.asarray(positive(numbers, name))
    require(
        found.shape == (len(categories),),
        f"{name} must have one number for each of the {len(categories)} categories",
    )
    return found


def _shortened(texts: Sequence[str]) -> str:
    return ", ".join(texts[:20]) + ", ..." * (len(texts) > 20)
