"""One contrast of a generalised linear model's coefficients, with flat priors on the rest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import null_space

from jeffreys.arrays import Array
from jeffreys.core.term_effect import TabulatedEffect
from jeffreys.hypotheses.pieces import PointPrior
from jeffreys.numerics.lattice import LatticeEstimate
from jeffreys.studies.glm.data import Observations
from jeffreys.studies.glm.integral import importance_sample
from jeffreys.studies.glm.likelihood import find_modes
from jeffreys.studies.glm.separation import require_estimates

if TYPE_CHECKING:
    from jeffreys.core.term_study import TermStudy
    from jeffreys.data.contrasts import Contrast

#: A normal prior with this g for each observation is flat, to far within the integral's error.
FLAT_G = 1e10


class GLMEffect(TabulatedEffect):
    """In place of σ it has the root of the g-prior's c: 2 for log odds, and 1 for log rates."""

    def __init__(self, study: TermStudy[Any], contrast: Contrast, data: Observations) -> None:
        outcomes, sigma = data.outcomes, math.sqrt(data.outcomes.unit)
        super().__init__(study, contrast, outcomes.link, f"{sigma:g}")
        self._data, basis = data, data.basis(np.arange(len(contrast.row)))
        assert data.design.weights is not None
        _, sizes, groups = data.ungrouped
        matrix = contrast.matrix(data.design)[data.design.weights > 0]
        to_basis = basis[1:, groups] * sizes @ (matrix - matrix.mean(0))
        row = np.linalg.solve(to_basis.T, contrast.row)
        self._log_jacobian = -float(np.linalg.slogdet(to_basis)[1]) - math.log(np.linalg.norm(row))
        way_out = "merge such levels, remove the term, or test terms with Terms([...])"
        require_estimates(data, study.terms, f"under a flat prior: {way_out}")
        (best,), _, (curvature,) = find_modes(outcomes, basis, np.array([1 / (FLAT_G * outcomes.n)]))
        row *= (unit := contrast.unit / sigma if contrast.standardised else 1)
        self._others = np.vstack([basis[0], null_space(row[None]).T @ basis[1:]])

        # The other coefficients are measured from their best values, which to first order move with the effect.
        spread = np.linalg.solve(curvature, row := np.append(0, row))
        self._column = spread / (row @ spread) @ basis
        self._offset = outcomes.offset + best @ basis - (row @ best) * self._column
        weights = outcomes.sizes * outcomes.cumulants(outcomes.offset + best @ basis)[2]
        self._curvature = self._others * weights @ self._others.T
        standard = 1 if contrast.standardised else sigma * math.sqrt(row @ row * outcomes.n)
        self._g = PointPrior(FLAT_G * outcomes.n)
        centre, scale = self._locate(float(row @ best), math.sqrt(row @ spread))
        self.unstandardised_estimate = centre / unit
        self.tabulate(centre, scale, standard)

    def _locate(self, estimate: float, error: float) -> tuple[float, float]:
        """The likelihood's peak and width, from those of the fixed terms' fit."""
        return estimate, error

    def _estimate(self, effect: float, offset: Array) -> LatticeEstimate | None:
        """The integral over all but the effect, which is part of the offset."""
        outcomes = self._data.outcomes.with_offset(offset)
        sample = importance_sample(outcomes, self._others, self._g, np.arange(len(self._others) - 1))
        return sample and sample.estimate

    def log_integral(self, effect: float) -> tuple[float, float] | None:
        offset, variance = self._offset + effect * self._column, self._g.value * self._data.outcomes.unit
        if np.abs(offset).max() > 250 or (found := self._estimate(effect, offset)) is None:
            return None
        log_constant = (len(self._others) - 1) / 2 * math.log(math.tau * variance) + self._log_jacobian
        return found.log_value + log_constant + self._data.log_constant, found.error

    def observe(self, effect: Any) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling.variables import notes, standardise
        from jeffreys.studies.glm.model import observe_counts

        precisions, axes = np.linalg.eigh(self._curvature)
        others = pm.Flat("other_coefficients", shape=precisions.shape)
        notes().roles[others.name] = self._data.outcomes.link
        standardise(others, np.zeros_like(precisions), precisions**-0.5)
        observe_counts(
            self._data, self._offset + effect * self._column + pt.dot(self._others.T @ axes, others)
        )
        notes().log_constant += self._log_jacobian
