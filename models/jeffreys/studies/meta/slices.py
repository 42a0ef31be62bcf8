"""One model's joint posterior: that of μ, and at several of its quantiles a grid over the other parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from jeffreys.arrays import Array
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.numerics.adaptive import integrate
from jeffreys.numerics.centred_grid import CentredGrid, stretched, unstretched
from jeffreys.numerics.distributions import Component, Distribution, Integrated, PointMass

# The slices stand at these normal scores of μ's posterior.
_SCORES = np.linspace(-4.9, 4.9, 29)
_OUTER_REACH, _INNER_REACH = 8.4, 6.0


class Slices:
    """`grid` gives the other parameters' grid at each μ, and the steps are those of its two blocks."""

    def __init__(
        self, effect: Component, grid: Callable[[Array], CentredGrid], outer_step: float, inner_step: float
    ) -> None:
        self._scores, self._step = np.zeros(1) if isinstance(effect, PointMass) else _SCORES, outer_step
        self._means = effect.quantile(ndtr(self._scores))
        self._grid, rows = grid(self._means), np.arange(len(self._means))
        self._outer, self._inner, logs = self._grid.nodes(
            rows, (outer_step, _OUTER_REACH), (inner_step, _INNER_REACH)
        )
        masses = np.exp(logs - logs.max((1, 2), keepdims=True))
        self._masses = masses / masses.sum((1, 2), keepdims=True)

    def points(self, levels: Array, other_levels: Array) -> tuple[Array, Array, Array]:
        """μ and the outer and inner coordinates, from two uniform numbers for each point."""
        from scipy.interpolate import make_interp_spline

        scores = np.clip(ndtri(levels), self._scores[0], self._scores[-1])
        rows, nodes = np.abs(scores[:, None] - self._scores).argmin(1), np.empty(len(levels), int)
        for row in np.unique(rows):
            nodes[rows == row] = np.searchsorted(self._masses[row].cumsum()[:-1], other_levels[rows == row])
        outer, inner = np.divmod(nodes, self._masses.shape[2])
        means = make_interp_spline(self._scores, self._means, k=min(len(self._means) - 1, 3))(scores)
        return means, self._outer[rows, outer], self._inner[rows, inner]

    def first_coordinate(self, link: Parameter) -> Component:
        """The posterior of the parameter whose coordinate is the first outer one."""
        from scipy.interpolate import CubicSpline

        weights = np.exp(-(self._scores**2) / 2)
        masses = self._masses.sum(2) * (weights / weights.sum())[:, None]
        values, centres = link.value(self._outer[..., 0]), self._grid.peaks[:, :1]
        widths, mean = np.sqrt(self._grid.covariances[:, :1, 0]), float((masses * values).sum())
        places = np.rint(unstretched((self._outer[0, :, 0] - centres[0]) / widths[0]) / self._step)
        known, where = np.unique(places, return_inverse=True)
        roots = np.sqrt([np.bincount(where, each) for each in masses])
        # Sinc interpolation suits a trapezoid rule's nodes, and on the density's root it cannot go negative.
        middle = len(centres) // 2
        at = centres[middle] + widths[middle] * stretched(np.linspace(-_OUTER_REACH, _OUTER_REACH, 241))
        scores = (at - centres) / widths
        wanted = unstretched(scores) / self._step + 1e-7  # Off the nodes, where the next line is 0 / 0.
        sums = (
            np.sin(np.pi * wanted) / np.pi * np.matvec(1 / (wanted[..., None] - known), roots * (-1) ** known)
        )
        heights = sums**2 * (np.abs(wanted) <= known[-1])
        root = CubicSpline(
            at, np.sqrt((heights / widths / np.hypot(1, scores / 3)).sum(0)), extrapolate=False
        )
        log_density = partial(_log_square, root)
        whole = Integrated(
            log_density, integrate(log_density, at[None, ::20]), link, (link.lower, link.upper)
        )
        return Distribution([(1.0, whole)], mean=mean, variance=float((masses * (values - mean) ** 2).sum()))


def _log_square(root: Callable[[Array], Array], coordinate: Array, _: object = None) -> Array:
    return np.asarray(np.log(np.nan_to_num(root(coordinate)) ** 2 + 1e-300))
