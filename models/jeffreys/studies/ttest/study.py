"""The t test: one sample, paired, or two samples with a common variance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, as_number, count, finite, magnitude, maths, one, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.data.labels import aligned
from jeffreys.data.raw import Samples, name_of
from jeffreys.data.samples import (
    Moments,
    in_turns,
    log_scale_integral,
    moments,
    read_rows,
    read_samples,
    rounding_noise,
    running_moments,
)
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.pieces import DensityPrior, Piece, PointPrior
from jeffreys.hypotheses.priors import EFFECT_SIZE, Cauchy, Normal
from jeffreys.numerics.distributions import Component
from jeffreys.studies.ttest import kernels

MAX_T = 1e12


class TTest(EffectStudy):
    """A test of the effect size δ: the mean, or first mean minus second, less `mu`, in units of σ.

    The nuisance parameters have Jeffreys's prior, dμ dσ/σ. Missing values are dropped and counted.

    Parameters
    ----------
    x, y : array_like
        The observations of each sample. For a column of group labels, use `from_frame`.
    paired : bool
        Test the differences x − y.
    mu : float
        The mean, or difference of means, at which δ is 0.

    References
    ----------
    Ly and others (2020), "The Bayesian Methodology of Sir Harold Jeffreys as a Practical Alternative to the
    P Value Hypothesis Test".

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.TTest([5.9, 6.4, 5.1, 7.0, 6.2], [5.2, 5.8, 5.3, 6.1, 5.5], paired=True)
    Paired t test: t = 2.823, n = 5
    """

    parameter = EFFECT_SIZE
    batched = ("t", "n1", "n2", "n", "df", "n_effective", "sd", "_means")
    t: Number
    n1: Number
    n2: Number | None
    paired, mu = False, 0.0
    #: The pooled standard deviation. A study given as t and n has no units, and is read as having 1.
    sd: Number = 1.0
    _means: tuple[Number, ...] | None = None
    _samples: tuple[Array, ...] | None = None
    # Which observations, in the order collected, belong to the second sample.
    _in_second: Any = None
    _noise = 0.0

    def __init__(self, x: Any, y: Any = None, *, paired: bool = False, mu: float = 0) -> None:
        self.paired, self.mu = bool(paired), one(finite(mu, "mu"), "mu")
        self._set_samples(*self._read(x, y), [name_of(x), name_of(y)])

    def _read(self, x: Any, y: Any = None) -> tuple[tuple[Array, ...], int]:
        """The samples or the complete pairs, and how many rows were dropped."""
        if self.paired:
            require(y is not None, "a paired test needs both x and y")
            return read_rows(x, y)
        return read_samples(x) if y is None else read_samples(x, y)

    def _tested(self, samples: tuple[Array, ...]) -> tuple[Array, ...]:
        return (samples[0] - samples[1],) if self.paired else samples

    def _set_samples(
        self, samples: tuple[Array, ...], dropped: int, labels: Sequence[Any], *names: str
    ) -> None:
        self.raw = Samples(samples, labels[: len(samples)], self.paired, *names)
        self._samples, self.dropped, self._noise = self._tested(samples), dropped, rounding_noise(*samples)
        self._set_moments([moments(sample) for sample in self._samples])

    @classmethod
    def from_frame(
        cls,
        data: Any,
        value: str,
        group: str,
        *,
        order: Sequence[Any] | None = None,
        subject: str | None = None,
        mu: float = 0,
    ) -> Self:
        """Compare two groups in a frame that has one row for each observation.

        Parameters
        ----------
        value, group : str
            The columns that hold the observations and their two labels.
        order : sequence of two labels, optional
            The first and the second group, which may be two of several. By default the order of the
            categories, or else sorted.
        subject : str, optional
            A column that pairs the rows, for a paired test.
        """
        from jeffreys.data.groups import samples_by_group

        study = cls.__new__(cls)
        study.paired, study.mu = subject is not None, one(finite(mu, "mu"), "mu")
        raw, dropped, second = samples_by_group(data, value, group, order, subject)
        study.groups, study._in_second = raw.labels, second
        study._set_samples(tuple(raw.values), dropped, raw.labels, raw.variable, raw.group)
        return study

    @classmethod
    def from_t(cls, t: ArrayLike, n1: ArrayLike, n2: ArrayLike | None = None) -> Self:
        """From the t statistic and the size of one sample (or the number of pairs), or of both samples."""
        study = cls.__new__(cls)
        study.labels, (t, n1, n2) = aligned(t, n1, n2)
        study.t = finite(t, "t")
        study._set_sizes(n1, n2)
        study._check_t()
        return study

    @classmethod
    def _from_statistic(cls, t: Number, df: Number, n_effective: Number) -> Self:
        """For the likelihood ratio alone, of two samples whose variances are in a known ratio."""
        study = cls.__new__(cls)
        study.t, study.df, study.n_effective = t, df, n_effective
        study.n = df + 2
        study.n1 = study.n2 = study.n / 2
        study._set_shape()
        return study

    @classmethod
    def from_summary(
        cls,
        mean1: ArrayLike,
        sd1: ArrayLike,
        n1: ArrayLike,
        mean2: ArrayLike | None = None,
        sd2: ArrayLike | None = None,
        n2: ArrayLike | None = None,
        *,
        mu: float = 0,
    ) -> Self:
        """From each sample's mean, standard deviation (with divisor n − 1) and size."""
        study = cls.__new__(cls)
        study.mu = one(finite(mu, "mu"), "mu")
        study.labels, numbers = aligned(mean1, sd1, n1, mean2, sd2, n2)
        given = sum(each is not None for each in numbers[3:])
        require(given in (0, 3), "a second sample needs all of mean2, sd2 and n2")
        groups = [
            Moments.reported(j, *numbers[3 * j - 3 : 3 * j], least=1) for j in range(1, 3 if given else 2)
        ]
        study._set_moments(groups)
        return study

    def _set_sizes(self, n1: Number, n2: Number | None) -> None:
        if n2 is None:
            self.n = self.n_effective = self.n1 = count(n1, "the number of observations", 2)
            self.n2, self.df = None, self.n - 1
        else:
            self.n1 = count(n1, "the number of observations in the first sample", 1)
            self.n2 = count(n2, "the number of observations in the second sample", 1)
            self.n = self.n1 + self.n2
            self.n_effective, self.df = self.n1 * self.n2 / self.n, self.n - 2
            require(self.df >= 1, "too few observations: two samples need at least 3 between them")

    def _set_moments(self, groups: Sequence[Moments]) -> None:
        first, *second = groups
        self._set_sizes(first.n, second[0].n if second else None)
        self.sd = as_number(_pooled_sd(groups), "sd")
        require(self.sd > self._noise, "the observations have no variance, so there is no t statistic")
        self._means = tuple(group.mean for group in groups)
        difference = first.mean - (second[0].mean if second else 0) - self.mu
        self.t = difference / self.sd * self.n_effective**0.5
        self._check_t()

    def _check_t(self) -> None:
        require(magnitude(self.t) <= MAX_T, "t must lie within ±1e12", self.t)
        if type(self.t) is not float or type(self.n) is not float:
            self._set_shape()

    def __str__(self) -> str:
        design = "Paired" if self.paired else "One-sample" if self.n2 is None else "Two-sample"
        sizes = " and ".join(show(n, 13) for n in (self.n1, self.n2) if n is not None)
        groups = f" of {self.groups[0]} minus {self.groups[1]}" if self.groups else ""
        against = f" against {show(self.mu)}" if self.mu else ""
        return f"{design} t test{groups}{against}: t = {show(self.t, 4)}, n = {sizes}"

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.ttest.model import observe

        token = repr(("TTest", self.t, self.n1, self.n2, self.sd, self._means))
        observations = token if self._samples is None else np.concatenate(self._samples)
        observe(self._summary(), effect, observations, has_units=self._means is not None)

    def _summary(self) -> kernels.Summary:
        means = tuple(map(float, self._means or (self.estimate, 0.0)))
        sizes = tuple(float(n) for n in (self.n1, self.n2) if n is not None)
        return kernels.Summary(
            sizes, means[: len(sizes)], *map(float, (self.sd, self.mu, self.t, self.df, self.n_effective))
        )

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        log_marginal = log_scale_integral(self.df + 1, self.sd * (self.df + self.t**2) ** 0.5)
        return log_marginal if self.n2 is None else log_marginal - maths(self.n).log(self.n) / 2

    def log_ratio(self, coordinate: Number) -> Number:
        return kernels.log_likelihood_ratio(coordinate * self.n_effective**0.5, self.t, self.df)

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self.t / self.n_effective**0.5, ((1 + self.t**2 / self.df) / self.n_effective) ** 0.5

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        if isinstance(piece, PointPrior):
            return 0 * self.t * self.n + 0.0 if not piece.shape and piece.value == 0 else None
        density = piece.density
        if not isinstance(density, (Cauchy, Normal)) or type(density.loc) is not float or density.loc:
            return None
        kernel = kernels.log_bf_cauchy if isinstance(density, Cauchy) else kernels.log_bf_given_g
        if piece.is_whole:
            return kernel(self.t, self.df, self.n_effective * density.scale**2)
        side = {(0, math.inf): 1, (-math.inf, 0): -1}.get((piece.lower, piece.upper))
        # For arrays, the general rule is as quick.
        if (
            side
            and kernel is kernels.log_bf_cauchy
            and not (self.shape or piece.shape)
            and magnitude(self.t) < 20
        ):
            return kernels.log_bf_half_cauchy(
                *map(float, (side * self.t, self.df, self.n_effective * density.scale**2))
            )
        return None

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        from jeffreys.studies.ttest.posteriors import nuisance_posterior

        if parameter in ("difference", "sigma", "mean") and self._means is None:
            raise ValueError(f"the posterior of {parameter!r} needs means and SDs, not only t and n")
        effect = super().posterior(piece, "effect")
        if effect is None or parameter == "effect":
            return effect
        return nuisance_posterior(self._summary(), effect, parameter)

    def steps(self, sizes: Array | None) -> Steps:
        if self._samples is None:
            return super().steps(sizes)
        seen = [np.arange(1, int(self.n) + 1)]
        if self.n2 is not None:
            in_second = in_turns(*self._samples) if self._in_second is None else self._in_second
            seen = [np.cumsum(~in_second), np.cumsum(in_second)]
        groups = [running_moments(sample).at(rows) for sample, rows in zip(self._samples, seen, strict=True)]
        usable = (np.min(seen, axis=0) > 0) & (sum(seen) > len(seen)) & (_pooled_sd(groups) > self._noise)
        study = self._like([group.at(usable) for group in groups])
        return iter([(study.n, lambda: study)])

    def _like(self, groups: Sequence[Moments]) -> TTest:
        study = TTest.__new__(TTest)
        study.paired, study.mu, study.groups, study.labels = self.paired, self.mu, self.groups, self.labels
        study._set_moments(groups)
        return study

    def _moments(self) -> list[Moments]:
        if self._means is None:
            raise ValueError(
                "observations cannot be pooled from t and n alone: give means and SDs with "
                'TTest.from_summary, or let the studies share only the effect size with share="effect"'
            )
        # Only the total spread matters, so the first group may carry all of it.
        spreads = self.sd * self.df**0.5, 0.0
        return [
            Moments(*each)
            for each in zip(
                (self.n1, 0.0 if self.n2 is None else self.n2), self._means, spreads, strict=False
            )
        ]

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        if (other := given_study(data)) is None:
            more = [moments(sample) for sample in self._read(*data, **named)[0]]
        elif isinstance(other, TTest):
            more, mu = other._moments(), other.mu
            if is_opposite(self.groups, other.groups):
                more, mu = more[::-1] if more[1:] else [more[0]._replace(mean=-more[0].mean)], -mu
            require(mu == self.mu, 'only t tests with the same mu can be pooled; use share="effect"')
        else:
            raise ValueError('a t test can be pooled only with another; use share="effect"')
        own = self._moments()
        require(len(own) == len(more), 'one sample cannot be pooled with two; use share="effect"')
        return self._like([first.joined(second) for first, second in zip(own, more, strict=True)])


def _pooled_sd(groups: Sequence[Moments]) -> Number:
    spread = np.hypot(groups[0].spread, groups[1].spread) if len(groups) > 1 else groups[0].spread
    return plain(spread / np.sqrt(np.maximum(sum(group.n - 1 for group in groups), 1)))
