"""One contrast of a mixed or overdispersed model. Its variances keep their priors, and so supply the error."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from jeffreys.arrays import Array
from jeffreys.numerics.lattice import LatticeEstimate
from jeffreys.studies.glm.effect import GLMEffect
from jeffreys.studies.glm.mixed.approximation import Approximation
from jeffreys.studies.glm.mixed.integral import MixedIntegral
from jeffreys.studies.glm.mixed.models import MixedModels

if TYPE_CHECKING:
    from jeffreys.core.term_study import TermStudy
    from jeffreys.data.contrasts import Contrast

# Random effects that must undo a larger shift of the linear predictor are too wide to integrate.
_FURTHEST = 40.0
_NEGLIGIBLE = 20.0


class MixedGLMEffect(GLMEffect):
    """The contrast is that of a subject and an item whose random effects are zero."""

    def __init__(self, study: TermStudy[Any], contrast: Contrast, models: MixedModels) -> None:
        self._models, self._found = models, dict[float, float]()
        super().__init__(study, contrast, models.data)

    def _approximation(self, basis: Array, offset: Array) -> Approximation:
        return self._models.approximation(basis, self._g, self._models.rows.with_offset(offset))

    def _locate(self, estimate: float, error: float) -> tuple[float, float]:
        fit = self._approximation(np.vstack([self._others, self._column]), self._offset)
        normal, place = fit.normal(fit.log_variances(fit.peak.at[None])), len(self._others)
        self._centre = float(normal.mean[0, place])
        return self._centre, float(np.linalg.norm(normal.root[0, :, place]))

    def _estimate(self, effect: float, offset: Array) -> LatticeEstimate | None:
        if np.ptp(offset - self._offset) > _FURTHEST + 2 * np.ptp(self._centre * self._column):
            return None
        # The table may end early, at an integral that is hard, where it has fallen far below the value at 0.
        found, negligible = self._found, -math.inf
        if (
            found
            and not min(found) < effect < max(found)
            and abs(zero := min(found, key=abs)) < 1e-9 * self._peak[1]
        ):
            negligible = found[zero] - _NEGLIGIBLE
        integral = MixedIntegral(self._approximation(self._others, offset))
        if (sample := integral.sample(for_draws=False, negligible=negligible)) is None:
            return None
        self._found[effect] = sample.estimate.log_value
        return sample.estimate

    def observe(self, effect: Any) -> None:
        from jeffreys.modelling.variables import notes
        from jeffreys.studies.glm.mixed.model import Shift, observe_mixed

        # The sampler is guided by the fit at a point hypothesis's own value, and else at the likelihood's peak.
        at = float(getattr(effect, "data", self._centre))
        fit = self._approximation(self._others, self._offset + at * self._column)
        observe_mixed(
            self._data, fit, self._models.variances, Shift(effect - at, self._column[fit.rows.places])
        )
        notes().log_constant += self._log_jacobian
