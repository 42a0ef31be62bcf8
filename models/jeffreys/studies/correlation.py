"""The test of a Pearson correlation (Ly, Marsman and Wagenmakers 2018)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import hyp2f1

from jeffreys.arrays import Array, Number, count, finite, log_gamma_half_step, maths, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.study import Study
from jeffreys.data.labels import aligned
from jeffreys.data.samples import (
    Moments,
    deviations,
    log_scale_integral,
    read_pairs,
    rounding_noise,
    running_moments,
    standardised,
)
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.large_sample import SPACES
from jeffreys.hypotheses.parameters import CORRELATION
from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.hypotheses.priors import StretchedBeta

if TYPE_CHECKING:
    from jeffreys.hypotheses.graphs import Branch

# A correlation computed from data is perfect, but for rounding, beyond this.
_NEARLY_ONE = 1 - 1e-13
# From this c on, the series of ₂F₁(½, ½; c; x) is short for every x up to 1.
_SERIES_FROM = 14.5


class Correlation(EffectStudy):
    """A test of the correlation ρ of a bivariate normal, with dμ dσ/σ on each margin.

    Parameters
    ----------
    x, y : array_like
        Paired observations. Incomplete pairs are dropped and counted.
    """

    parameter, default = CORRELATION, SPACES[CORRELATION].default
    baseline_at = 0.0
    batched = ("r", "n")
    r: Number
    _pairs: tuple[Array, Array] | None = None
    _margins: tuple[Moments, ...] | None = None

    def __init__(self, x: Any, y: Any) -> None:
        self._set_pairs(*read_pairs(x, y))

    def _set_pairs(self, first: Array, second: Array, dropped: int) -> None:
        self.dropped = dropped
        self.n = count(len(first), "the number of complete pairs", 3)
        (moments_x, unit_x), (moments_y, unit_y) = standardised(first), standardised(second)
        self._pairs, self._margins = (first, second), (moments_x, moments_y)
        for name, sample, margin in zip("xy", self._pairs, self._margins, strict=True):
            varies = margin.spread > rounding_noise(sample) * self.n**0.5
            require(varies, f"{name} has no variance, so it has no correlation")
        self.r = float(unit_x @ unit_y)
        require(abs(self.r) < _NEARLY_ONE, "x and y lie on an exact line: a perfect correlation has no test")

    @classmethod
    def from_r(cls, r: Number, n: Number) -> Self:
        """From the sample correlation and the number of pairs."""
        study = cls.__new__(cls)
        study.labels, (r, n) = aligned(r, n)
        study.r, study.n = finite(r, "r"), count(n, "the number of pairs n", 3)
        require(abs(study.r) < 1, "r must lie strictly between -1 and 1", study.r)
        if type(study.r) is not float or type(study.n) is not float:
            study._set_shape()
        return study

    def __str__(self) -> str:
        return f"Correlation test: r = {show(self.r, 4)}, n = {show(self.n, 13)}"

    @property
    def estimate(self) -> Number:
        return self.r

    def observations(self) -> Array | str:
        return super().observations() if self._pairs is None else np.concatenate(self._pairs)

    def _both_margins(self) -> tuple[Moments, ...]:
        return self._margins or (Moments(self.n, 0.0, (self.n - 1) ** 0.5),) * 2

    @property
    def baseline(self) -> Number:
        scales = sum(log_scale_integral(self.n - 1, margin.spread) for margin in self._both_margins())
        return scales - maths(self.n).log(self.n)

    def log_ratio(self, coordinate: Number) -> Number:
        """Hotelling's form of the density of r, written in Fisher's z so that ρ near ±1 keeps its digits."""
        z, observed = coordinate / 2, maths(self.r).atanh(self.r)
        fit = (self.n - 1.5) * (_log_cosh(z - observed) - _log_cosh(observed)) + _log_cosh(z) / 2
        c = self.n - 0.5
        return np.log(_hypergeometric(c, 0.5 + self.r / 2 * np.tanh(z)) / hyp2f1(0.5, 0.5, c, 0.5)) - fit

    def mode_and_scale(self) -> tuple[Number, Number]:
        return 2 * maths(self.r).atanh(self.r), 2 / (self.n - 2) ** 0.5

    def shortcut(self, piece: DensityPrior) -> Number | None:
        """The closed form, after Euler's transformation, where its series is short and has no large terms."""
        if not isinstance(density := piece.density, StretchedBeta) or not piece.is_whole:
            return None
        a, squared = density.a, self.r * self.r
        holds = (squared < 0.85) & (a <= 20)
        if holds is False:
            return None
        xp = maths(squared, self.n, a)
        value = log_gamma_half_step(a) - log_gamma_half_step(a + (self.n - 1) / 2)
        value = value + (a + 1 - self.n / 2) * xp.log1p(-squared)
        value += xp.log(hyp2f1(a + 0.5, a + 0.5, a + self.n / 2, squared * holds))
        return value if holds is True else np.where(holds, value, np.nan)

    def symbolic(self, branch: Branch, coordinate: Any) -> Any:
        """The bivariate normal density from its sufficient statistics."""
        import pytensor.tensor as pt

        x, y = self._both_margins()
        n, r, mean_x, mean_y, sd_x, sd_y = branch.numbers(
            data_n=self.n,
            data_r=self.r,
            data_mean_x=x.mean,
            data_mean_y=y.mean,
            data_sd_x=x.spread / self.n**0.5,
            data_sd_y=y.spread / self.n**0.5,
        )
        rho, unshared = pt.tanh(coordinate / 2), 1 / pt.cosh(coordinate / 2) ** 2
        misfit = 1 - rho * r
        # Each log(σ/sd) is `level` ± `tilt`, which are nearly independent given ρ.
        tilt_spread, level_spread = pt.sqrt(misfit / (4 * n)), 1 / pt.sqrt(4 * n)
        tilt = tilt_spread * branch.coordinate("sigma_ratio", "log scale")
        form = (2 * pt.sinh(tilt) ** 2 + misfit) / unshared
        level = pt.log(form) / 2 + level_spread * branch.coordinate("sigma_level", "log scale")
        sigma_x, sigma_y = sd_x * pt.exp(level + tilt), sd_y * pt.exp(level - tilt)
        # The errors of the two means, whitened.
        u, v = branch.coordinate("mean_x", "location"), branch.coordinate("mean_y", "location")
        branch.report(
            sigma_x=sigma_x,
            sigma_y=sigma_y,
            mean_x=mean_x + sigma_x * u / pt.sqrt(n),
            mean_y=mean_y + sigma_y * (rho * u + pt.sqrt(unshared) * v) / pt.sqrt(n),
        )
        log_root_determinant = pt.log(sd_x) + pt.log(sd_y) + 2 * level + pt.log(unshared) / 2
        log_jacobian = pt.log(2 * tilt_spread * level_spread / n) + log_root_determinant
        squares = 2 * n * form * pt.exp(-2 * level) + u**2 + v**2
        return log_jacobian - n * (math.log(2 * math.pi) + log_root_determinant) - squares / 2

    def steps(self) -> tuple[Array, Study[Any]]:
        if self._pairs is None:
            return super().steps()
        scaled = [deviations(sample)[0] for sample in self._pairs]
        x, y = (running_moments(sample) for sample in scaled)
        products = np.cumulative_sum(scaled[0] * scaled[1], include_initial=True) - x.n * x.mean * y.mean
        usable = (x.n >= 3) & (np.abs(products) < _NEARLY_ONE * x.spread * y.spread)
        n = x.n[usable]
        return n, Correlation.from_r(products[usable] / (x.spread * y.spread)[usable], n)

    def pooled(self, other: Study[Any]) -> Study[Any]:
        if not isinstance(other, Correlation) or other._pairs is None:
            raise _unpoolable()
        return self._joined(*other._pairs)

    def extended(self, x: Any, y: Any) -> Study[Any]:
        return self._joined(*read_pairs(x, y)[:2])

    def _joined(self, x: Array, y: Array) -> Correlation:
        if self._pairs is None:
            raise _unpoolable()
        study = Correlation.__new__(Correlation)
        study._set_pairs(np.append(self._pairs[0], x), np.append(self._pairs[1], y), 0)
        return study


def _unpoolable() -> ValueError:
    return ValueError('pooling correlations needs both studies\' raw pairs, not r and n; use share="effect"')


def _log_cosh(x: Number) -> Number:
    return maths(x).log1p(2 * maths(x).sinh(x / 2) ** 2)


def _hypergeometric(c: Number, x: Number) -> Number:
    """₂F₁(½, ½; c; x) for half-integer c. SciPy's is slow near x = 1, and NaN there when c is large."""
    least = c if type(c) is float else c.min()
    if least >= _SERIES_FROM:
        return _series(c, x, least, 1.0)
    # Climb from the closed forms at c = ½ and 3/2 by Gauss's contiguous relation, which is stable above x = ½.
    upper = np.maximum(x, 0.5)
    scaled_previous, current = np.sqrt(1 - upper), np.arcsin(np.sqrt(upper)) / np.sqrt(upper)
    result = _series(c, np.minimum(x, 0.5), least, 0.5)
    for below in np.arange(1.5, min(np.max(c), _SERIES_FROM - 1)):
        following = (
            below * (below - 1) / (below - 0.5) ** 2 * (scaled_previous + (2 * upper - 1) * current) / upper
        )
        scaled_previous, current = (1 - upper) * current, following
        result = np.where((c == below + 1) & (x > 0.5), current, result)
    if type(c) is float:
        return result
    return np.where(c < _SERIES_FROM, result, _hypergeometric(np.maximum(c, _SERIES_FROM), x))


def _series(c: Number, x: Number, least_c: float, greatest_x: float) -> Number:
    coefficients, largest = [1.0], 1.0
    while largest > 1e-12:
        j = len(coefficients) - 1
        coefficients.append(coefficients[-1] * (j + 0.5) ** 2 / ((j + 1) * (c + j)))
        largest *= greatest_x * (j + 0.5) ** 2 / ((j + 1) * (least_c + j))
    total = coefficients.pop() * x
    for coefficient in coefficients[:0:-1]:
        total += coefficient
        total *= x
    return total + 1
