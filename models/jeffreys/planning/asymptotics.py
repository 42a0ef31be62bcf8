"""The large-sample distribution of a peri-null log Bayes factor: Theorem 2 of Ly and Wagenmakers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy  # Its statistics are slow to load, and are loaded on first use.
from numpy.polynomial import Chebyshev

from jeffreys.arrays import Array, Number, log_sum, magnitude, require
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, Space
from jeffreys.hypotheses.large_sample import lasting_pieces, limit_in
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.numerics import chebyshev
from jeffreys.numerics.distributions import Distribution
from jeffreys.planning.exact import summary
from jeffreys.planning.families import scenario_for
from jeffreys.planning.laplace import LaplaceExpansion, laplace_expansion, small_n_note
from jeffreys.planning.scenario import Effect, Scenario, whole
from jeffreys.planning.statistics import Sizes


class _Scaled:
    """loc + scale × a variable from `scipy.stats`, where the scale may have either sign."""

    def __init__(self, standard: Any, loc: Number, scale: Number) -> None:
        self._standard, self.loc, self.scale = standard, loc, scale

    def moments(self) -> tuple[Any, Any]:
        return self.loc + self.scale * self._standard.mean(), self.scale**2 * self._standard.var()

    def pdf(self, values: Array) -> Any:
        heights = self._standard.pdf((values - self.loc) / self.scale) / magnitude(self.scale)
        return np.where(np.isinf(heights), 0, heights)

    def cdf(self, values: Array) -> Any:
        scores = (values - self.loc) / self.scale
        return np.where(self.scale > 0, self._standard.cdf(scores), self._standard.sf(scores))

    def quantile(self, levels: Array) -> Any:
        scores = np.where(self.scale > 0, self._standard.ppf(levels), self._standard.isf(levels))
        return self.loc + self.scale * scores


class Asymptotics:
    """The parts of Theorem 2 that do not depend on n."""

    def __init__(self, scenario: Scenario, shares: tuple[float, ...]) -> None:
        effect = scenario.fixed_effect
        if effect is None:
            raise ValueError(
                "the asymptotic distribution needs a fixed effect; for a prior use sampling_distribution"
            )
        model, space = scenario.sampling.expected_model(effect, shares), scenario.space
        self.limit = limit_in(space, effect, scenario.alternative, scenario.null)
        priors = [_log_prior(each, space, effect) for each in (scenario.alternative, scenario.null)]
        centre = space.parameter.coordinate(effect)

        def expansion(prior: Array) -> LaplaceExpansion:
            def log_prior(coordinate: Any, *nuisance: Any) -> Any:
                powers = (term * (coordinate - centre) ** k for k, term in enumerate(prior[1:5], 1))
                return sum(powers) + model.log_prior(coordinate, *nuisance)

            return laplace_expansion(
                model.log_likelihood, log_prior, [float(centre)] + [0.0] * model.nuisance, n=1
            )

        self.expansions = expansion(priors[0]), expansion(priors[1])
        self._variance = float(np.linalg.inv(self.expansions[0].information)[0, 0])
        _, self._slope, self._curvature = (priors[0] - priors[1])[:3].tolist()
        # A slope or curvature far below the priors' own is rounding error.
        size = max(abs(prior[k]) ** (1 / k) for prior in priors for k in (1, 2, 3, 4))
        self.regime = "normal" if abs(self._slope) > 1e-10 * size else "chi-square"
        require(
            self.regime == "normal" or abs(self._curvature) > 1e-9 * size**2,
            "the log ratio of the priors has neither slope nor curvature at this effect, so the theorem "
            "gives no distribution; use sampling_distribution",
        )

    def bias(self, n: Number) -> Number:
        return self.expansions[0].log_correction(n) - self.expansions[1].log_correction(n)

    def distribution(self, n: Number) -> _Scaled:
        """At a total sample size, or a column of them."""
        loc, variance = self.limit + self.bias(n), self._variance / n
        if self.regime == "normal":
            return _Scaled(scipy.stats.norm, loc, abs(self._slope) * variance**0.5)
        return _Scaled(scipy.stats.chi2(1), loc, self._curvature * variance)


def _log_prior(hypothesis: EffectHypothesis, space: Space, effect: float) -> Array:
    """The Taylor series of the log density around the effect's coordinate.

    It is read off an interpolant, since a Custom or updated prior offers only its values.
    """
    pieces = lasting_pieces(hypothesis, space)
    densities = [(w, p) for w, p in pieces if isinstance(p, DensityPrior) and p.lower <= effect < p.upper]
    if not densities or any(isinstance(piece, PointPrior) and piece.value == effect for _, piece in pieces):
        raise ValueError(
            "the asymptotic distribution needs each hypothesis to have a density and no point mass at the "
            f"true effect, as a peri-null has but {hypothesis} has not; use sampling_distribution"
        )
    for radius in 0.5 ** np.arange(-2, 40):
        points = space.parameter.coordinate(effect) + radius * chebyshev.NODES
        with np.errstate(all="ignore"):
            values = log_sum(log_weight + piece.log_density(points) for log_weight, piece in densities)
            noise = 4e-15 * (1 + np.abs(values).max())
            if np.isfinite(noise) and chebyshev.truncation_error(np.asarray(values)) < noise:
                break
    # Across a kink, only an interval too short to show any curvature looks smooth.
    series = Chebyshev(values @ chebyshev.TO_SERIES).trim(noise)
    require(
        radius > 1e-4 or abs(np.append(series.coef, [0, 0])[2]) > 1e-5,
        f"the density of {hypothesis} is not smooth at the true effect; use sampling_distribution",
    )
    return np.array([series.deriv(k)(0) / radius**k / math.factorial(k) for k in range(5)])


class AsymptoticDistribution(Described, Distribution):
    """The large-sample distribution of log BF10, with the methods of a sampling distribution.

    Attributes
    ----------
    regime : {"normal", "chi-square"}
        Chi-square where the log ratio of the priors is level, as it is at the centre of two symmetric priors.
    limit, bias : float
        The distribution is a normal, or a multiple of χ²(1), shifted by their sum.
    c1, c2 : (float, float)
        The Laplace coefficients under the alternative and under the null, from which the bias comes.
    n : int or (int, int)

    Examples
    --------
    >>> import jeffreys as jf
    >>> round(jf.asymptotic_distribution(jf.TTest, 0.167, 10_000, jf.Cauchy(0, 1), jf.PeriNull(0.05)).limit, 2)
    2.33
    """

    def __init__(self, scenario: Scenario, sizes: Sizes) -> None:
        total = sum(sizes)
        theory = Asymptotics(scenario, tuple(float(n / total) for n in sizes))
        self.scenario, self._sizes, self.n = scenario, sizes, whole(sizes)
        self._expansions = theory.expansions
        self.regime, self.limit, self.bias = theory.regime, theory.limit, theory.bias(total)
        self.c1, self.c2 = zip(*((each.c1, each.c2) for each in theory.expansions), strict=True)
        require(
            not math.isnan(self.bias),
            "the bias term is undefined at so small an n, where the Laplace expansion is negative; "
            "use sampling_distribution",
        )
        super().__init__([(1.0, theory.distribution(total))])

    def description(self) -> Description:
        limit = Fact("Limit", f"{self.limit:.5g}, bias {self.bias:.5g}, SD {self.sd():.5g}", "\nLimit ")
        title, notes = (
            f"Asymptotic distribution ({self.regime})",
            small_n_note(sum(self._sizes), *self._expansions),
        )
        values = {name: getattr(self, name) for name in ("n", "regime", "limit", "bias", "c1", "c2")}
        return self.scenario.description(title, self._sizes, [summary(self), limit], notes, **values)


def asymptotic_distribution(
    family: type,
    effect: Effect,
    n: Any,
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    test_value: float | None = None,
    **settings: Any,
) -> AsymptoticDistribution:
    """The large-sample distribution of log BF10, when both hypotheses have a density at the true effect.

    Parameters
    ----------
    family, effect, n, alternative, null, test_value, **settings
        As for `sampling_distribution`, which is exact at every n. The effect must be a number.

    Returns
    -------
    AsymptoticDistribution

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses", Theorem 2.

    Examples
    --------
    >>> import jeffreys as jf
    >>> result = jf.asymptotic_distribution(jf.TTest, 0, 1000, jf.Cauchy(0, 1), jf.PeriNull(0.05))
    >>> result.regime, round(result.c2[1], 2)
    ('chi-square', 59966.68)
    """
    scenario = scenario_for(family, effect, alternative, null, test_value=test_value, **settings)
    return AsymptoticDistribution(scenario, scenario.single_sizes(n))
