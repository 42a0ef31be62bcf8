"""Posteriors under one hypothesis or averaged over several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jeffreys.arrays import Array, Number, Seed, log_sum, plain, require
from jeffreys.comparison.evidences import Evidence, Method, evidence, require_study, weigh, weigh_variants
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.group_order import Groups, is_opposite
from jeffreys.core.study import Study
from jeffreys.data.labels import labelled
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import EffectHypothesis, Space, WeightedPieces
from jeffreys.hypotheses.pieces import DensityPrior
from jeffreys.numerics.distributions import Component, Distribution, Draws, PointMass
from jeffreys.progress import quiet_on_request

if TYPE_CHECKING:
    import xarray as xr

    from bridgestats import Estimate

# The log probability of a variant that no posterior need consider.
_NEGLIGIBLE = -15.0


class Posterior(Described, EffectHypothesis):
    """The posterior of one parameter, with any point masses.

    The posterior of an effect is also a hypothesis, for the next study. Where the study holds arrays,
    results have its shape, followed by that of any argument.

    Parameters
    ----------
    distributions : Distribution or array of them
        One for each element of the study. `posterior` supplies them.

    Attributes
    ----------
    parameter : str
        Its name.
    sources : list of (log weight, Evidence)
        The hypotheses that were averaged; empty for a comparison of PyMC models.

    Examples
    --------
    >>> import jeffreys as jf
    >>> rate = jf.posterior(jf.Binomial(9, 10), jf.Beta(1, 1))
    >>> print("{:.3f} [{:.3f}, {:.3f}]".format(rate.mean(), *rate.interval(0.95)))
    0.833 [0.587, 0.977]
    """

    #: For a coefficient that was averaged over models: its term, and the log inclusion Bayes factor.
    inclusion: tuple[str, float] | None = None

    def __init__(
        self, distributions: Any, parameter: str, sources: Sequence[tuple[Number, Evidence]] = ()
    ) -> None:
        self._distributions = np.asarray(distributions, dtype=object)
        self.parameter, self.sources = parameter, sources
        self.study = sources[0][1].study if sources else None
        self.only_for = self.study.parameter if isinstance(self.study, EffectStudy) else None

    def _each(self, function: Callable[[Distribution], Number]) -> Number:
        results = np.array([function(each) for each in self._distributions.flat])
        values = plain(results.reshape(self._distributions.shape + results.shape[1:]))
        return labelled(values, self.study.labels if self.study else None)

    def mean(self) -> Number:
        """The mean, point masses included."""
        # Called on each object, as a subclass may know its moments more exactly than its parts do.
        return self._each(lambda each: each.mean())

    def sd(self) -> Number:
        """The standard deviation."""
        return self._each(lambda each: each.sd())

    def median(self) -> Number:
        """The least value whose CDF reaches one half."""
        return self._each(Distribution.median)

    def quantile(self, q: ArrayLike) -> Number:
        """The least value whose CDF reaches `q`."""
        return self._each(lambda each: each.quantile(q))

    def interval(self, level: float = 0.95) -> tuple[Number, Number]:
        """The central interval that holds this share of the probability."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def pdf(self, x: ArrayLike) -> Number:
        """The density of the continuous part, which integrates to 1 less the point masses."""
        return self._each(lambda each: each.pdf(x))

    def cdf(self, x: ArrayLike) -> Number:
        """The probability of a value at or below `x`."""
        return self._each(lambda each: each.cdf(x))

    def sample(self, size: int = 4000, random_seed: Seed = None) -> Number:
        """`size` independent draws, which the same `random_seed` repeats."""
        rng = np.random.default_rng(random_seed)
        return self._each(lambda each: each.sample(size, rng))

    @property
    def parts(self) -> list[tuple[float, Component]]:
        """For a single study, the weighted components that it is a sum of."""
        return list(self._distributions.item().parts)

    @property
    def point_masses(self) -> dict[float, Number]:
        """The probability of each value that has one of its own."""
        values = sorted({value for each in self._distributions.flat for value in each.point_masses})
        return {value: self._each(lambda each, at=value: each.point_masses.get(at, 0.0)) for value in values}  # type: ignore[misc]

    @property
    def trace(self) -> xr.DataTree | None:
        """By the bridge route under one hypothesis, the draws as an ArviZ DataTree."""
        return self.sources[0][1].trace if len(self.sources) == 1 else None

    def uncut(self, default: Hypothesis | None = None) -> Posterior:
        """The posterior under the prior before it was cut to one side or an interval, or else this one.

        A cut prior keeps the estimate on its own side of the cut, whatever the data say.
        """
        if self.study is None or len(self.sources) != 1:
            return self
        prior = self.sources[0][1].hypothesis
        whole = prior.uncut(self.study.defaults[0] or prior)
        return (
            self if whole is prior else posterior(self.study, whole, parameter=self.parameter, random_seed=0)
        )

    def describe(self, space: Space) -> str:
        return self._name() + ", with its sign reversed" * is_opposite(self.groups, space.groups)

    def _name(self) -> str:
        if not self.sources or not self.study:
            return "Posterior"
        priors = " or ".join(self.study.describe(source.hypothesis) for _, source in self.sources)
        return f"Posterior({priors}, after {self.study})"

    def description(self) -> Description:
        if self._distributions.ndim:
            mean = Fact(f"{self.parameter}, mean", str(self.mean()), f"\n{self.parameter}, mean:\n")
            return Description([self._name()], [mean], values={"mean": self.mean()})
        lower, upper = self.interval()
        values: dict[str, Any] = {
            "mean": self.mean(),
            "median": self.median(),
            "lower": lower,
            "upper": upper,
        }
        text = "mean {mean:.4g}, median {median:.4g}, 95% interval [{lower:.4g}, {upper:.4g}]".format(
            **values
        )
        text += "".join(f", P({value:g}) = {mass:.4g}" for value, mass in self.point_masses.items())
        facts = [Fact("Distribution", self._name(), "\n"), Fact(self.parameter, text)]
        if (whole := self.uncut()) is not self:
            name, estimate = whole.description().facts[-2:]
            facts[:0] = name, Fact(self.parameter, f"{estimate.value} (under the uncut prior)")
        return Description(facts=facts, values=values)

    def pieces(self, space: Space) -> WeightedPieces:
        study = self.study
        if not isinstance(study, EffectStudy) or self.parameter != study.tested:
            raise ValueError("only the posterior of a study's one effect can serve as a hypothesis")
        if study.parameter != space.parameter:
            raise ValueError(
                f"a posterior of the {study.parameter.name} is no prior on the {space.parameter.name}"
            )
        updated = []
        for log_weight, source in self.sources:
            # Quadrature, where it exists, keeps sampling error out of later Bayes factors.
            pieces = zip(source.pieces, source.parts, strict=True)
            parts = [(weight, piece, study.integrate(piece) or part) for (weight, piece), part in pieces]
            total = log_sum(weight + part[0] for weight, _, part in parts)
            updated += [
                (log_weight + weight + part[0] - total, piece.updated(study, part))
                for weight, piece, part in parts
                if np.any(part[0] > -np.inf)
            ]
        if is_opposite(self.groups, space.groups):
            return [(log_weight, piece.mirrored()) for log_weight, piece in updated]
        return updated

    @property
    def groups(self) -> Groups:
        """The labels of the first and second group, from this study or else from one behind its prior."""
        pieces = [piece for _, source in self.sources for _, piece in source.pieces]
        studies = [self.study, *(each for piece in pieces for each in getattr(piece, "earlier", ()))]
        return next((each.groups for each in studies if isinstance(each, EffectStudy) and each.groups), None)


@quiet_on_request
def posterior(
    study: Study[Any],
    hypothesis: Hypothesis | None = None,
    *,
    parameter: str | None = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> Posterior:
    """The posterior of the effect under a hypothesis, by default the study's alternative.

    Parameters
    ----------
    study : Study
        The data and their likelihood, such as `TTest(x, y)`.
    hypothesis : Hypothesis, optional
        The prior on the effect.
    parameter : str, optional
        Another parameter of the study's model. A t test has "difference" (the effect in the data's own
        units), "sigma" and "mean".
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    Posterior
        Its moments, quantiles, density and draws. That of an effect is also a hypothesis for the next study.

    Examples
    --------
    >>> import jeffreys as jf
    >>> effect = jf.posterior(jf.TTest.from_t(2.0, 47, 43))
    >>> print(f"{effect.median():.2f}")
    0.37
    """
    hypothesis = require_study(study).default_alternative() if hypothesis is None else hypothesis
    found = evidence(study, hypothesis, method=method, random_seed=random_seed, progressbar=progressbar)
    found.require_possible()
    return averaged([(0.0, found)], parameter, method, random_seed)


def averaged(
    sources: Sequence[tuple[Number, Evidence]], parameter: str | None, method: Method, random_seed: Seed
) -> Posterior:
    """The posterior over hypotheses that have these log posterior probabilities."""
    study, rng = sources[0][1].study, np.random.default_rng(random_seed)
    name = parameter or study.tested
    sources = [(log_weight, source) for log_weight, source in sources if np.any(log_weight > -np.inf)]
    shape = np.broadcast_shapes(*(np.shape(source.log_ratio) for _, source in sources))
    distributions = np.empty(shape, dtype=object)
    leaves = [
        (log_weight + log_share, leaf)
        for log_weight, source in sources
        for log_share, leaf in _leaves(source, name == study.tested, method, rng)
    ]
    for index in np.ndindex(shape):
        parts = [
            (weight, _component(source, number, index, shape, name, method, rng))
            for log_weight, source in leaves
            for number, log_share in enumerate(source.log_shares)
            if (weight := float(np.exp(np.broadcast_to(log_weight + log_share, shape)[index]))) > 0
        ]
        distributions[index] = Distribution(parts)
    return Posterior(distributions, name, sources)


def _leaves(
    source: Evidence, is_effect: bool, method: Method, rng: np.random.Generator
) -> list[tuple[Number, Evidence]]:
    """The evidence of each of the study's variants that matters, unless the whole has this posterior."""
    if is_effect and source.method == "quadrature":
        return [(0.0, source)]
    if not source.variants and (variants := source.study.variants())[0][1] is not source.study:
        source = Evidence(source.study, source.hypothesis, source.pieces)
        weigh_variants(variants, [source], method, rng, None)
    return [(log_share, leaf) for log_share, leaf in source.split() if np.any(log_share > _NEGLIGIBLE)]


def _component(
    source: Evidence,
    number: int,
    index: tuple[int, ...],
    shape: tuple[int, ...],
    parameter: str,
    method: Method,
    rng: np.random.Generator,
) -> Component:
    study, piece = source.study.at(index, shape), source.pieces[number][1].at(index, shape)
    is_effect = parameter == study.tested
    exact = study.posterior(piece, parameter)  # Also refuses a name that the study lacks.
    if exact and (method != "bridge" or isinstance(exact, PointMass)):
        return exact
    if method == "quadrature":
        raise ValueError(f'the posterior of {parameter!r} needs draws; use method="bridge"')
    fits = (
        source.fits[number:]
        or weigh(study, [(source.hypothesis, [(0.0, piece)])], "bridge", rng, False)[0].fits
    )
    support = (piece.lower, piece.upper) if is_effect and hasattr(piece, "lower") else (-np.inf, np.inf)
    return from_draws(fits[0], parameter, study.describe(source.hypothesis), support)


def from_draws(
    fit: Estimate, parameter: str, model_name: str, support: tuple[float, float] = (-np.inf, np.inf)
) -> Component:
    from jeffreys.comparison.traces import scalar_draws

    values = scalar_draws(fit.trace, parameter, model_name)
    return Draws(values, support=support) if np.ptp(values) else PointMass(float(values.flat[0]))


def estimates(found: Evidence, level: float) -> Array:
    """The effect's median and central interval under the uncut prior, along a last axis."""
    require(0.001 <= level <= 0.9999, "level must lie between 0.001 and 0.9999, such as 0.95", level)
    study, levels = found.study, np.array([0.5, (1 - level) / 2, (1 + level) / 2])
    prior = found.hypothesis.uncut(study.defaults[0] or found.hypothesis)
    (_, piece), *others = study.bind(prior)
    if (
        study.shape
        and type(piece) is DensityPrior
        and not others
        and (found.method != "bridge" or found.check)
    ):
        return piece.quantiles(study, levels)  # type: ignore[arg-type]
    if prior is not found.hypothesis:
        found = evidence(study, prior, random_seed=0)
    return np.asarray(averaged([(0.0, found)], None, "auto", 0).quantile(levels))
