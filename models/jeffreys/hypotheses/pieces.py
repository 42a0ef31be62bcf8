"""The pieces that a hypothesis about one effect is a weighted sum of, once a study has bound it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from operator import itemgetter
from typing import Any, Self

import numpy as np

from jeffreys.arrays import Array, Batched, Number, Rows, broadcast
from jeffreys.hypotheses.parameters import Parameter
from jeffreys.hypotheses.pickling import HoldsGraphs
from jeffreys.numerics.adaptive import TOLERANCE, Integral, Panels, edges_around, integrate, panel_nodes
from jeffreys.numerics.distributions import Integrated
from jeffreys.numerics.quantiles import central_quantiles
from jeffreys.progress import track

type ModesAndScales = list[tuple[Number, Number]]

_ROWS_AT_ONCE = 96  # Keeps the nodes of a batch in the processor's cache.
_FAR_TAILS = 0.0, 1e12  # As a peak, this gives panels that reach far enough for a prior's own heavy tails.


class Likelihood(Batched, ABC):
    """What a piece needs to know of a study. The effect is given by its coordinate."""

    #: False for a study that has only its model, whose `log_ratio` and `mode_and_scale` cannot be called.
    is_integrated = True
    #: A finite log density that `log_ratio` measures from. Bayes factors then keep their digits at very large n.
    baseline: Number = 0.0
    #: Whether `log_ratio` is only a bound until `cover` has been called, as where each value is costly.
    is_lazy = False
    #: Whether `log_ratio` has a further error that depends on the effect, which `log_ratio_error` gives.
    is_approximate = False
    #: Whether the likelihood tends to a constant on one side, so that the posterior has the prior's tail.
    levels_off = False

    def cover(self, lower: float, upper: float) -> bool:
        """Make `log_ratio` exact on more of this range of coordinates. False once it is so on all of it."""
        return False

    @abstractmethod
    def log_ratio(self, coordinate: Number) -> Number:
        """The log likelihood with the nuisance parameters integrated out, less the baseline."""

    @abstractmethod
    def mode_and_scale(self) -> tuple[Number, Number]:
        """Roughly the likelihood's centre and width."""

    def modes_and_scales(self) -> ModesAndScales:
        """The same for each of its peaks, the main one first."""
        return [self.mode_and_scale()]


class Density(Batched, ABC):
    """A prior density, normalised over its natural support. The effect is given by its coordinate."""

    support: tuple[float, float] = (-math.inf, math.inf)

    @abstractmethod
    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        """The log density of the coordinate."""

    def distribution(self) -> Any:
        """The same density on the effect as an unnamed PyMC variable, if PyMC has its family."""
        return None

    def logp(self, value: Any) -> Any:
        """The log density of the effect, as a PyTensor graph."""
        import pymc as pm

        return pm.logp(self.distribution(), value)

    @abstractmethod
    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        """Roughly the centres and widths of the density's features, the main one first."""

    def tails(self, value: float) -> tuple[Number, Number] | None:
        """The mass below and above a value, where a closed form exists."""
        return None

    def rebased(self, lower: float, upper: float) -> tuple[Density, Number]:
        """This density over a constant that keeps its digits on the interval, and the constant's log."""
        return self, 0.0


class _Mirror(Density):
    """The density of minus an effect that is its own coordinate."""

    batched = ("density",)

    def __init__(self, density: Density) -> None:
        self.density, self.shape = density, density.shape
        self.support = -density.support[1], -density.support[0]

    def log_density(self, coordinate: Number, parameter: Parameter) -> Number:
        return self.density.log_density(-coordinate, parameter)

    def logp(self, value: Any) -> Any:
        return self.density.logp(-value)

    def modes_and_scales(self, parameter: Parameter) -> ModesAndScales:
        return [(-centre, width) for centre, width in self.density.modes_and_scales(parameter)]


class PointPrior(Batched):
    """All the mass on one value. `shrinking` marks the limit of a density that narrows with n."""

    batched = ("value",)
    error = 0.0

    def __init__(self, value: Number, *, shrinking: bool = False) -> None:
        self.value, self.shrinking = value, shrinking
        self._set_shape()

    def cut(self, lower: float, upper: float, *, closed: bool) -> tuple[Number, Self] | None:
        value = self.value
        kept = (lower <= value) & (value <= upper) if closed else (lower < value) & (value < upper)
        if not np.any(kept):
            return None
        return (np.where(kept, 0.0, -np.inf) if self.shape else 0.0), self

    def updated(self, study: Likelihood, evidence: Integral) -> Self:
        return self

    def mirrored(self) -> PointPrior:
        return PointPrior(0 - self.value, shrinking=self.shrinking)


class _Spread(Batched):
    """A prior that has no point mass, times the likelihoods of `earlier` studies, over `exp(log_mass)`."""

    earlier: tuple[Any, ...] = ()
    log_mass: Number = 0.0
    #: The numerical error of `log_mass`.
    error: Number = 0.0

    def updated(self, study: Likelihood, evidence: Integral) -> Self:
        """The posterior, given the study and this piece's log evidence on it (less the baseline)."""
        posterior = copy(self)
        posterior.earlier = (*self.earlier, study)
        posterior.log_mass, posterior.error = self.log_mass + evidence[0], self.error + evidence[1]
        posterior._set_shape()
        return posterior

    def mirrored(self) -> Self:
        """The same belief about minus the effect."""
        mirror = copy(self)
        mirror.earlier = tuple(study.mirrored() for study in self.earlier)
        return mirror


class DensityPrior(_Spread):
    """A density on one interval."""

    batched = ("density", "earlier", "log_mass", "error")

    def __init__(self, density: Density, parameter: Parameter) -> None:
        self.density, self.parameter, self.shape = density, parameter, density.shape
        self.lower, self.upper = density.support

    @property
    def is_whole(self) -> bool:
        """Whether this is the density itself, neither cut nor updated."""
        return not self.earlier and (self.lower, self.upper) == self.density.support

    def cut(self, lower: float, upper: float, *, closed: bool = True) -> tuple[Number, Self] | None:
        """The part within an interval, and the log of its share."""
        lower, upper = max(lower, self.lower), min(upper, self.upper)
        if lower >= upper:
            return None
        if (lower, upper) == (self.lower, self.upper):
            return 0.0, self
        part = copy(self)
        part.lower, part.upper = lower, upper
        log_mass = part._closed_form_log_mass()
        if log_mass is not None:
            part.log_mass = log_mass
            return log_mass - self.log_mass, part
        if not all(study.is_integrated for study in self.earlier):
            raise ValueError(
                "a posterior that is known only by its draws cannot be cut: cut its prior instead"
            )
        part.density, log_constant = self.density.rebased(lower, upper)
        part.log_mass = 0.0
        part.log_mass, part.error = part.integral()
        return log_constant + part.log_mass - self.log_mass, part

    def before_data(self) -> DensityPrior:
        """The density alone, normalised over this piece's interval."""
        if not self.earlier:
            return self
        prior = copy(self)
        prior.earlier, prior.log_mass = (), 0.0
        prior.log_mass = prior.integral()[0]
        return prior

    def mirrored(self) -> Self:
        mirror = super().mirrored()
        mirror.density, mirror.lower, mirror.upper = _Mirror(self.density), -self.upper, -self.lower
        return mirror

    def _closed_form_log_mass(self) -> Number | None:
        start = None if self.earlier else self.density.tails(self.lower)
        end = start and self.density.tails(self.upper)
        if not start or not end:
            return None
        # Subtract within the smaller tail, and leave to quadrature what would still cancel or underflow.
        if self.shape:
            tail = np.minimum(end[0], start[1])
            mass = np.where(end[0] < start[1], end[0] - start[0], start[1] - end[1])
            return np.log(mass) if (mass > 1e-4 * tail + 1e-280).all() else None
        smaller, within = min((end[0], end[0] - start[0]), (start[1], start[1] - end[1]))
        return math.log(within) if within > 1e-4 * smaller + 1e-280 else None

    def log_density(self, coordinate: Number) -> Number:
        """The log density of a coordinate within the interval."""
        return self._log_kernel(coordinate) - self.log_mass

    def _log_kernel(self, coordinate: Number) -> Number:
        total = self.density.log_density(coordinate, self.parameter)
        for study in self.earlier:
            total += study.log_ratio(coordinate)
        return total

    def integral(self, *studies: Likelihood) -> Integral:
        """The log of the prior's mean likelihood ratio, for each element of the batch."""
        product = self._times(studies)
        if not product.shape:
            panels = product._panels()
            return float(panels.log_value[0]) - self.log_mass, float(panels.error[0])
        results = np.hstack([np.empty((2, 0)), *(part._panels()[:2] for part in product._parts())])
        value, error = results.reshape(2, *product.shape)
        return value - self.log_mass, error

    def quantiles(self, study: Likelihood, levels: Array) -> Array:
        """Central quantiles of the posterior for each element of a batch, along a new last axis."""
        product = self._times((study,))
        found = [central_quantiles(part._of_rows, part._panels(), levels) for part in product._parts()]
        return np.reshape(self.parameter.value(np.concatenate(found)), (*product.shape, len(levels)))

    def _parts(self) -> Iterator[DensityPrior]:
        """A batch in flat parts."""
        flat = self.flat(self.shape)
        starts = range(0, flat.shape[0], _ROWS_AT_ONCE)
        for first in track(starts, "Integrating", len(starts)):
            yield flat.map(itemgetter(slice(first, first + _ROWS_AT_ONCE)))

    @staticmethod
    def integrals(cuts: Sequence[DensityPrior], study: Likelihood) -> list[Integral]:
        """`integral` for several cuts of one density on a single study, in one pass."""
        product = cuts[0]._times((study,))
        peaks, coordinate = product._peaks(), product.parameter.coordinate
        edges = [edges_around(peaks, coordinate(each.lower), coordinate(each.upper)) for each in cuts]
        panels = integrate(lambda at, _: np.asarray(product._log_kernel(at)), np.concatenate(edges))
        if product._outgrew(panels):
            return DensityPrior.integrals(cuts, study)
        results = zip(cuts, panels.log_value.tolist(), panels.error.tolist(), strict=True)
        return [(value - each.log_mass, error) for each, value, error in results]

    def distribution(self, *studies: Likelihood) -> Integrated:
        """The prior, or its posterior given the studies."""
        product = self._times(studies)
        return Integrated(product._log_kernel, product._panels(), self.parameter, (self.lower, self.upper))

    def _times(self, studies: tuple[Likelihood, ...]) -> DensityPrior:
        product = copy(self)
        product.earlier += studies
        for study in studies:
            if study.shape:
                product.shape = broadcast(product.shape, study.shape)
        return product

    def _peaks(self) -> ModesAndScales:
        peaks = self.density.modes_and_scales(self.parameter) + [
            peak for each in self.earlier for peak in each.modes_and_scales()
        ]
        is_level = self.earlier and all(each.levels_off for each in self.earlier)
        return [*peaks, _FAR_TAILS] if is_level else peaks

    def _tolerance(self) -> float:
        """A table of approximate values has kinks that are not worth following."""
        return 1e-5 if any(each.is_lazy and each.is_approximate for each in self.earlier) else TOLERANCE

    def _outgrew(self, panels: Panels) -> bool:
        """Whether an integral drew on a likelihood where that was only a bound, which it now is no longer."""
        if not (lazy := [each for each in self.earlier if each.is_lazy]):
            return False
        least = panels.log_value[panels.row] + math.log(self._tolerance() / 10)
        held = panels.log_mass > least
        points, weights = panel_nodes(panels.start[held], panels.width[held])
        with np.errstate(all="ignore"):
            used = points[self._of_rows(points, panels.row[held]) + np.log(weights) > least[held, None]]
        span = float(used.min()), float(used.max())
        return sum(each.cover(*span) for each in lazy) > 0

    def _panels(self) -> Panels:
        """Integrate the kernel of a single piece or a flat batch."""
        ends = map(self.parameter.coordinate, (self.lower, self.upper))
        edges = edges_around(self.take(slice(None))._peaks(), *ends)
        if self.shape:
            edges = np.broadcast_to(edges, (*self.shape, edges.shape[1]))
        panels = integrate(self._of_rows, edges, self._tolerance())
        return self._panels() if self._outgrew(panels) else panels

    def _of_rows(self, coordinate: Array, rows: Rows) -> Array:
        return np.asarray(self.take(rows)._log_kernel(coordinate))


class SampledPrior(HoldsGraphs, _Spread):
    """A prior that is known only as a variable of a PyMC model, so that only sampling can weigh it."""

    def __init__(self, model: Any, effect: Any) -> None:
        self.model, self.effect = model, effect

    def mirrored(self) -> Self:
        mirror = super().mirrored()
        own = deepcopy(SampledPrior(self.model, self.effect))
        if own.effect.name == "effect":  # The draws under that name must be those of the mirror.
            own.effect.name = "reversed_effect"
        mirror.model, mirror.effect = own.model, -own.effect
        return mirror

    def cut(self, lower: float, upper: float, *, closed: bool) -> tuple[Number, Self] | None:
        raise ValueError(
            "a Custom prior with several variables cannot be cut from outside; "
            "restrict the effect in its own code, for instance with pm.Truncated or pm.HalfNormal"
        )


type Piece = PointPrior | DensityPrior | SampledPrior
