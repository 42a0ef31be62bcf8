"""Whether counts vary more than a Poisson or binomial model with every term allows."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import betaln, gammaln

from jeffreys.arrays import Array
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.likelihood import Outcomes, Successes, find_modes

#: As a likelihood ratio for one parameter, under 1 in 200 data sets from the family pass this.
DECISIVE = math.log(30)
# A log Bayes factor is too large by about the dispersion. Large samples reject a harmless excess too.
HARMLESS = 1.2


class FullFit:
    """The maximum likelihood fit with every term, so that no real effect is taken for noise."""

    def __init__(self, data: Observations, outcomes: Outcomes) -> None:
        basis, to_parameters = data.coordinates(np.arange(len(data.means)))
        # The slight ridge keeps the fit finite where a group has no events.
        mode = find_modes(outcomes, basis, np.array([1e-3 / outcomes.n]))
        _, means, variances = outcomes.cumulants(mode.point[0] @ basis + outcomes.offset)
        covariance = np.linalg.inv(mode.curvature[0])
        spreads = (basis * (covariance @ basis)).sum(0)
        self.log_likelihood = float(mode.height[0])
        self._is_binomial = isinstance(outcomes, Successes)
        third = outcomes.sizes * variances * (1 - 2 * means * self._is_binomial)
        along = to_parameters @ covariance
        moves = along / np.sqrt(np.vecdot(along, to_parameters))[:, None] @ basis
        #: The greatest of any parameter's likelihood. For a level with few events, it is 1 over their root.
        self.skewness = float(np.abs(moves * moves * moves @ third).max())
        # Rows that the likelihood takes together can still disagree with one another.
        self._counts, self._sizes, groups = data.ungrouped
        self._means, self._variances = means[groups], self._sizes * variances[groups]
        self._leverages = np.minimum(self._variances * spreads[groups], 1)

    def dispersion(self) -> float:
        """The variance over the family's, by Pearson's residuals: in all rows, or in the influential ones."""
        squares = (self._counts - self._sizes * self._means) ** 2 / self._variances
        free = 1 - self._leverages
        if free.sum() < 0.5:
            return 1.0
        return float(max(squares.sum() / free.sum(), squares @ self._leverages / (free @ self._leverages)))

    def is_overdispersed(self) -> bool:
        """By the likelihood ratio, as Pearson's statistic is far from χ² when counts are sparse."""
        if self.dispersion() <= HARMLESS:
            return False
        largest = (self._sizes if self._is_binomial else self._means).max()
        precisions = np.exp(np.arange(-6, math.log(20 * largest + 1), 0.4))
        return any(self._log_ratio(each) > DECISIVE for each in precisions)

    def _log_ratio(self, precision: float) -> float:
        """The beta-binomial or negative binomial likelihood with the same means, over the family's."""
        counts, sizes, means = self._counts, self._sizes, self._means
        if self._is_binomial:
            chance = np.clip(means, 1e-15, 1 - 1e-15)
            inflation = np.log((precision + sizes) / (precision + 1))
            gain = log_rise(precision * chance, counts) + log_rise(precision * (1 - chance), sizes - counts)
            gain -= log_rise(precision, sizes)
        else:
            inflation = np.log1p(means / precision)
            gain = log_rise(precision, counts) - (counts + precision) * inflation + means
        # Cox and Reid's (1987) allowance for the fitted means, scaled down in rows with hardly any events.
        fitted = self._leverages * self._variances / (1 + self._variances)
        return float(gain.sum() + fitted @ inflation / 2)


def log_rise(start: Array | float, steps: Array) -> Array:
    """log Γ(start + steps) / (Γ(start) start^steps), by the beta function to keep its digits."""
    some = np.maximum(steps, 1)
    rise: Array = gammaln(some) - betaln(start, some) - some * np.log(start)
    return rise


def overdispersion(data: Observations) -> float | None:
    """The dispersion, if the data decisively reject the family and by enough to matter."""
    if isinstance(data.outcomes, Successes) and data.ungrouped[1].max() == 1:
        return None
    fit = FullFit(data, data.outcomes)
    return fit.dispersion() if fit.is_overdispersed() else None
