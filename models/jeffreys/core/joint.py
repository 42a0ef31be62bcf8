"""Several studies of one effect."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, product
from typing import Any

import numpy as np

from jeffreys.arrays import Array, Number, exp, require
from jeffreys.core.curves import Curve
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.heterogeneity import TAU_SCALE, log_random_effects
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.data.labels import shared_labels
from jeffreys.hypotheses.effects import show
from jeffreys.hypotheses.pieces import DensityPrior, ModesAndScales

_MOST_VARIANTS = 5000
_CONVERTING = "; MetaAnalysis.from_studies converts between t tests, correlations and two proportions"

_ADVICE = "; to allow for heterogeneity, use MetaAnalysis"


class Joint(EffectStudy):
    """Independent studies that share one effect, each with nuisance parameters of its own.

    This is a fixed-effect model. The printed study gives the Bayes factor for heterogeneity against it.
    Where the studies' effects may differ, use `MetaAnalysis`.

    Parameters
    ----------
    studies : iterable of studies
        All of the same kind of effect, with the same test value. A t test that has the groups of an earlier
        one in the opposite order is turned to match it.

    Attributes
    ----------
    log_bf_heterogeneity : float
        The log Bayes factor for normal random effects against the fixed effect, under the default prior.

    Examples
    --------
    >>> import jeffreys as jf
    >>> labs = jf.Joint([jf.TTest.from_t(1.4, 30), jf.TTest.from_t(2.1, 45)])
    >>> print(f"{jf.bayes_factor(labs).bf10:.2f}")
    2.40
    """

    batched = ("studies", "n")

    def __init__(self, studies: Iterable[EffectStudy]) -> None:
        if isinstance(studies, EffectStudy) or not (given := tuple(studies)):
            raise ValueError("Joint takes a list of one or more studies")
        first = given[0]
        if not isinstance(first, EffectStudy):
            raise ValueError(
                f"only studies of one effect can be combined, such as t tests; a {type(first).__name__} is not"
            )
        for study in given:
            first.require_same_effect(study, "combining studies", _CONVERTING)
        self.groups = next((study.groups for study in given if study.groups), None)
        self.studies = tuple(study.in_order(self.groups) for study in given)
        self.parameter, self.test_value = first.parameter, first.test_value
        self.is_integrated = all(study.is_integrated for study in given)
        self.is_lazy = any(study.is_lazy for study in given)
        self.levels_off = all(study.levels_off for study in given)
        self.is_approximate = any(study.is_approximate for study in given)
        self.n = sum(study.n for study in given)
        self._kernel_error = sum(study._kernel_error for study in given)
        self.dropped = sum(study.dropped for study in given)
        self.labels = shared_labels(study.labels for study in given)
        self._set_shape()

    def __str__(self) -> str:
        listed = "; ".join(map(str, self.studies[:3])) + ("; ..." if len(self.studies) > 3 else "")
        text = f"{len(self.studies)} studies of one {self.parameter.name}, taken as a fixed effect ({listed})"
        if (
            self.shape
            or not self.is_integrated
            or self.levels_off
            or not self.parameter.default
            or len(self._separate()) < 2
        ):
            return text
        log_bf, scale = self.log_bf_heterogeneity, self.parameter.formula.format(self.parameter.symbol)
        factor = show(exp(log_bf), 3) if log_bf < 700 else "over 1e+304"
        return (
            f"{text}, with a Bayes factor of {factor} for heterogeneity against the fixed effect (the SD of "
            f"{scale} between studies ~ InvGamma(1, {TAU_SCALE}), around {self.describe(self.default_alternative())}"
            f"{_ADVICE})"
        )

    def introduction(self) -> str:
        # The advice is for the analyst, and has no place in a paper.
        return f"We combined {str(self).replace(_ADVICE, '')}."

    def _separate(self) -> list[EffectStudy]:
        nested = (each._separate() if isinstance(each, Joint) else [each] for each in self.studies)
        return [study for studies in nested for study in studies]

    @cached_property
    def log_bf_heterogeneity(self) -> float:
        require(not self.shape, "heterogeneity is weighed for one set of studies, not an array of them")
        require(
            self.is_integrated,
            "heterogeneity is weighed by quadrature, which one of these studies lacks: give their estimates "
            "to MetaAnalysis",
        )
        require(not self.levels_off, "no study bounds the effect, so heterogeneity cannot be weighed")
        ((_, prior),) = self.bind(self.default_alternative())
        assert isinstance(prior, DensityPrior)
        return log_random_effects(self._separate(), prior) - float(prior.integral(self)[0])

    @property
    def baseline(self) -> Number:  # type: ignore[override]
        return sum(study.baseline for study in self.studies)

    @property
    def curves(self) -> Sequence[Curve]:  # type: ignore[override]
        if not all(study.curves for study in self.studies):
            return ()
        return tuple(curve for study in self.studies for curve in study.curves)

    def log_ratio(self, coordinate: Number) -> Number:
        return sum(study.log_ratio(coordinate) for study in self.studies)

    def cover(self, lower: float, upper: float) -> bool:
        return sum(study.cover(lower, upper) for study in self.studies) > 0

    def mode_and_scale(self) -> tuple[Number, Number]:
        peaks = [study.mode_and_scale() for study in self.studies]
        precision = sum(width**-2 for _, width in peaks)
        return sum(centre / width**2 for centre, width in peaks) / precision, precision**-0.5

    def modes_and_scales(self) -> ModesAndScales:
        several = (each for study in self.studies if len(each := study.modes_and_scales()) > 1)
        return [self.mode_and_scale(), *chain(*several)]

    def log_ratio_error(self, coordinate: Number) -> Number:
        return sum(study.log_ratio_error(coordinate) for study in self.studies)

    def variants(self) -> Sequence[tuple[float, Study[Any]]]:
        each: list[Any] = [study.variants() for study in self.studies]
        if (count := math.prod(map(len, each))) == 1:
            return super().variants()
        require(count <= _MOST_VARIANTS, "these studies have too many models between them to be sampled")
        return [(sum(w for w, _ in chosen), Joint(one for _, one in chosen)) for chosen in product(*each)]

    def observe(self, effect: Any) -> None:
        import pymc as pm

        for number, study in enumerate(self.studies, 1):
            with pm.Model(f"study_{number}"):
                study.observe(effect)

    def steps(self, sizes: Array | None) -> Steps:
        """The cumulative analysis, a study at a time."""
        require(not self.shape, "a sequential analysis follows one set of studies, not an array of them")
        totals = np.cumsum([study.n for study in self.studies])
        return ((n, partial(Joint, self.studies[: count + 1])) for count, n in enumerate(totals))

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        raise self._lacks("pooled form", 'its studies share only the effect; use share="effect"')

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        """With a further study that shares the effect."""
        if not isinstance(further := given_study(data), EffectStudy):
            raise ValueError(
                "give the data to predict as a study of the same effect, such as Binomial(7, 10)"
            )
        return Joint([*self.studies, further])
