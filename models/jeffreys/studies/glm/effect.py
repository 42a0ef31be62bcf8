"""One contrast of a generalised linear model's coefficients, with flat priors on the rest."""

from __future__ import annotations

import math
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import null_space

from jeffreys.arrays import Array
from jeffreys.core.term_effect import TabulatedEffect
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.integral import importance_sample
from jeffreys.studies.glm.likelihood import Outcomes, Successes, find_modes

if TYPE_CHECKING:
    from jeffreys.core.term_study import TermStudy
    from jeffreys.data.contrasts import Contrast

# A normal prior with this g for each observation is flat, to far within the integral's error.
_FLAT_G = 1e10


class GLMEffect(TabulatedEffect):
    """In place of σ it has the root of the g-prior's c: 2 for log odds, and 1 for log rates."""

    def __init__(self, study: TermStudy[Any], contrast: Contrast, data: Observations) -> None:
        outcomes, sigma = data.outcomes, math.sqrt(data.outcomes.unit)
        self._link = "log odds" if isinstance(outcomes, Successes) else "log rate"
        super().__init__(study, contrast, self._link, f"{sigma:g}")
        self._data, basis = data, data.basis(np.arange(len(contrast.row)))
        assert data.design.weights is not None
        _, sizes, groups = data.ungrouped
        matrix = contrast.matrix(data.design)[data.design.weights > 0]
        to_basis = basis[1:, groups] * sizes @ (matrix - matrix.mean(0))
        row = np.linalg.solve(to_basis.T, contrast.row)
        self._log_jacobian = -float(np.linalg.slogdet(to_basis)[1]) - math.log(np.linalg.norm(row))
        best, curvature = _maximum(outcomes, basis)
        self.unstandardised_estimate = float(row @ best[1:])
        row *= contrast.unit / sigma if contrast.standardised else 1
        self._others = np.vstack([basis[0], null_space(row[None]).T @ basis[1:]])

        # The other coefficients are measured from their best values, which to first order move with the effect.
        spread = np.linalg.solve(curvature, row := np.append(0, row))
        self._column = spread / (row @ spread) @ basis
        self._offset = outcomes.offset + best @ basis - (row @ best) * self._column
        weights = outcomes.sizes * outcomes.cumulants(outcomes.offset + best @ basis)[2]
        self._curvature = self._others * weights @ self._others.T
        standard = 1 if contrast.standardised else sigma * math.sqrt(row @ row * outcomes.n)
        self.tabulate(float(row @ best), math.sqrt(row @ spread), standard)

    def log_integral(self, effect: float) -> tuple[float, float] | None:
        outcomes, columns = copy(self._data.outcomes), len(self._others) - 1
        outcomes.offset, g = self._offset + effect * self._column, _FLAT_G * outcomes.n
        if np.abs(outcomes.offset).max() > 250:
            return None
        sample = importance_sample(outcomes, self._others, PointPrior(g), np.arange(columns))
        log_constant = columns / 2 * math.log(math.tau * g * outcomes.unit) + self._log_jacobian
        return sample and (
            sample.estimate.log_value + log_constant + self._data.log_constant,
            sample.estimate.error,
        )

    def observe(self, effect: Any) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling.variables import notes, standardise
        from jeffreys.studies.glm.model import observe_counts

        precisions, axes = np.linalg.eigh(self._curvature)
        others = pm.Flat("other_coefficients", shape=precisions.shape)
        notes().roles[others.name] = self._link
        standardise(others, np.zeros_like(precisions), precisions**-0.5)
        observe_counts(
            self._data, self._offset + effect * self._column + pt.dot(self._others.T @ axes, others)
        )
        notes().log_constant += self._log_jacobian


def _maximum(outcomes: Outcomes, basis: Array) -> tuple[Array, Array]:
    """The likelihood's mode and curvature. Without a mode, a weaker ridge lets the fit run further out."""
    modes = find_modes(outcomes, basis, np.array([1, 1e3]) / (_FLAT_G * outcomes.n))
    if np.abs((modes.point[0] - modes.point[1]) @ basis).max() > 0.5:
        raise ValueError(
            "the data are separated, as when a level has no events, so a coefficient has no finite estimate under a "
            "flat prior: merge such levels, remove the term, or test terms with Terms([...])"
        )
    return modes.point[0], modes.curvature[0]
