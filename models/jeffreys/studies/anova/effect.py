"""One contrast of an ANOVA's fixed effects. Random terms keep their priors, and so supply its error."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import block_diag, null_space

from jeffreys.arrays import Array
from jeffreys.core.term_effect import TabulatedEffect
from jeffreys.data.samples import log_scale_integral
from jeffreys.numerics.lattice import LatticeIntegral
from jeffreys.numerics.transport import find_peaks
from jeffreys.studies.anova.design import AnovaDesign
from jeffreys.studies.anova.fit import LOG_G_LIMIT, AnovaFit, ReducedModel, log_g_prior
from jeffreys.studies.regression.effect import ContrastFit, fit_contrast
from jeffreys.studies.ttest.kernels import log_likelihood_ratio

if TYPE_CHECKING:
    from jeffreys.core.term_study import TermStudy
    from jeffreys.data.contrasts import Contrast

# What a value of the integrand is said to cost, which holds each integral to an error of 0.002 at first.
_COST = 1e-4


def fit_fixed(design: AnovaDesign, contrast: Contrast) -> ContrastFit:
    """Least squares on the fixed terms, in their orthonormal contrasts and standard scores."""
    to_effects = _to_effects(contrast)
    columns = np.column_stack([contrast.matrix(design) @ to_effects, design.numeric_response()])
    root = np.linalg.qr(columns - columns.mean(0), mode="r")
    return fit_contrast(root, design.n, contrast, contrast.row @ to_effects, negligible=1e-9)


def _to_effects(contrast: Contrast) -> Array:
    design = contrast.design
    assert isinstance(design, AnovaDesign)
    return np.asarray(block_diag(*map(design.to_effects, design.fixed)))


class _ContrastFit(AnovaFit):
    """A model whose fixed coefficients are flat, with the contrast as its last column before the response."""

    def __init__(self, whole: ReducedModel, random: list[str], row: Array, estimable: Array) -> None:
        kept = [place for place, name in enumerate(whole.names) if name in random]
        is_random = np.isin(whole.owners, kept)
        places = np.eye(len(whole.owners))
        others = estimable.T @ null_space((estimable @ row)[None])
        fixed = places[:, ~is_random] @ np.column_stack([others, row / (row @ row)])
        basis = np.hstack([places[:, is_random], fixed])
        owners = np.searchsorted(kept, whole.owners[is_random])
        super().__init__(
            whole._replace(
                scales=whole.scales[kept],
                names=[whole.names[place] for place in kept],
                half_cauchy=whole.half_cauchy[kept],
                scatter=whole.scatter.along(block_diag(np.eye(1), basis, np.eye(1))),
                penalty=basis.T @ (whole.penalty * np.outer(is_random, is_random)) @ basis,
                owners=np.append(owners, np.zeros(fixed.shape[1], dtype=np.intp)),
            )
        )
        self.random_columns = np.bincount(owners, minlength=len(kept))
        #: The directions that the intercept and the other fixed coefficients leave.
        self.directions = float(whole.n - fixed.shape[1])

    def given_g(self, log_g: Array) -> Array:
        """The log prior times the determinants; and the contrast's length, the projection on it and the residual."""
        found = np.empty((4, len(log_g)))
        found[0] = log_g_prior(log_g, self.model.scales, self.model.half_cauchy).sum(1)
        found[0] -= np.clip(log_g, -LOG_G_LIMIT, LOG_G_LIMIT) @ self.random_columns / 2
        for rows, root, log_determinant in self.roots(log_g):
            found[0, rows] -= log_determinant / 2 + np.log(np.diagonal(root, axis1=1, axis2=2)[:, :-2]).sum(1)
            found[1:, rows] = root[:, -2, -2], root[:, -1, -2], root[:, -1, -1]
        return found

    def _free_density(self, points: Array) -> Array:
        log_weight, length, _, residual = self.given_g(points)
        return np.asarray(log_weight - np.log(length) - (self.directions - 1) * np.log(residual))


class MixedEffect(TabulatedEffect):
    """Given the random terms' g's, the likelihood is that of a t test. It is integrated over those."""

    def __init__(
        self, study: TermStudy[Any], contrast: Contrast, whole: ReducedModel, fixed: ContrastFit, norm: float
    ) -> None:
        """`whole` is the model with every term, whose response was divided by `norm`."""
        super().__init__(study, contrast)
        row = contrast.row @ _to_effects(contrast) * (contrast.unit if contrast.standardised else norm)
        self._fit, self._norm = _ContrastFit(whole, list(study.design.random), row, fixed.estimable), norm
        self._count, self._log_constant = self._fit.directions, -self._fit.directions * math.log(norm)
        _, length, projection, residual = self._fit.given_g(self._fit.peaks[0].at[None])[:, 0]
        sigma = residual / math.sqrt(self._count - 1)
        self.unstandardised_estimate = (
            projection / length * (norm / contrast.unit if contrast.standardised else 1)
        )
        if contrast.standardised:
            self.tabulate(projection / length / sigma, math.hypot(1, projection / residual) / length, 1)
        else:
            self.tabulate(projection / length, sigma / length, sigma / fixed.weight**0.5 * self.n**0.5 * norm)

    def _log_density(self, effect: float, log_g: Array) -> Array:
        (log_weight, length, projection, residual), count = self._fit.given_g(log_g), self._count
        if not self.contrast.standardised:
            return np.asarray(
                log_weight + log_scale_integral(count, np.hypot(residual, projection - length * effect))
            )
        t = projection / residual * math.sqrt(count - 1)
        at_zero = log_weight + log_scale_integral(count, np.hypot(residual, projection))
        return np.asarray(at_zero + log_likelihood_ratio(effect * length, t, count - 1))

    def log_integral(self, effect: float) -> tuple[float, float] | None:
        def log_density(log_g: Array) -> Array:
            return self._log_density(effect, log_g)

        # An effect that the data contradict may be put down to noise, or to any one of the random terms.
        free, (centre, scale) = np.array([peak.at for peak in self._fit.peaks]), self._peak
        rises = np.log1p(((effect - centre) / scale) ** 2) * np.linspace(0.5, 1.5, 3)[:, None, None]
        count = free.shape[1]
        tried = free[0] + (rises + np.maximum(-free[0], 0)) * np.eye(count)
        heights = log_density(tried.reshape(-1, count)).reshape(-1, count)
        starts = np.vstack([free, tried[heights.argmax(0), np.arange(count)]])
        try:
            found = LatticeIntegral(log_density, find_peaks(log_density, starts), _COST)
        except ValueError:
            return None
        return found.log_value + self._log_constant, found.error

    def observe(self, effect: Any) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling.variables import flat, notes, standardise, stands_for
        from jeffreys.studies.anova.model import cross_products, log_prior_of_g
        from jeffreys.studies.ttest.model import log_sigma_given

        spec, peak, is_standardised = self._fit.model, self._fit.peaks[0], self.contrast.standardised
        log_g = pm.Flat("log_g", shape=peak.at.shape, initval=peak.at)
        standardise(log_g, peak.at, 1.2 * np.sqrt(np.diag(np.linalg.inv(peak.precision))))
        g = pt.exp(log_g)
        products, log_determinant = cross_products(spec.scatter, g)
        # The random effects and the other fixed coefficients are normal given these, and are integrated out.
        root = pt.linalg.cholesky(
            pt.inc_subtensor(products[1:-1, 1:-1], spec.penalty / g[spec.owners][:, None])
        )
        length, projection, residual = root[-2, -2], root[-1, -2] * self._norm, root[-1, -1] * self._norm
        length = length if is_standardised else length * np.float64(self._norm)
        log_sigma = flat("log_sigma", "log scale", math.log(self._norm / math.sqrt(self.n)))
        sd = residual / np.sqrt(df := np.float64(self._count - 1))
        given = log_sigma_given(
            effect, projection / sd, df, length**2, pt.log(sd), standardised=is_standardised
        )
        sigma = pm.Deterministic("sigma", pt.exp(standardise(log_sigma, *given)))
        misfit = projection / sigma - length * (effect if is_standardised else effect / sigma)
        log_density = (
            -self._count * (log_sigma + np.log(math.tau) / 2) - (misfit**2 + (residual / sigma) ** 2) / 2
        )
        log_density -= (
            pt.sum(pt.log(pt.diagonal(root)[:-2])) + (log_determinant + log_g @ self._fit.random_columns) / 2
        )
        pm.Potential("log_joint", log_prior_of_g(spec, log_g) + log_density)
        notes().vouched.add(pm.modelcontext(None).name_for("log_joint"))
        stands_for(self.study.design.numeric_response())
