"""Studies whose hypotheses are sets of a formula's terms, and all that `average` needs of one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from jeffreys.arrays import Array, Batched
from jeffreys.core.study import Study
from jeffreys.data.names import INTERCEPT, require_known
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.g_priors import PriorOnG, ZellnerSiow
from jeffreys.hypotheses.model_priors import BetaBinomial, ModelPrior
from jeffreys.hypotheses.terms import Terms

if TYPE_CHECKING:
    from jeffreys.data.design import Design
    from jeffreys.numerics.distributions import Component
    from jeffreys.numerics.least_squares import LeastSquares


class JointPosterior(Protocol):
    """The posterior of all one model's parameters."""

    def marginal(self, position: int) -> Component:
        """Position 0 is the intercept, and the model's own coefficients follow."""

    def draws(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        """Equally weighted draws, named as in the PyMC model."""


class TermStudy[Piece: Batched](Study[Piece]):
    """A study of a formula. `average` works for any subclass, and never asks which it was given.

    A family sets `design` and implements `Study` for the hypotheses that `resolve` returns. `average` then
    takes each model's evidence from `jf.evidence(study, Terms(...))`, by whichever route the family has.
    It takes a coefficient's posterior from `Study.posterior(piece, name)`, for `INTERCEPT` and the names
    from `coefficients`; where that gives None, from the draws of the PyMC model's variables ``intercept``
    and ``coefficients`` (a vector, over the model's terms in the order of `terms`).

    All other methods have defaults. `screen`, `least_squares` and `joint_posterior` are offers of speed.
    """

    design: Design

    @property
    def terms(self) -> tuple[str, ...]:
        """Every term, lower orders first."""
        return tuple(self.design.terms)

    @property
    def nuisance_terms(self) -> tuple[str, ...]:
        """The terms that every model has, the null included."""
        return ()

    @property
    def max_coefficients(self) -> int | None:
        """Models with more coefficients than this, the intercept aside, get a prior probability of zero."""
        return None

    @property
    def intercept_has_variance(self) -> bool:
        """False if its posterior's tails are too heavy for one, which no finite sample would show."""
        return True

    def term(self, name: str) -> str:
        """The study's own spelling of a term. Raises ValueError for an unknown one."""
        return self.design.term(name)

    def margins(self, term: str) -> Sequence[str]:
        """All the terms that a model must have if it has this one."""
        return self.design.margins(term)

    def coefficients(self, term: str) -> Sequence[str]:
        """The names of a term's coefficients. There may be none to report."""
        return self.design.columns[term]

    def default_g_prior(self) -> PriorOnG:
        return ZellnerSiow()

    def default_model_prior(self) -> ModelPrior:
        return BetaBinomial()

    def default_alternative(self) -> Hypothesis:
        return self.default_g_prior()

    def default_null(self, alternative: Hypothesis | None = None) -> Hypothesis:
        return Terms(self.nuisance_terms)

    def resolve(self, hypothesis: Hypothesis) -> Terms:
        """A hypothesis as checked `Terms`, in the study's spelling and order and with its prior on g."""
        if isinstance(hypothesis, PriorOnG):
            return Terms(self.terms, hypothesis)
        if not isinstance(hypothesis, Terms):
            raise ValueError(
                f"{hypothesis!r} is not a hypothesis for a {type(self).__name__}: use Terms([...]), with "
                "Terms([]) for the null, or a prior on g such as ZellnerSiow() for the model with every term"
            )
        chosen = {*map(self.term, hypothesis.names), *self.nuisance_terms}
        for term in sorted(chosen.difference(self.nuisance_terms)):
            if lacking := [margin for margin in self.margins(term) if margin not in chosen]:
                raise ValueError(f"the interaction {term} needs its main effects: add {lacking} to the terms")
        names = [term for term in self.terms if term in chosen]
        return Terms(names, hypothesis.g_prior or self.default_g_prior(), order=hypothesis.order)

    def describe(self, hypothesis: Hypothesis) -> str:
        return str(self.resolve(hypothesis))

    def _column(self, parameter: str, reserved: Sequence[str]) -> int | None:
        """The column of the design that a parameter names, or None for the intercept.

        `reserved` are the family's own parameters. A predictor that shares such a name comes in backticks.
        """
        names = self.design.column_names
        name = parameter if parameter in names else parameter.strip("`")
        if len(self.design.columns.get(name, ())) == 1:
            (name,) = self.design.columns[name]
        if name in reserved:
            require_known(name, names, "coefficient")
        require_known(name, [*reserved, INTERCEPT, "intercept", *names], "parameter")
        return names.index(name) if name in names else None

    def screen(self, included: NDArray[np.bool_], g_prior: PriorOnG) -> tuple[Array, Array] | None:
        """Cheap approximations to `integrate`, and their errors, for a matrix (model, term) of models.

        With these, `average` spends the exact route only on the models that hold nearly all the mass.
        """
        return None

    def least_squares(self) -> LeastSquares | None:
        """The sufficient statistics, if each model is a normal linear model under one Zellner prior.

        With these, `average` enumerates or searches in compiled code, and has closed-form posteriors.
        """
        return None

    def joint_posterior(self, piece: Piece, size: int) -> JointPosterior | None:
        """A model's posterior without NUTS, as precise as `size` independent draws.

        With this, `average` spends on each model in proportion to its probability.
        """
        return None

    def expected_response(self, data: Any, intercept: Array, coefficients: Array) -> Array:
        """The mean response (draw, row) at new rows, from draws of the intercept and of every coefficient."""
        raise self._lacks("predictions", "its family does not define them")

    def simulate_response(self, expected: Array, sigma: Array | None, rng: np.random.Generator) -> Array:
        """New observations around `expected_response`, given the draws of ``sigma`` if the model has one."""
        raise self._lacks("predictions of single observations", "pass observation=False")
