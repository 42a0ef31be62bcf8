"""One model of a meta-analysis as a study of μ, with its other parameters integrated out."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from jeffreys.arrays import Array, Number, Rows, plain, require
from jeffreys.core.effect_study import EffectStudy
from jeffreys.hypotheses.parameters import softplus
from jeffreys.hypotheses.pieces import Piece
from jeffreys.numerics.centred_grid import CentredGrid, LogIntegrand
from jeffreys.numerics.distributions import Component, PointMass
from jeffreys.numerics.panel_curve import PanelCurve
from jeffreys.studies.meta.bias import Selection
from jeffreys.studies.meta.data import Estimates
from jeffreys.studies.meta.models import Model
from jeffreys.studies.meta.normal import NormalModel
from jeffreys.studies.meta.scales import PARAMETERS, UNITS
from jeffreys.studies.meta.slices import Slices

_CELLS = 2**17  # Numbers in one block of work.


class Normals(NamedTuple):
    """A likelihood of μ that is a sum of normal curves, one for each value of τ."""

    log_heights: Array
    means: Array
    precisions: Array

    def log_sum(self, points: Array) -> tuple[Array, Any]:
        """The log of the sum, and whether the lattice of τ is too short or too coarse to give it."""
        terms = points[:, None] - self.means
        terms *= terms
        terms *= self.precisions / -2
        terms += self.log_heights
        top = terms.max(1)
        if len(self.means) == 1:
            return top, np.zeros(len(top), bool)
        terms -= top[:, None]
        np.exp(np.maximum(terms, -60, out=terms), out=terms)
        odd, even = terms[:, ::2].sum(1), terms[:, 1::2].sum(1)
        total = odd + even
        # The two halves are rules of twice the step, whose error is at least the root of this one's.
        fails = (np.abs(odd - even) > 1e-3 * total) | (total < 2.5) | (terms[:, 0] + terms[:, -1] > 1e-9)
        return top + np.log(total), fails


class OneModel(EffectStudy):
    """Where τ is all that has no closed form, one lattice serves every μ. Else each μ has a grid of its own.

    A grid's outer coordinates are τ and the log odds of the clusters' share of τ². Its inner ones are those of
    the selection weights, or the log of the slope on the standard error.
    """

    # A model that is rough only where it is hopeless must not stop an average.
    _worst_error = math.inf

    n: float

    def __init__(self, rows: Estimates, model: Model) -> None:
        self.rows, self.form, self.parameter, self.n = rows, model, PARAMETERS[rows.scale], float(len(rows))
        self.is_clustered, bias = model.is_clustered(rows), model.bias
        self.is_integrated = not (bias.cuts and (model.terms or self.is_clustered))
        self._has_lattice = not (self.is_clustered or model.has("bias"))
        self.is_approximate = not (self._has_lattice and model.tau.is_mild)
        self._kernel_error = 1e-8 if self._has_lattice else 1e-6
        self._outer = (model.tau.value is None) + self.is_clustered
        self._inner = len(bias.cuts) + bool(bias.power)

    def observe(self, effect: Any) -> None:
        from jeffreys.studies.meta.model import observe

        observe(self.rows, [self.form], effect)

    @cached_property
    def normal(self) -> NormalModel:
        return NormalModel(
            self.rows, self.rows.columns(self.form.terms), self.form.bias.slope_column(self.rows)
        )

    def log_ratio(self, coordinate: Number) -> Number:
        return self._evaluate(coordinate, is_error=False)

    def log_ratio_error(self, coordinate: Number) -> Number:
        return self._evaluate(coordinate, is_error=True) if self.is_approximate else 0.0

    def _evaluate(self, coordinate: Number, *, is_error: bool) -> Number:
        points = np.ravel(coordinate)
        values, fails = np.zeros(len(points)), np.ones(len(points), bool)
        if self._has_lattice:
            step = max(_CELLS // len(self._lattice.means), 1)
            for block in (slice(first, first + step) for first in range(0, len(points), step)):
                found, fails[block] = self._lattice.log_sum(points[block])
                values[block] = 0 if is_error else found
        if fails.any():
            if isinstance(coordinate, float) and coordinate == 0:
                return self._at_zero[is_error]
            values[fails] = (self._curve.error if is_error else self._curve)(points[fails])
        return plain(values.reshape(np.shape(coordinate)))

    def mode_and_scale(self) -> tuple[float, float]:
        return self._peak

    @cached_property
    def _peak(self) -> tuple[float, float]:
        return self._normal_peak() if self._has_lattice else self._curve.mode_and_scale()

    def _normal_peak(self) -> tuple[float, float]:
        best = self._lattice.log_heights.argmax()
        return float(self._lattice.means[best]), float(self._lattice.precisions[best] ** -0.5)

    @cached_property
    @np.errstate(all="ignore")
    def _lattice(self) -> Normals:
        """Without bias or clusters. Whatever μ is, the likelihood's curvature in log τ is below about 2n."""
        prior, (values, errors, _) = self.form.tau, self.rows.effects
        if prior.value is None:
            step, size = 0.7 / math.sqrt(2 * self.n + 6), max(np.abs(values).max(), errors.max(), 1)
            least = min(math.log(errors.min()), prior.mode) - 24
            at = np.arange(least, max(math.log(size), prior.mode) + 16 + 24 / self.n, step)
            log_prior = prior.log_density(at) + math.log(step)
            kept = log_prior > log_prior.max() - 60 - 20 * self.n
            taus, log_prior = np.asarray(prior.link.value(at[kept])), log_prior[kept]
            if len(taus) == 1:  # A prior too narrow for the lattice must not pass for a point.
                taus, log_prior = taus.repeat(2), log_prior.repeat(2)
        else:
            taus, log_prior = np.array([prior.value]), np.zeros(1)
        blocks = np.array_split(taus**2, min(len(taus) * len(values) // _CELLS + 1, len(taus)))
        constant, gram = map(np.concatenate, zip(*map(self.normal.quadratic, blocks), strict=True))
        shifts = gram[:, 0, 1] / gram[:, 1, 1]
        heights = log_prior + constant - (gram[:, 0, 0] - shifts * gram[:, 0, 1]) / 2
        return Normals(heights, self.rows.centre + shifts, gram[:, 1, 1].copy())

    @property
    def _tolerance(self) -> float:
        """For the log likelihood near its peak. Each further dimension multiplies the price of a digit."""
        if self._has_lattice:
            return 1e-9
        tolerances = (3e-6, 2e-5, 3e-4, 1.5e-3) if self.form.bias.cuts else (1e-7, 2e-6, 1e-4)
        return tolerances[self._outer + self._inner - 1] * min(max(self.n / 40, 0.3), 2)

    @cached_property
    def _curve(self) -> PanelCurve:
        centre, scale = self._normal_peak()
        # Only a free τ or slope gives the likelihood a heavy tail.
        widths = 1e4 if self.form.tau.value is None or not self.form.bias.cuts else 150
        reach = max(4 * abs(centre), 4 * UNITS[self.rows.scale], widths * scale)
        return PanelCurve(self._integrals, centre, scale, reach, self._tolerance)

    @cached_property
    def _at_zero(self) -> tuple[float, float]:
        """The point null is worth an integral of its own, however far it lies from the peak."""
        (value,), (error,) = self._integrals(
            np.zeros(1), partial(np.full_like, fill_value=self._tolerance / 30)
        )
        return float(value), float(error)

    def _integrals(self, means: Array, tolerances: Callable[[Array], Array]) -> tuple[Array, Array]:
        exact, thinned = self._selections
        grid = self._grid(means, thinned)
        wanted, gaps = tolerances(grid.laplace), np.zeros(len(means))
        if exact and thinned:
            # Where the data need absurdly small weights, the integrand is a wide plateau that no rule settles.
            outer, inner = grid.peaks[:, None, : self._outer], grid.peaks[:, None, self._outer :]
            falls = np.minimum((grid.laplace.max() - grid.laplace) / 20, 1)
            wanted = wanted + 0.01 * np.maximum(-inner.min((1, 2)) - 10, 0) * falls**2
            if thinned.is_thinned:
                with np.errstate(all="ignore"):
                    at_peaks = means, self.spreads(outer)[0], inner
                    gaps = (exact.log_factor(*at_peaks) - thinned.log_factor(*at_peaks)).ravel()
        is_off = ~(np.abs(gaps) <= wanted)
        values, errors = grid.integrate(np.where(is_off, np.inf, wanted))
        values, errors = values + gaps, errors + np.abs(gaps)
        if is_off.any():
            values[is_off], errors[is_off] = self._grid(means[is_off], exact).integrate(wanted[is_off])
        return values, errors

    def posterior(self, piece: Piece, parameter: str) -> Component | None:
        if parameter == "effect":
            return super().posterior(piece, parameter)
        require(
            parameter == "tau", f'a meta-analysis has the parameters "effect" and "tau", not {parameter!r}'
        )
        if self.form.tau.value is not None:
            return PointMass(self.form.tau.value)
        slices = self.slices(piece)
        return slices.first_coordinate(self.form.tau.link) if slices else None

    def slices(self, piece: Piece) -> Slices | None:
        """The joint posterior, where it has an integral."""
        effect, has_weights = super().posterior(piece, "effect"), bool(self.form.bias.cuts)
        grid = partial(self._grid, selection=self._selections[0])
        step = 0.3 if has_weights or self.is_clustered else 0.15
        return (
            Slices(effect, grid, step, 1.2 if has_weights else 0.4) if effect and self.is_integrated else None
        )

    @cached_property
    def _selections(self) -> list[Selection | None]:
        """The exact one and the thinned one."""
        bias = self.form.bias
        return [Selection(bias, self.rows, is_thinned=each) if bias.cuts else None for each in (False, True)]

    def _grid(self, means: Array, selection: Selection | None) -> CentredGrid:
        """For the other parameters at each μ."""
        integrand = partial(self._log_joint, selection, means)
        return CentredGrid(integrand, self._starts(integrand, means), self._outer, len(self.rows))

    @np.errstate(all="ignore")
    def _starts(self, integrand: LogIntegrand, means: Array) -> Array:
        """The best of several guesses, as either τ or a slope may account for the estimates' distance from μ."""
        prior, (values, errors, _), rows = self.form.tau, self.rows.effects, np.arange(len(means))
        outer, inner = np.zeros((len(means), 1, self._outer)), np.zeros((len(means), 2, self._inner))
        if prior.value is None:
            spreads = np.hypot(values.std(), np.outer(means - values.mean(), [1, 0.3, 0, 0, 0]))
            spreads *= [1, 1, 1, 0.3, 0.1]
            outer = np.zeros((len(means), 6, self._outer))
            outer[:, :5, 0] = np.nan_to_num(prior.link.coordinate(spreads), nan=0, posinf=0, neginf=0)
            outer[:, 5, 0] = prior.mode
        if self.form.bias.power:
            column = self.form.bias.slope_column(self.rows) / errors
            slopes = (values - means[:, None]) / errors @ column / (column @ column)
            inner[:, 1, 0] = np.log(np.maximum(slopes, 0.1))
        heights = np.nan_to_num(integrand(rows, outer, inner), nan=-np.inf)
        a, b = np.divmod(heights.reshape(len(rows), -1).argmax(1), heights.shape[2])
        return np.hstack([outer[rows, a], inner[rows, b]])

    def spreads(self, outer: Array) -> tuple[Array, Array]:
        """τ and the clusters' share of τ² at these outer coordinates."""
        prior, zeros = self.form.tau, np.zeros(outer.shape[:-1])
        taus = np.asarray(prior.link.value(outer[..., 0])) if prior.value is None else zeros + prior.value
        return taus, expit(outer[..., -1]) if self.is_clustered else zeros

    def _log_joint(
        self, selection: Selection | None, means: Array, rows: Rows, outer: Array, inner: Array
    ) -> Array:
        (taus, shares), means, bias = self.spreads(outer), means[rows], self.form.bias
        if not self._outer:  # Every row has the same τ.
            taus, shares = taus[:1], shares[:1]
        between = (taus**2 * shares).ravel() if self.is_clustered else None
        constant, gram = self.normal.quadratic((taus**2 * (1 - shares)).ravel(), between)
        gram, shift = gram.reshape(*taus.shape, 3, 3), (means - self.rows.centre)[:, None]
        total = constant.reshape(taus.shape) - gram[..., 0, 0] / 2
        total = total + shift * (gram[..., 0, 1] - shift * gram[..., 1, 1] / 2)
        if self.form.tau.value is None:
            total += self.form.tau.log_density(outer[..., 0])
        if self.is_clustered:
            total += outer[..., -1] - 2 * softplus(outer[..., -1])
        if selection:
            return np.asarray(
                total[..., None] + selection.log_factor(means, np.broadcast_to(taus, total.shape), inner)
            )
        if not bias.power:
            return np.asarray(total[..., None])
        log_slopes, pull = inner.mT, (gram[..., 0, 2] - shift * gram[..., 1, 2])[..., None]
        slopes, log_prior = np.exp(log_slopes), math.log(2 / math.pi) + log_slopes - softplus(2 * log_slopes)
        return np.asarray(total[..., None] + log_prior + slopes * (pull - slopes * gram[..., 2:, 2] / 2))
