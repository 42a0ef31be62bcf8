"""The robust t test."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, require
from jeffreys.core.averaged import AveragedStudy
from jeffreys.core.two_samples import TwoSamples
from jeffreys.data.samples import tie_levels
from jeffreys.hypotheses.beta_priors import Beta
from jeffreys.hypotheses.effects import worded
from jeffreys.hypotheses.priors import EFFECT_SIZE
from jeffreys.studies.robust.variants import NormalErrors, StudentErrors
from jeffreys.studies.welch.study import Welch, checked_share

if TYPE_CHECKING:
    from jeffreys.studies.robust.average import RobustAverage


class RobustTTest(AveragedStudy, TwoSamples):
    """A t test of two groups, averaged over whether their variances differ and whether their tails are heavy.

    The four models are equally likely. Heavy tails are t errors with ν − 2 ~ Exponential(1). In each model, δ is
    as for `Welch`. `average` gives the evidence for unequal variances and for heavy tails.

    Parameters
    ----------
    x, y : array_like
        The observations of each group. Missing values are dropped and counted.
    precision_share : Beta, optional
        As for `Welch`, in the models with unequal variances.

    References
    ----------
    The models are those of the R package RoBTT, by Maier and Bartoš.

    Examples
    --------
    >>> import jeffreys as jf
    >>> x = [5.9, 6.4, 5.6, 7.0, 6.2, 6.6, 6.1, 6.8, 5.8, 0.4]
    >>> study = jf.RobustTTest(x, [5.2, 5.8, 4.3, 5.6, 5.5, 4.9, 5.0, 4.6, 5.3, 5.1])
    >>> print(f"{jf.bayes_factor(study).bf10:.1f}")
    46.0
    """

    parameter, most_steps = EFFECT_SIZE, 30

    def __init__(self, x: Any, y: Any, *, precision_share: Beta | None = None) -> None:
        self.precision_share = checked_share(precision_share)
        self.prior_note = (
            "Unequal variances and heavy tails each had probability 0.5. With unequal variances, the first group's "
            f"share of the precision had {worded(self.precision_share)}. Heavy tails were t errors, whose degrees of "
            "freedom less 2 had an exponential prior with mean 1."
        )
        super().__init__(x, y)

    def _set_data(self, *data: Array) -> None:
        super()._set_data(*data)
        self._welch = Welch.__new__(Welch)
        self._welch.groups, self._welch.precision_share = self.groups, self.precision_share
        self._welch._set_data(*data)
        for name, sample in zip(("first", "second"), self.samples, strict=True):
            # A t distribution could shrink onto the tied values and gain without end, from about 2 in 3 of them.
            tied = int(np.bincount(tie_levels(sample)).max())
            require(
                tied - 1 <= 1.5 * (len(sample) - tied),
                f"{tied} of the {name} group's {len(sample)} values are equal, too many for t errors: "
                "use MannWhitney or Welch",
            )
        kinds = NormalErrors, StudentErrors
        self._average(
            [(-math.log(4), kind(self._welch, is_unequal=each)) for kind in kinds for each in (False, True)]
        )

    def __str__(self) -> str:
        statistic = "medians {:.4g} and {:.4g}".format(*map(np.median, self.samples))
        line = self._line("Robust t test", statistic, [len(each) for each in self.samples])
        return f"{line}; averaged over heavy tails and unequal variances with precision share ~ {self.precision_share}"

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.robust.model import observe

        observe(self._welch, effect, None, None)

    def own_average(self, prior: Any, model_prior: Any, always: Sequence[str], **route: Any) -> RobustAverage:
        from jeffreys.studies.robust.average import RobustAverage

        require(
            model_prior is None, "a robust t test takes no model_prior: its eight models are equally likely"
        )
        return RobustAverage(self, self.default_alternative() if prior is None else prior, always, **route)
