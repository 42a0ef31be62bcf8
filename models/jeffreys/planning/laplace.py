"""Laplace's approximation with two further terms: Theorem 3 of Ly and Wagenmakers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, finite, plain, require
from jeffreys.description import Described, Description, Fact
from jeffreys.planning.scenario import single_count
from jeffreys.planning.taylor import Series, variables

type LogFunction = Callable[..., Any]

MAX_PARAMETERS = 5
_MAX_STEPS, _MAX_HALVINGS = 200, 60


@dataclass(frozen=True, repr=False)
class LaplaceExpansion(Described):
    """The marginal likelihood as Laplace's approximation times 1 + C1/n + C2/n² + O(n⁻³).

    Attributes
    ----------
    n : int
    mle : array
        The maximum likelihood estimate, around which the expansion is taken.
    information : array
        The observed Fisher information of one observation.
    c1, c2 : float
    log_leading : float
        The log of Laplace's approximation.

    Examples
    --------
    >>> import jeffreys as jf
    >>> normal = jf.laplace_expansion(lambda mu: -5 * mu**2, lambda mu: -(mu**2) / 2, start=1, n=10)
    >>> round(normal.c1, 3), round(normal.c2, 3)
    (-0.5, 0.375)
    """

    n: int
    mle: Array
    information: Array
    c1: float
    c2: float
    log_leading: float

    def log_correction(self, n: Number, order: int = 2) -> Number:
        """log(1 + C1/n + C2/n²) up to this power of 1/n. NaN where the sum is not positive."""
        require(order in (0, 1, 2), "order must be 0, 1 or 2")
        terms = (order > 0) * self.c1 / n + (order > 1) * self.c2 / n / n
        return plain(np.log1p(np.where(terms > -1, terms, np.nan)))

    def approximation(self, order: int) -> float:
        """The log marginal likelihood with this many correction terms: 0, 1 or 2."""
        value = self.log_leading + self.log_correction(self.n, order)
        require(not math.isnan(value), f"the expansion is negative at n = {self.n}: it needs a larger sample")
        return float(value)

    @property
    def log_marginal(self) -> float:
        """The approximation with both terms."""
        return self.approximation(2)

    def description(self) -> Description:
        values = [self.log_leading + self.log_correction(self.n, order) for order in range(3)]
        texts = ["undefined" if math.isnan(value) else f"{value:.8f}" for value in values]
        heading = (
            f"Laplace expansion at n = {self.n}, around ({', '.join(f'{each:.6g}' for each in self.mle)})"
        )
        facts = [
            Fact("C1", f"{self.c1:.8g}", "\nC1 = "),
            Fact("C2", f"{self.c2:.8g}", ", C2 = "),
            Fact("log marginal likelihood", "{} by Laplace, {} with C1, {} with C1 and C2".format(*texts)),
        ]
        return Description([heading], facts, small_n_note(self.n, self), values=asdict(self))


def small_n_note(n: float, *expansions: LaplaceExpansion) -> list[str]:
    """A note if the last term is not yet small."""
    needed = max((10 * abs(each.c2)) ** 0.5 for each in expansions)
    return (
        [f"Rough at this n: C2/n² falls below 0.1 only from n = {math.ceil(needed)}."] if n < needed else []
    )


def laplace_expansion(
    log_likelihood: LogFunction, log_prior: LogFunction, start: float | Sequence[float] | Array, n: int
) -> LaplaceExpansion:
    """Expand the marginal likelihood of a smooth model in powers of 1/n, by automatic differentiation.

    Parameters
    ----------
    log_likelihood, log_prior : callable
        Take one argument for each parameter (up to five), and are written with arithmetic and the smooth
        functions of NumPy and `scipy.special`. The likelihood is that of all the data; an array of terms is
        summed. Constants that are left out of either are missing from the result, but not from C1 and C2.
    start : float or sequence of float
        Where to start the search for the maximum likelihood estimate. The likelihood must have one peak.
    n : int
        The number of observations.

    Returns
    -------
    LaplaceExpansion

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses", Theorem 3.

    Examples
    --------
    >>> import jeffreys as jf
    >>> import numpy as np
    >>> seven_of_twenty = lambda p: 7 * np.log(p) + 13 * np.log1p(-p)
    >>> round(jf.laplace_expansion(seven_of_twenty, lambda p: 0, start=0.5, n=20).log_marginal, 3)
    -14.303
    """
    point, size = np.atleast_1d(finite(start, "start")), single_count(n, "n", 1)
    require(
        point.ndim == 1 and 1 <= point.size <= MAX_PARAMETERS,
        f"start must have one number for each parameter, of which there may be 1 to {MAX_PARAMETERS}",
    )
    mle = _maximise(log_likelihood, point)
    likelihood, prior = _expand(log_likelihood, mle, 6), _expand(log_prior, mle, 4)
    for name, series in (("log_likelihood", likelihood), ("log_prior", prior)):
        require(np.isfinite(series.terms), f"{name} must be finite and smooth at the estimate {mle.tolist()}")
    curvature = _curvature(likelihood)
    root = np.linalg.cholesky(curvature)

    # In z = (θ − mle) / standard error, the log integrand is −z²/2 + Σ gₖ(z), where gₖ is of order n^(−k/2).
    # Up to k = 4, exp(Σ gₖ) is a polynomial of degree 12, which 7 Gauss-Hermite nodes average exactly.
    nodes, weights = (
        np.array(list(itertools.product(each, repeat=len(mle))))
        for each in np.polynomial.hermite_e.hermegauss(7)
    )
    steps = np.linalg.solve(root.T, nodes.T).T
    exponent = {k: _part(likelihood, k + 2, steps) + _part(prior, k, steps) for k in range(1, 5)}
    exponential = [np.ones(len(steps))]
    for k in range(1, 5):
        exponential.append(
            np.sum([j * exponent[j] * exponential[k - j] for j in range(1, k + 1)], axis=0) / k
        )
    first, second = np.average(exponential[2::2], axis=1, weights=weights.prod(1))
    log_volume = len(mle) / 2 * math.log(2 * math.pi) - np.log(root.diagonal()).sum()
    log_leading = float(likelihood.value + prior.value + log_volume)
    return LaplaceExpansion(
        size, mle, curvature / size, float(first * size), float(second * size**2), log_leading
    )


def _expand(function: LogFunction, point: Array, degree: int) -> Series:
    parameters = variables(point, degree)
    try:
        with np.errstate(all="ignore"):
            return parameters[0].like(function(*parameters)).sum()
    except TypeError as error:
        raise ValueError(
            f"the model cannot be differentiated: {error}. Each function must take {len(point)} "
            "parameter(s) and use smooth functions of NumPy or scipy.special, not math or scipy.stats"
        ) from error


def _part(series: Series, degree: int, steps: Array) -> Array:
    """The terms of one degree, at each of these steps from the centre."""
    chosen = series.basis.powers.sum(1) == degree
    return (steps[:, None] ** series.basis.powers[chosen]).prod(2) @ series.terms[chosen]  # type: ignore[no-any-return]


def _curvature(series: Series) -> Array:
    """Minus the Hessian."""
    powers = series.basis.powers
    half = np.zeros((powers.shape[1],) * 2)
    for index in np.flatnonzero(powers.sum(1) == 2):
        half[*np.repeat(np.arange(len(half)), powers[index])] = series.terms[index]
    return -half - half.T


def _maximise(log_likelihood: LogFunction, point: Array) -> Array:
    """Newton's method, halving any step that leaves the model's range or goes downhill.

    SciPy's trust regions depend on the parameters' units, and miss a rate of 1e-8 from a start of 1.
    """
    here = _expand(log_likelihood, point, 2)
    require(
        np.isfinite(here.terms), "log_likelihood must be finite at start: begin inside the parameters' range"
    )
    settled = False
    for _ in range(_MAX_STEPS):
        slope, curvature = here.terms[1 : len(point) + 1], _curvature(here)
        # Scaled, so that the parameters' units do not matter.
        scale = np.sqrt(np.abs(curvature.diagonal()))
        scale[scale == 0] = 1
        values, axes = np.linalg.eigh(curvature / np.outer(scale, scale))
        step = axes @ (slope / scale @ axes / np.maximum(np.abs(values), 1e-12)) / scale
        if settled and values[0] > 1e-11:
            return point + step  # type: ignore[no-any-return]
        close = slope @ step < 1e-9
        for _ in range(_MAX_HALVINGS):
            there = _expand(log_likelihood, point + step, 2)
            if np.isfinite(there.terms).all() and (
                close or there.value >= here.value - 1e-14 * abs(here.value)
            ):
                break
            step /= 2
        else:
            break
        # A likelihood that only levels off also has small gains, but its curvature keeps changing.
        settled = close and (np.abs(_curvature(there) - curvature) <= 1e-7 * np.outer(scale, scale)).all()
        point, here = point + step, there
    raise ValueError(
        f"the likelihood has no regular peak near {point.tolist()}: the expansion needs an identified model "
        "whose estimate lies inside the parameters' range; if it has one, try another start"
    )
