"""Planning for Welch's test, whose statistic is t together with the ratio of the sample variances."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtr

from jeffreys.arrays import Array, plain, require
from jeffreys.hypotheses.beta_priors import Beta
from jeffreys.hypotheses.effects import show
from jeffreys.planning.scenario import single
from jeffreys.planning.statistics import ExpectedModel, Sizes, TSampling
from jeffreys.studies.ttest.study import MAX_T, TTest
from jeffreys.studies.welch.study import Welch, checked_share


class WelchSampling(TSampling, family=Welch):
    """A complex number. Its real part is the t test's statistic, were the true ratio of the SDs known.

    Its imaginary part is the log ratio of the sample variances, less the true one. The two are independent.
    """

    least_groups, least_each, dimensions = 2, 2, 2

    def __init__(self, sd_ratio: float = 1.0, precision_share: Beta | None = None) -> None:
        self.sd_ratio, self.prior = single(sd_ratio, "sd_ratio"), checked_share(precision_share)
        require(1e-4 <= self.sd_ratio <= 1e4, "sd_ratio must lie between 1e-4 and 1e4", self.sd_ratio)
        self.assumptions = f", with the first group's SD {show(self.sd_ratio)} times the second's"

    def _error(self, sizes: Sizes) -> Any:
        """That of the difference, in units of the second group's SD."""
        return (self.sd_ratio**2 / sizes[0] + 1 / sizes[1]) ** 0.5

    def _pooled_sd(self, sizes: Sizes) -> Any:
        return ((self.sd_ratio**2 * sizes[0] + sizes[1]) / sum(sizes)) ** 0.5

    def _design(self, sizes: Sizes) -> tuple[Any, int, Any]:
        return sum(sizes), 2, (self._pooled_sd(sizes) / self._error(sizes)) ** 2

    def known(self, statistic: Any, sizes: Sizes) -> TTest:
        rows, _, information = self._design(sizes)
        return TTest._from_statistic(self._t(np.real(statistic), sizes), plain(rows - 2.0), information)

    def study(self, statistic: Any, sizes: Sizes) -> Welch:
        (n1, n2), ratio = sizes, np.exp(np.imag(statistic))
        second = ((n1 + n2 - 2) / ((n1 - 1) * ratio + n2 - 1)) ** 0.5
        first = self.sd_ratio * second * ratio**0.5
        most = MAX_T / 2 * (first**2 / n1 + second**2 / n2) ** 0.5
        difference = np.clip(self._t(np.real(statistic), sizes) * self._error(sizes), -most, most)
        return Welch.from_summary(difference, first, n1, 0, second, n2, precision_share=self.prior)

    def ancillary(self, sizes: Sizes) -> tuple[Any, Array]:
        """Gauss-Hermite on the normal score of the F ratio."""
        scores, weights = np.polynomial.hermite_e.hermegauss(4 + int(16 / np.min(sizes) ** 0.5))
        a, b = ((n[:, None] - 1) / 2 for n in sizes)
        odds = betaincinv(a, b, ndtr(scores)) / betaincinv(b, a, ndtr(-scores))
        return 1j * np.log(odds * b / a), weights / weights.sum()

    def draw(self, effects: Array, length: int, groups: int, rng: np.random.Generator) -> Array:
        errors = rng.standard_normal((2, length, len(effects)))
        return np.concatenate([errors, errors**2])

    def statistic(self, sums: Array, effects: Array, sizes: Sizes) -> Array:
        means = [total / n for total, n in zip(sums, sizes, strict=False)]
        first, second = (np.maximum(sums[2 + j] - sums[j] * means[j], 1e-20) for j in (0, 1))
        difference = effects * self._pooled_sd(sizes) + self.sd_ratio * means[0] - means[1]
        scaled = np.arcsinh(difference / self._error(sizes) / np.sqrt(2 * (first + second)))
        return np.asarray(scaled + 1j * np.log(first / second * (sizes[1] - 1) / (sizes[0] - 1)))

    def expected_model(self, effect: float, shares: tuple[float, ...]) -> ExpectedModel:
        # The grand mean integrates out exactly, which leaves the root of its variance.
        def variances(log_first: Any, log_second: Any) -> tuple[Any, Any]:
            return self.sd_ratio**2 * np.exp(2 * log_first), np.exp(2 * log_second)

        def log_likelihood(delta: Any, *logs: Any) -> Any:
            first, second = variances(*logs)
            miss = effect * self._pooled_sd(shares) - delta * np.sqrt(shares[0] * first + shares[1] * second)
            spreads = sum(
                share * (each + np.exp(-2 * each) / 2) for share, each in zip(shares, logs, strict=True)
            )
            return -spreads - miss**2 / (first / shares[0] + second / shares[1]) / 2

        def log_prior(delta: Any, *logs: Any) -> Any:
            (first, second), a, b = variances(*logs), float(self.prior.a), float(self.prior.b)
            share = a * np.log(second / (first + second)) + b * np.log(first / (first + second))
            return share - np.log(shares[0] / first + shares[1] / second) / 2

        return ExpectedModel(log_likelihood, 2, log_prior)
