"""One contrast of a normal linear model's coefficients. With flat priors on the rest, that is a t test."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jeffreys.arrays import Array, Number, plain, require
from jeffreys.core.term_effect import TermEffect
from jeffreys.data.samples import log_scale_integral
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pieces import DensityPrior, Piece, PointPrior
from jeffreys.numerics.distributions import Component
from jeffreys.studies.ttest.study import TTest

if TYPE_CHECKING:
    from jeffreys.core.term_study import TermStudy
    from jeffreys.data.contrasts import Contrast


class ContrastFit(NamedTuple):
    """A contrast's least squares estimate, whose variance is σ² / `weight`."""

    estimate: float
    weight: float
    sd: float
    df: float
    #: What the flat priors on the other coefficients add to the log marginal likelihood.
    log_constant: float
    #: Orthonormal rows that span the contrasts that the data can estimate.
    estimable: Array


def fit_contrast(
    root: Array, n: int, contrast: Contrast, row: Array, *, negligible: float = 0.0
) -> ContrastFit:
    """From a root of the centred cross-products, with the response last, and the columns' weights in `row`.

    Directions whose singular value is a `negligible` share of the largest, as with empty cells, are left out.
    """
    left, lengths, right = np.linalg.svd(root[:, :-1], full_matrices=False)
    kept = lengths > negligible * lengths[0]
    left, lengths, right = left[:, kept], lengths[kept], right[kept]
    along, projection, df = right @ row, root[:, -1] @ left, n - 1.0 - len(lengths)
    if np.abs(row - along @ right).max() > 1e-7 * np.abs(row).max():
        raise ValueError(
            f"{contrast.text!r} cannot be estimated, as it needs an empty cell or is confounded with another "
            "term: compare cells that have rows, or use fewer terms"
        )
    residual = float(np.hypot.reduce(root[:, -1] - left @ projection))
    require(
        df >= 1 and residual > 1e-12 * np.hypot.reduce(root[:, -1]),
        "the model with every term fits the response exactly, and leaves no residual to measure an effect by",
    )
    scores = along / lengths
    spread = float(np.hypot.reduce(np.abs(scores)))
    log_constant = -math.log(n) / 2 - float(np.log(lengths).sum()) - math.log(spread)
    return ContrastFit(
        float(scores @ projection), spread**-2, residual / math.sqrt(df), df, log_constant, right
    )


class GeneralT(TTest):
    """A t statistic with any degrees of freedom, whose noncentrality is δ √`n_effective`."""

    def __init__(self, t: Number, df: Number, n_effective: Number, n: Number, parameter: Parameter) -> None:
        self.t, self.df, self.n, self.parameter = t, df, n, parameter
        self.n1, self.n2, self.n_effective = n_effective, None, n_effective
        self._check_t()


class LinearEffect(TermEffect):
    """In the response's units, where the likelihood is a shifted and scaled t density."""

    def __init__(self, study: TermStudy[Any], contrast: Contrast, fit: ContrastFit) -> None:
        super().__init__(study, contrast)
        self._fit, self.df, self._error = fit, fit.df, fit.sd / math.sqrt(fit.weight)
        self.t, self.unstandardised_estimate = fit.estimate / self._error, fit.estimate
        self._size = fit.weight / contrast.unit**2
        self.baseline = fit.log_constant + log_scale_integral(fit.df + 1, fit.sd * math.sqrt(fit.df))

    def __str__(self) -> str:
        return f"{super().__str__()}: t = {self.t:.4g}, df = {self.df:.0f}"

    def log_ratio(self, coordinate: Number) -> Number:
        distance = (coordinate - self._fit.estimate) / self._error
        return plain(-(self.df + 1) / 2 * np.log1p(distance * distance / self.df))

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._fit.estimate, self._error

    def observe(self, effect: Any) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from jeffreys.modelling import variables
        from jeffreys.studies.ttest.model import log_sigma_given

        fit, log_sigma = self._fit, variables.flat("log_sigma", "log scale", math.log(self._fit.sd))
        statistics = np.array([self.t, fit.df, self._size, math.log(fit.sd)])
        given = log_sigma_given(effect, *statistics, standardised=self.contrast.standardised)
        sigma = pm.Deterministic("sigma", pt.exp(variables.standardise(log_sigma, *given)))
        mean = effect * sigma / np.float64(self.contrast.unit) if self.contrast.standardised else effect
        variables.observe_mean("estimate", fit.estimate, fit.weight, mean, sigma)
        variables.observe_variance("residual_variance", fit.sd**2, fit.df, sigma)
        variables.notes().log_constant += fit.log_constant
        variables.stands_for(self.study.design.numeric_response())

    def extended(self, *data: Any, **named: Any) -> Any:
        both: Any = super().extended(*data, **named)
        require(both.n - both.df == self.n - self.df, "the further rows are in a cell that was empty")
        return both


class StandardisedEffect(LinearEffect):
    """In units of σ, where the likelihood is a noncentral t density."""

    def __init__(self, study: TermStudy[Any], contrast: Contrast, fit: ContrastFit) -> None:
        super().__init__(study, contrast, fit)
        self._test = GeneralT(self.t, fit.df, self._size, self.n, self.parameter)
        self.baseline -= (fit.df + 1) / 2 * math.log1p(self.t**2 / fit.df)

    def log_ratio(self, coordinate: Number) -> Number:
        return self._test.log_ratio(coordinate)

    def mode_and_scale(self) -> tuple[Number, Number]:
        return self._test.mode_and_scale()

    def closed_form(self, piece: PointPrior | DensityPrior) -> Number | None:
        return self._test.closed_form(piece)

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        from jeffreys.studies.ttest.kernels import Summary
        from jeffreys.studies.ttest.posteriors import nuisance_posterior

        effect, fit, unit = super().posterior(piece, "effect"), self._fit, self.contrast.unit
        if effect is None or parameter != "sigma":
            return effect if parameter == "effect" else None
        summary = Summary((self._size,), (fit.estimate * unit,), fit.sd, 0.0, self.t, fit.df, self._size)
        return nuisance_posterior(summary, effect, parameter)


def linear_effect(study: TermStudy[Any], contrast: Contrast, fit: ContrastFit) -> LinearEffect:
    return (StandardisedEffect if contrast.standardised else LinearEffect)(study, contrast, fit)
