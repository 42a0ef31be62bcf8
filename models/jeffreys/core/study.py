"""What a family of studies supplies, so that every verb works for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from jeffreys.arrays import Array, Batched, Number
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.numerics.adaptive import Integral

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from jeffreys.numerics.distributions import Component

# A hypothesis bound to a study: (log weight, piece) pairs whose weights sum to 1.
type Pieces[Piece] = Sequence[tuple[Number, Piece]]


class Study[Piece: Batched](Batched, ABC):
    """Data, their likelihood, and the priors on nuisance parameters.

    `Piece` is the family's form of a bound hypothesis that one sampler or one integral can cover.
    """

    #: Rows that were left out for a missing value.
    dropped: int = 0
    #: Dimensions and coordinates for results, when a constructor was given xarray input.
    labels: xr.DataArray | None = None
    #: The variable of the PyMC model that `posterior` describes by default.
    tested: str = "effect"
    #: Options for `bridgestats.marginal_likelihood`, for fits that quadrature will check.
    bridge_options: Mapping[str, Any] = {}

    @abstractmethod
    def __str__(self) -> str:
        """One line that names the design and its key statistics."""

    def __repr__(self) -> str:
        return str(self)

    @abstractmethod
    def default_alternative(self) -> Hypothesis: ...

    @abstractmethod
    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis: ...

    @abstractmethod
    def bind(self, hypothesis: Hypothesis) -> Pieces[Piece]:
        """Resolve a hypothesis against this study. Raises ValueError for one of the wrong kind."""

    def matched(self, hypotheses: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
        """Hypotheses about to be compared, for a family whose null takes nuisance priors from its rival."""
        return hypotheses

    def describe(self, hypothesis: Hypothesis) -> str:
        """The hypothesis as it stands once bound, for tables and sentences."""
        return str(hypothesis)

    @property
    @abstractmethod
    def baseline(self) -> Number:
        """A finite log density that `integrate` measures from, usually the default null's log marginal.

        Bayes factors are differences of what is left, which keeps their digits at very large n.
        """

    @abstractmethod
    def integrate(self, piece: Piece) -> Integral | None:
        """The log marginal likelihood less `baseline`, without sampling. None where there is no such route."""

    def integrate_all(self, pieces: list[Piece]) -> list[Integral | None]:
        """`integrate` for each piece. A family may share work between them."""
        return [self.integrate(piece) for piece in pieces]

    @abstractmethod
    def build(self, pieces: Pieces[Piece]) -> pm.Model:
        """The PyMC model whose log normalising constant is the log marginal likelihood."""

    def model(self, hypothesis: Hypothesis) -> pm.Model:
        """The PyMC model of this study under a hypothesis, to sample, inspect or compare."""
        pieces = self.bind(hypothesis)
        if self.shape or any(piece.shape for _, piece in pieces):
            raise ValueError("a model describes one study under one prior: pass numbers, not arrays")
        return self.build(pieces)

    # A family overrides those of the following that have a meaning for it.

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        """The posterior of a named parameter without sampling. None leaves it to the model's draws."""
        return None

    def require_parameter(self, parameter: str) -> None:
        """Raise ValueError for a parameter whose posterior would mean nothing for this study."""
        return

    def limit(self, alternative: Hypothesis, null: Hypothesis) -> tuple[str, float] | None:
        """The effect's estimate as text, and the limit of log BF10 at that effect, if it is finite."""
        return None

    def steps(self) -> tuple[Array, Study[Any]]:
        """Sample sizes, and the study of the first so many observations at each, as one batch."""
        raise self._lacks("sequential analysis", "it needs the observations in the order collected")

    def best_point(self) -> Hypothesis:
        """The point hypothesis that predicts the data best."""
        raise self._lacks("oracle bound", "it needs a single tested parameter")

    def pooled(self, other: Study[Any]) -> Study[Any]:
        """One study of both studies' observations, which share every parameter."""
        raise self._lacks("pooled form", "it needs a study of one effect")

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        """This study pooled with further observations, given as its constructor takes them."""
        raise self._lacks("predictive probability", "it needs a study of one effect")

    def _lacks(self, verb: str, reason: str) -> ValueError:
        return ValueError(f"this {type(self).__name__} has no {verb}: {reason}")
