"""What every study offers the verbs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, final

import numpy as np

from jeffreys.arrays import Array, Batched, Number
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.numerics.adaptive import Integral

if TYPE_CHECKING:
    import pymc as pm

    from jeffreys.data.labels import Template
    from jeffreys.data.raw import RawData
    from jeffreys.numerics.distributions import Component

# A hypothesis bound to a study: (log weight, piece) pairs whose weights sum to 1.
type Pieces[Piece] = Sequence[tuple[Number, Piece]]
# Sample sizes, each with a way to make the study of the first so many observations. Either may be a batch.
type Steps = Iterator[tuple[Number, Callable[[], Study[Any]]]]

#: Enough of a bridge, where quadrature has the answer too.
CHECKED_BUDGET = {"chains": 4, "draws": 1000, "max_evaluations": 2**14}
_EPONYMS = "Welch", "Mann", "Kendall", "Poisson"


class Study[Piece: Batched](Batched, ABC):
    """Data, their likelihood, and the priors on nuisance parameters.

    `Piece` is the family's form of a bound hypothesis that one sampler or one integral can cover. Most
    families build on `EffectStudy` or `TermStudy`, which supply much of this.
    """

    #: Rows that were left out for a missing value.
    dropped: int = 0
    #: Labels for results, when a constructor was given pandas or xarray input.
    labels: Template | None = None

    #: The observations with their names, if the study was given any.
    raw: RawData | None = None
    #: A sentence on priors that a paper should state, beyond those of the hypotheses.
    prior_note = ""
    #: Where each step of a sequential analysis is costly, by default only so many are taken.
    most_steps = math.inf

    #: Variables of the PyMC model by name, the tested one first.
    parameters: Mapping[str, Parameter]
    #: The default alternative, if there is one, and the default null.
    defaults: tuple[Hypothesis | None, Hypothesis]
    #: A finite log density that `integrate` measures from. Bayes factors then keep their digits at large n.
    baseline: Number = 0.0

    @abstractmethod
    def __str__(self) -> str:
        """The design, a colon and key statistics; then, after a semicolon, any priors that `prior_note` words."""

    @abstractmethod
    def bind(self, hypothesis: Hypothesis) -> Pieces[Piece]:
        """Resolve a hypothesis against this study. Raises ValueError for one of the wrong kind."""

    @abstractmethod
    def build(self, pieces: Pieces[Piece]) -> pm.Model:
        """The PyMC model whose marginal likelihood is the evidence."""

    def describe(self, hypothesis: Hypothesis) -> str:
        """The hypothesis as it stands once bound, for tables and sentences."""
        return str(hypothesis)

    def integrate(self, piece: Piece) -> Integral | None:
        """The log marginal likelihood less `baseline`, without sampling. None leaves it to the bridge."""
        return None

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        """The posterior of a named parameter without sampling. None leaves it to the model's draws."""
        return None

    def steps(self, sizes: Array | None) -> Steps:
        """The study as its observations came in: at least at these sizes, or else at every one."""
        raise self._lacks("sequential analysis", "it needs the observations in the order collected")

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        """This study with more observations that share every parameter: a study, or a constructor's data."""
        raise self._lacks("pooled form", "it needs the observations")

    def best_point(self) -> Hypothesis | None:
        """The point hypothesis that predicts the data best. None leaves it to a search by the bridge."""
        raise self._lacks("oracle bound", "it needs a single tested parameter")

    # What follows is for the bases in this package to refine, and not for their families.

    #: What a replication shares with its original by default.
    shares: Literal["effect", "all"] = "all"

    def variants(self) -> Sequence[tuple[float, Study[Piece]]]:
        """Simpler studies whose evidence, with these log weights, sums to this one's. A sampler takes each alone."""
        return [(0.0, self)]

    def own_average(self, prior: Any, model_prior: Any, always: Sequence[str], **route: Any) -> Any:
        """The result of `average` over the variants. `route` has `method`, `random_seed` and `progressbar`."""
        return None

    def introduction(self) -> str:
        """The variables and the design in a sentence."""
        line = (self.prior_note and str(self).rpartition("; ")[0]) or str(self)
        design, _, statistics = line.partition(": ")
        design = design if design.startswith(_EPONYMS) else design[:1].lower() + design[1:]
        opening = f"We analysed {words} with" if (words := self.raw and self.raw.words()) else "We ran"
        return f"{opening} a Bayesian {design}{statistics and f' ({statistics})'}."

    def in_words(self, hypothesis: Hypothesis) -> str:
        """What a hypothesis says, as a clause."""
        return f"the model was {self.describe(hypothesis)}"

    def estimands(self, alternative: Hypothesis, null: Hypothesis) -> Mapping[str, str]:
        """The parameters that a paper should estimate beside this test, by their names in words."""
        return {}

    def without(self, hypothesis: Hypothesis, parameter: str) -> tuple[str, Hypothesis | None]:
        """The term that a coefficient belongs to, if any, and the hypothesis less that term, if there is one."""
        return "", None

    def spelled_out(self, hypothesis: Hypothesis) -> Hypothesis:
        """A bare `Order` as a cut of the prior that it takes here, so that it has a scale to vary."""
        return hypothesis

    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis:
        return self.defaults[1]

    def require_comparable(self, alternative: Hypothesis, null: Hypothesis) -> None:
        """Refuse a pair that would not test what it seems to."""
        return

    def integrate_all(self, pieces: Sequence[Piece]) -> list[Integral | None]:
        return [self.integrate(piece) for piece in pieces]

    def fit_options(self, model: pm.Model, *, is_checked: bool) -> dict[str, Any]:
        """For `bridgestats.marginal_likelihood`. `is_checked` says whether quadrature has the answer too."""
        return {}

    def limit(self, alternative: Hypothesis, null: Hypothesis) -> tuple[str, float] | None:
        """The effect's estimate as text, and the limit of log BF10 at that effect, if it is finite."""
        return None

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        """The study whose marginal likelihood, over this one's, is the predictive density of further data."""
        return self.pooled(*data, **named)

    def log_predictive(self, piece: Piece, *data: Any, **named: Any) -> float | None:
        """The log predictive density of further data, where `extended` would not give it."""
        return None

    @final
    def __repr__(self) -> str:
        return str(self)

    @property
    def tested(self) -> str:
        return next(iter(self.parameters))

    @final
    def default_alternative(self) -> Hypothesis:
        if (alternative := self.defaults[0]) is None:
            name = self.parameters[self.tested].name
            raise ValueError(
                f"the {name} has no default prior: give one in its own units, such as Normal(0, 1)"
            )
        return alternative

    @final
    def model(self, hypothesis: Hypothesis) -> pm.Model:
        """The PyMC model of this study under a hypothesis, to sample, inspect or compare."""
        pieces = self.bind(hypothesis)
        if self.shape or any(piece.shape for _, piece in pieces):
            raise ValueError("a model describes one study under one prior: pass numbers, not arrays")
        return self.build(pieces)

    @final
    def _step_sizes(self, sizes: Array | None, n: int) -> list[int]:
        """Those asked for that n rows have, or else evenly spaced ones."""
        if sizes is None:
            count = min(self.most_steps, n)
            sizes = np.arange(1.0, count + 1) * n // count
        return [int(size) for size in sizes[sizes <= n]]

    def _lacks(self, verb: str, reason: str) -> ValueError:
        return ValueError(f"this {type(self).__name__} has no {verb}: {reason}")


def given_study(data: Sequence[Any]) -> Study[Any] | None:
    """The study, if that is how further data were given."""
    return data[0] if len(data) == 1 and isinstance(data[0], Study) else None
