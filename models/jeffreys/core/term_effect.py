"""One coefficient or contrast of a study with a formula, as a study of one effect."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.core.study import Steps, Study, given_study
from jeffreys.core.term_study import TermStudy
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior
from jeffreys.hypotheses.priors import EFFECT_SIZE, Cauchy
from jeffreys.numerics.log_curve import LogCurve

if TYPE_CHECKING:
    from jeffreys.data.contrasts import Contrast

#: With one predictor, this is the default Zellner-Siow prior.
SLOPE_SCALE = 2**0.5 / 4
SLOPE = Parameter("δ", "standardised slope", default=Cauchy(0, SLOPE_SCALE))
# A likelihood is tabulated this many standardised units beyond both its peak and zero.
_REACH = 3.0


class TermEffect(EffectStudy):
    """What `TermStudy.effect` gives. The model has every term, and flat priors on the other fixed coefficients.

    Parameters
    ----------
    link : str
        The scale of the linear predictor, such as "log odds". It is empty for the response's own.
    sigma : str
        What a standardised effect is divided by.
    """

    #: The usual estimate of the contrast as written, before any prior.
    unstandardised_estimate: float

    def __init__(self, study: TermStudy[Any], contrast: Contrast, link: str = "", sigma: str = "σ") -> None:
        self.study, self.contrast, self.groups, self.dropped = study, contrast, contrast.groups, study.dropped
        self.raw, self.prior_note = study.raw, study.random_note
        weights, kind = study.design.weights, "slope" if contrast.slopes else "contrast"
        self.n = float(study.design.n if weights is None else round(weights.sum()))
        usual = SLOPE if contrast.slopes else EFFECT_SIZE
        if not contrast.standardised:
            self.parameter = Parameter("β", f"unstandardised {kind}" + f" of the {link}" * bool(link))
        elif link:
            self.parameter = Parameter("δ", f"standardised {kind} of the {link}", default=usual.default)
        else:
            self.parameter = usual
        self._definition = f"{contrast.formula} / {sigma}" if contrast.standardised else contrast.text
        self._definition += f" in {link}" * bool(link)

    def __str__(self) -> str:
        remarks = "".join(f", where {each}" for each in self.contrast.remarks)
        return f"{self.study}; {self.parameter.symbol} = {self._definition}{remarks}"

    def introduction(self) -> str:
        remarks = "".join(f", where {each}" for each in self.contrast.remarks)
        return (
            f"{self.study.introduction()} We tested {self.parameter.symbol} = {self._definition}{remarks}, with flat "
            "priors on the other fixed coefficients."
        )

    def _of(self, study: Any) -> EffectStudy:
        effect: EffectStudy = study.effect(self.contrast.text, standardised=self.contrast.standardised)
        return effect

    def _of_step(self, so_far: Callable[[], Study[Any]]) -> EffectStudy:
        return self._of(so_far())

    def steps(self, sizes: Array | None) -> Steps:
        # A family's own steps may be a batch, which has no rows to take a contrast on.
        return ((n, partial(self._of_step, so_far)) for n, so_far in TermStudy.steps(self.study, sizes))

    def _pooled_study(self, data: tuple[Any, ...]) -> Any:
        other = given_study(data)
        if not isinstance(other, TermEffect) or not self.contrast.is_like(other.contrast):
            raise ValueError(
                f"give the further rows as the same effect of a study, as in new.effect({self.contrast.text!r})"
            )
        return self.study.pooled(other.study)

    def pooled(self, *data: Any, **named: Any) -> Study[Any]:
        return self._of(self._pooled_study(data))

    def extended(self, *data: Any, **named: Any) -> Study[Any]:
        """The contrast keeps the means and SDs of the rows that were seen, as its prior is stated in those."""
        self.study.require_fixed()
        both: EffectStudy = self._pooled_study(data).effect_study(self.contrast)
        return both


class TabulatedEffect(TermEffect):
    """An effect whose likelihood is an integral at each value. A subclass calls `tabulate` once it is ready."""

    @abstractmethod
    def log_integral(self, effect: float) -> tuple[float, float] | None:
        """The log density of the data at one effect and its error, or None if the integral fails."""

    def tabulate(self, centre: float, scale: float, standard: float) -> None:
        """From roughly the likelihood's peak and width, and the size of a standardised effect of 1."""
        self._peak = float(centre), float(scale)
        self._curve = LogCurve(self.log_integral, *self._peak, _REACH * standard)
        self.baseline, self._kernel_error = self._curve.top, self._curve.error

    def log_ratio(self, coordinate: Number) -> Number:
        return plain(self._curve(coordinate))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._peak

    def closed_form(self, piece: PointPrior | DensityPrior) -> None:
        """There is none, but here a prior that draws the posterior off the table is refused."""
        lower, upper = self._curve.lower, self._curve.upper
        if isinstance(piece, PointPrior):
            is_covered: Any = np.all((lower <= piece.value) & (piece.value <= upper))
        else:
            part = piece.cut(lower, upper)
            is_covered = part and np.all(piece.integral(self)[0] - part[0] - part[1].integral(self)[0] < 1e-4)
        require(
            bool(is_covered),
            f"the prior lies too far from the data, whose likelihood is known for {self.parameter.symbol} from "
            f"{lower:.3g} to {upper:.3g}: check the prior's units",
        )
