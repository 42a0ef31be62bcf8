"""Welch's t test."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, count, magnitude, plain, require
from jeffreys.core.group_order import is_opposite
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.core.two_samples import TwoSamples
from jeffreys.data.labels import aligned
from jeffreys.data.samples import Moments, moments, rounding_noise, running_moments
from jeffreys.hypotheses.beta_priors import Beta
from jeffreys.hypotheses.effects import show, worded
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.hypotheses.priors import EFFECT_SIZE
from jeffreys.studies.ttest.study import MAX_T, TTest
from jeffreys.studies.welch.kernel import Kernel


class Welch(TwoSamples):
    """A t test for two groups whose variances may differ.

    The effect size δ is the first mean minus the second, over the pooled SD √((n₁σ₁² + n₂σ₂²)/(n₁ + n₂)).
    `posterior` also gives "difference", "sigma1" and "sigma2", from the model's draws.

    Parameters
    ----------
    x, y : array_like
        The observations of each group. Missing values are dropped and counted.
    precision_share : Beta, optional
        The prior on the first group's share of the precision, σ₂²/(σ₁² + σ₂²). By default it is uniform.

    References
    ----------
    The model is that of the R package RoBTT, by Maier and Bartoš.

    Examples
    --------
    >>> import jeffreys as jf
    >>> study = jf.Welch.from_summary(20.19, 3.617, 15, 17.58, 2.052, 15)
    >>> print(f"{jf.bayes_factor(study).bf10:.2f}")
    2.67
    """

    parameter = EFFECT_SIZE
    batched = ("n", "_kernel", "_first", "_second")
    _kernel_error = 2e-9

    def __init__(self, x: Any, y: Any, *, precision_share: Beta | None = None) -> None:
        self._set_prior(precision_share)
        super().__init__(x, y)

    def _set_prior(self, precision_share: Beta | None = None) -> None:
        self.precision_share = checked_share(precision_share)
        prior = worded(self.precision_share)
        self.prior_note = f"Under every hypothesis, the first group's share of the precision had {prior}."

    def _set_data(self, *data: Array) -> None:
        self.data = data
        self._set_moments(*map(moments, self.samples), noise=list(map(rounding_noise, self.samples)))

    def _set_moments(self, *groups: Moments, noise: Any = (0.0, 0.0)) -> None:
        for name, group, least in zip(("first", "second"), groups, noise, strict=True):
            count(group.n, f"for a variance of its own, the size of the {name} group", 2)
            varies = group.spread > least * group.n**0.5
            require(varies, f"the {name} group has no variance: use TTest, or MannWhitney")
        self._first, self._second = map(tuple, groups)
        self._kernel, self.n = Kernel(groups[0], groups[1], self.precision_share), groups[0].n + groups[1].n
        is_near = np.minimum(self._kernel.squares1, self._kernel.squares2) > 1e-60
        require(is_near, "the groups' SDs must be within a factor of about 1e30")
        require(magnitude(self.t) <= MAX_T, "t must lie within ±1e12", self.t)
        self._set_shape()

    @classmethod
    def from_summary(
        cls,
        mean1: ArrayLike,
        sd1: ArrayLike,
        n1: ArrayLike,
        mean2: ArrayLike,
        sd2: ArrayLike,
        n2: ArrayLike,
        **settings: Any,
    ) -> Self:
        """From each group's mean, standard deviation (with divisor n − 1) and size. Arrays broadcast."""
        study = cls.__new__(cls)
        study._set_prior(**settings)
        study.labels, numbers = aligned(mean1, sd1, n1, mean2, sd2, n2)
        study._set_moments(*(Moments.reported(j, *numbers[3 * j - 3 : 3 * j], least=2) for j in (1, 2)))
        return study

    @property
    def t(self) -> Number:
        """Welch's statistic."""
        return plain(self._kernel.given(self._kernel.peak()[0])[0])

    def __str__(self) -> str:
        line = self._line("Welch t test", f"t = {show(self.t, 4)}", (self._kernel.n1, self._kernel.n2))
        return f"{line}; precision share ~ {self.precision_share}"

    def with_equal_variances(self) -> TTest:
        """The ordinary t test of the same groups."""
        study = TTest.__new__(TTest)
        study.groups, study.labels, study.dropped = self.groups, self.labels, self.dropped
        study._set_moments(self._moments())
        return study

    def _moments(self) -> tuple[Moments, ...]:
        return Moments(*self._first), Moments(*self._second)

    def observe(self, effect: Any) -> None:
        from jeffreys.modelling.variables import stands_for
        from jeffreys.studies.welch.model import observe

        observe(self._kernel, self._moments(), effect)
        stands_for(np.concatenate(self.samples) if self.data else repr(("Welch", self._first, self._second)))

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        return self._kernel.baseline

    def log_ratio(self, coordinate: Number) -> Number:
        return self._kernel.log_evidence(PointPrior(plain(coordinate)))

    def mode_and_scale(self) -> tuple[Number, Number]:
        t, n_effective, _ = self._kernel.given(self._kernel.peak()[0])
        return plain(t / n_effective**0.5), plain(((1 + t * t / (self.n - 2)) / n_effective) ** 0.5)

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number:
        return self._kernel.log_evidence(piece)

    def _like(self, *groups: Moments) -> Welch:
        study = copy(self)
        study.data = ()
        study._set_moments(*groups)
        return study

    def steps(self, sizes: Array | None) -> Steps:
        if not self.data:
            return super().steps(sizes)
        groups, usable = [], np.isin(np.arange(1, int(self.n) + 1), sizes) if sizes is not None else True
        for j, sample in enumerate(self.samples):
            seen = np.cumsum(self.data[1] == j)
            groups.append(running_moments(sample).at(seen))
            usable = usable & (groups[j].spread > rounding_noise(sample) * seen**0.5)
        study = self._like(*(group.at(usable) for group in groups))
        return iter([(study.n, lambda: study)])

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        if isinstance(other := given_study(data), Welch):
            self._require_same_settings(other)
            more = other._moments()[:: -1 if is_opposite(self.groups, other.groups) else 1]
        else:
            values, second = self._further(data, named)
            more = moments(values[second == 0]), moments(values[second == 1])
        return self._like(*map(Moments.joined, self._moments(), more))


def checked_share(prior: Beta | None) -> Beta:
    if prior is not None and (type(prior) is not Beta or prior.shape):
        raise ValueError(f"precision_share must be one beta prior, such as Beta(3, 3), not {prior!r}")
    return prior or Beta()
