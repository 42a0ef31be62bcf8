"""The test of a Pearson correlation (Ly, Marsman and Wagenmakers 2018)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1

from jeffreys.arrays import Array, Number, count, finite, log_gamma_half_step, magnitude, maths, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.data.labels import aligned
from jeffreys.data.raw import Pairs, name_of
from jeffreys.data.samples import (
    Moments,
    columns_of,
    deviations,
    log_scale_integral,
    read_rows,
    rounding_noise,
    running_moments,
    standardised,
)
from jeffreys.hypotheses.beta_priors import CORRELATION, StretchedBeta
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior

# A correlation computed from data is perfect, but for rounding, beyond this.
_NEARLY_ONE = 1 - 1e-13
# A column is explained by others, but for rounding, if less than this share of its spread is left.
_COLLINEAR = 1e-8
# From this c on, the series of ₂F₁(½, ½; c; x) is short for every x up to 1.
_SERIES_FROM = 14.5


class Correlation(EffectStudy):
    """A test of the correlation ρ of a bivariate normal, with dμ dσ/σ on each margin.

    Parameters
    ----------
    x, y : array_like
        Paired observations. Incomplete pairs are dropped and counted.
    controls : array_like, frame or list of columns, optional
        Numbers to hold constant, on which x and y have linear regressions with flat priors. ρ is then the
        partial correlation, and each control costs one observation.

    References
    ----------
    Ly, Marsman and Wagenmakers (2018), for the exact likelihood of ρ; Kucharský and others (2023), for
    the partial correlation.

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.bayes_factor(jf.Correlation.from_r(0.3, 50)).bf10:.2f}")
    1.56
    """

    parameter = CORRELATION
    batched = ("r", "n", "controls")
    r: Number
    controls: Number = 0.0
    # What integrating over the controls' slopes adds to the log likelihood.
    _log_slopes = 0.0
    _margins: tuple[Moments, ...] | None = None

    def __init__(self, x: Any, y: Any, controls: Any = None) -> None:
        columns = _columns(x, y, controls)
        rows, self.dropped = read_rows(*columns)
        self.raw = Pairs(rows, list(map(name_of, columns)))
        self._set_data(*rows)

    def _set_data(self, *rows: Array) -> None:
        self.data, self.controls = rows, len(rows) - 2.0
        self.n = count(len(rows[0]), "the number of complete pairs", len(rows) + 1)
        margins, units = zip(*map(standardised, rows), strict=True)
        for name, sample, margin in zip(["x", "y", *["a control"] * len(rows)], rows, margins, strict=False):
            varies = margin.spread > rounding_noise(sample) * self.n**0.5
            require(varies, f"{name} has no variance, so it has no correlation")
        self._margins, (unit_x, unit_y) = margins[:2], units[:2]
        if self.controls:
            factor = np.linalg.qr(np.transpose([*units[2:], unit_x, unit_y]), "r")
            pivots, residuals = np.abs(factor.diagonal()[:-2]), factor[-2:, -2:]
            left, n = np.hypot(*residuals), self.n - self.controls
            require(pivots > _COLLINEAR, "a control is a linear function of the others: leave it out")
            require(
                left > _COLLINEAR, "x or y is a linear function of the controls, so nothing is left of it"
            )
            unit_x, unit_y = (residuals / left).T
            self._margins = tuple(
                Moments(n, margins[at].mean, margins[at].spread * left[at]) for at in (0, 1)
            )
            self._log_slopes = (
                math.log(n / self.n) - 2 * np.log(pivots * [e.spread for e in margins[2:]]).sum()
            )
        self.r = float(unit_x @ unit_y)
        require(abs(self.r) < _NEARLY_ONE, "x and y lie on an exact line: a perfect correlation has no test")

    @classmethod
    def from_r(cls, r: ArrayLike, n: ArrayLike, controls: ArrayLike = 0) -> Self:
        """From the sample correlation and the number of pairs, or a partial one and its number of `controls`."""
        study = cls.__new__(cls)
        study.labels, (r, n, controls) = aligned(r, n, controls)
        study.r, study.n = finite(r, "r"), count(n, "the number of pairs n", 3)
        study.controls = count(controls, "the number of controls", 0)
        require(magnitude(study.r) < 1, "r must lie strictly between -1 and 1", study.r)
        if type(study.r) is not float or type(study.n) is not float or type(study.controls) is not float:
            study._set_shape()
        require(study._size >= 3, "n must exceed the number of controls by at least 3", study.n)
        return study

    @classmethod
    def each_pair(cls, columns: Sequence[Array]) -> Self | None:
        """Every pair of these columns, each on its own complete rows, as one array of studies.

        None if the sums for some pair would lose digits, so that the pairs must be taken one at a time.
        """
        present = ~np.isnan(columns)
        units, held = np.zeros(present.shape), present.astype(float)
        for unit, column, rows in zip(units, columns, present, strict=True):
            if rows.sum() < 3:
                return None
            margin, unit[rows] = standardised(column[rows])
            if margin.spread < 1e6 * rounding_noise(column[rows]) * margin.n**0.5:
                return None
        # Element (i, j) is a sum of column i over the rows that column j has.
        n, sums, pairs = held @ held.T, units @ held.T, np.triu_indices(len(units), 1)
        squares = units**2 @ held.T - sums**2 / np.maximum(n, 1)
        if n.min() < 3 or squares.min() < 1e-4:
            return None
        r = ((units @ units.T - sums * sums.T / n) / np.sqrt(squares * squares.T))[pairs]
        if np.abs(r).max() > 1 - 1e-6:
            return None
        study = cls.from_r(r, n[pairs])
        study.dropped = (present.shape[1] - n[pairs]).astype(int)
        return study

    def __str__(self) -> str:
        numbers = f"r = {show(self.r, 4)}, n = {show(self.n, 13)}"
        if not np.any(self.controls):
            return f"Correlation test: {numbers}"
        return f"Partial correlation test: {numbers}, controls = {show(self.controls, 13)}"

    @property
    def _size(self) -> Number:
        """The number of plain pairs that have the same likelihood."""
        return self.n - self.controls

    def _both_margins(self) -> tuple[Moments, ...]:
        return self._margins or (Moments(self._size, 0.0, (self._size - 1) ** 0.5),) * 2

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        scales = sum(log_scale_integral(self._size - 1, margin.spread) for margin in self._both_margins())
        return scales - maths(self._size).log(self._size) + self._log_slopes

    def log_ratio(self, coordinate: Number) -> Number:
        """Hotelling's form of the density of r, written in Fisher's z so that ρ near ±1 keeps its digits."""
        z, observed = coordinate / 2, maths(self.r).atanh(self.r)
        fit = (self._size - 1.5) * (_log_cosh(z - observed) - _log_cosh(observed)) + _log_cosh(z) / 2
        c = self._size - 0.5
        return np.log(_hypergeometric(c, 0.5 + self.r / 2 * np.tanh(z)) / hyp2f1(0.5, 0.5, c, 0.5)) - fit

    def mode_and_scale(self) -> tuple[Number, Number]:
        return 2 * maths(self.r).atanh(self.r), 2 / (self._size - 2) ** 0.5

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        """The closed form, after Euler's transformation, where its series is short and has no large terms."""
        if isinstance(piece, PointPrior):
            return 0 * self.r * self._size + 0.0 if not piece.shape and piece.value == 0 else None
        if not isinstance(density := piece.density, StretchedBeta) or not piece.is_whole:
            return None
        a, squared, size = density.a, self.r * self.r, self._size
        holds = (squared < 0.85) & (a <= 20)
        if holds is False:
            return None
        xp = maths(squared, size, a)
        value = log_gamma_half_step(a) - log_gamma_half_step(a + (size - 1) / 2)
        value = value + (a + 1 - size / 2) * xp.log1p(-squared)
        value += xp.log(hyp2f1(a + 0.5, a + 0.5, a + size / 2, squared * holds))
        return value if holds is True else np.where(holds, value, np.nan)

    def observe(self, effect: Any) -> None:
        """The bivariate normal by its sufficient statistics: those of x, and those of y's regression on x."""
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling.variables import (
            flat,
            notes,
            observe_mean,
            observe_variance,
            standardise,
            stands_for,
        )

        (x, y), n, r = self._both_margins(), np.float64(self._size), np.float64(self.r)
        unshared, misfit = (1 - effect) * (1 + effect), 1 - effect * r
        # Given ρ, the log σ's sum and difference are nearly independent, with variances as 1 to `misfit`.
        level = pt.log(misfit / unshared / n) / 2
        log_x, log_y = (
            flat(f"log_sigma_{name}", "log scale", math.log(each.spread / n**0.5))
            for name, each in zip("xy", (x, y), strict=True)
        )
        standardise(log_x, np.log(x.spread) + level, pt.sqrt((1 + misfit) / (4 * n)))
        shift = (log_x - np.log(x.spread) - level) * (1 - misfit) / (1 + misfit)
        standardise(log_y, np.log(y.spread) + level + shift, pt.sqrt(misfit / (1 + misfit) / n))
        sigma_x, sigma_y = (
            pm.Deterministic("sigma_x", pt.exp(log_x)),
            pm.Deterministic("sigma_y", pt.exp(log_y)),
        )
        slope, residual = effect * sigma_y / sigma_x, sigma_y * pt.sqrt(unshared)
        mean_x = standardise(
            flat("mean_x", "location", x.mean), np.float64(x.mean), sigma_x / n**0.5, is_normal=True
        )
        expected = np.float64(y.mean) + slope * (mean_x - np.float64(x.mean))
        mean_y = standardise(flat("mean_y", "location", y.mean), expected, residual / n**0.5, is_normal=True)

        seen_x = observe_mean("sample_mean_x", x.mean, n, mean_x, sigma_x)
        squares = (n - 1) * observe_variance("sample_variance_x", x.spread**2 / (n - 1), n - 1, sigma_x)
        observe_mean("sample_mean_y", y.mean, n, mean_y + slope * (seen_x - mean_x), residual)
        observe_mean(
            "sample_slope",
            r * y.spread / x.spread,
            x.spread**2,
            slope,
            residual * x.spread / pt.sqrt(squares),
        )
        observe_variance("residual_variance", y.spread**2 * (1 - r) * (1 + r) / (n - 2), n - 2, residual)
        notes().log_constant += self._log_slopes
        stands_for(np.concatenate(self.data) if self.data else repr(("Correlation", self.r, self.n)))

    def steps(self, sizes: Array | None) -> Steps:
        if not self.data or self.controls:
            return super().steps(sizes)
        scaled = [deviations(sample)[0] for sample in self.data]
        x, y = (running_moments(sample) for sample in scaled)
        products = np.cumulative_sum(scaled[0] * scaled[1], include_initial=True) - x.n * x.mean * y.mean
        usable = (x.n >= 3) & (np.abs(products) < _NEARLY_ONE * x.spread * y.spread)
        n = np.extract(usable, x.n)
        return iter(
            [(n, lambda: Correlation.from_r(products[usable] / np.extract(usable, x.spread * y.spread), n))]
        )

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        other = given_study(data)
        if not self.data or (other and not (isinstance(other, Correlation) and other.data)):
            raise ValueError(
                'pooling correlations needs both studies\' raw pairs, not r and n; use share="effect"'
            )
        more = other.data if isinstance(other, Correlation) else read_rows(*_columns(*data, **named))[0]
        require(len(more) == len(self.data), "pooling correlations needs the same controls in both studies")
        return self._with(list(map(np.append, self.data, more)))


def _columns(x: Any, y: Any, controls: Any = None) -> list[Any]:
    return [x, y, *(() if controls is None else columns_of(controls, len(x)))]


def _log_cosh(x: Number) -> Number:
    return maths(x).log1p(2 * maths(x).sinh(x / 2) ** 2)


def _hypergeometric(c: Number, x: Number) -> Number:
    """₂F₁(½, ½; c; x) for half-integer c. SciPy's is slow near x = 1, and NaN there when c is large."""
    least = c if type(c) is float else np.min(c)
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
    coefficients, largest = list[Number]([1.0]), 1.0
    while largest > 1e-12:
        j = len(coefficients) - 1
        coefficients.append(coefficients[-1] * (j + 0.5) ** 2 / ((j + 1) * (c + j)))
        largest *= greatest_x * (j + 0.5) ** 2 / ((j + 1) * (least_c + j))
    total = coefficients.pop() * x
    for coefficient in coefficients[:0:-1]:
        total += coefficient
        total *= x
    return total + 1
