"""What each way of weighing a space of models hands to the result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.averaging.space import Included
from jeffreys.core.term_study import TermStudy
from jeffreys.numerics.distributions import Component
from jeffreys.progress import track

_PREDICTIVE_DRAWS, _ROWS_AT_ONCE = 40_000, 100


class Posteriors(ABC):
    """The averaged posterior of the parameters. Position 0 is the intercept, and the coefficients follow."""

    study: TermStudy[Any]
    #: Means and variances with the point masses at zero, where these are known exactly.
    moments: tuple[Array, Array] | None = None

    @abstractmethod
    def conditional(self, position: int) -> Sequence[tuple[float, Component]]:
        """One parameter's posterior over the models that have it, as weighted parts."""

    @abstractmethod
    def draws(self, size: int, rng: np.random.Generator) -> tuple[Included, dict[str, Array]]:
        """Joint draws of the model and of its parameters, ``intercept`` and ``coefficients`` among them."""

    def predict(self, data: Any, tail: float, observation: bool, progressbar: bool | None) -> Array:
        """The mean, SD and two quantiles at each new row, as (row, 4)."""
        rng = np.random.default_rng(0)
        draws, results = self.draws(_PREDICTIVE_DRAWS, rng)[1], [np.empty((0, 4))]
        firsts = range(0, len(data), _ROWS_AT_ONCE)
        for first in track(firsts, "Predicting", len(firsts), progressbar):
            response = self.study.response(data[first : first + _ROWS_AT_ONCE], draws)
            expected = response.mean()
            values = response.rvs(random_state=rng) if observation else expected
            ends = np.quantile(values, [tail, 1 - tail], axis=0, method="inverted_cdf")
            results.append(np.column_stack([expected.mean(0), values.std(0), *ends]))
        return np.concatenate(results)


@dataclass
class Outcome:
    #: "enumeration" or "search", and how each model's evidence was found.
    strategy: str
    method: str
    #: The log posterior probability that each optional term is in, and that it is out.
    log_in: Array
    log_out: Array
    #: The posterior of the number of optional terms.
    sizes: Array
    #: Leading models in any order, with their log probabilities and log Bayes factors against the smallest.
    models: Included
    log_probabilities: Array
    log_bayes_factors: Array
    posteriors: Posteriors
    #: The errors of the inclusion probabilities and of their log odds, where these are more than rounding.
    errors: tuple[Array, Array] | None = None
    #: Further columns for the table of models, NaN where a model has none.
    columns: Mapping[str, Array] = field(default_factory=dict)
    #: Further columns for the summary, over the optional terms.
    term_columns: Mapping[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reliable: bool = True
