"""Chooses how to sample a model, and what to do about a fit that fails or mass that it missed."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bridgestats._types import Floats
from bridgestats.adapter.fitting import Fitter
from bridgestats.adapter.forms import Form
from bridgestats.adapter.sampling import Run, Settings, sample, starting_points
from bridgestats.estimator import Precision
from bridgestats.modes import population
from bridgestats.modes.domain import Domain, TooManyCopiesError
from bridgestats.modes.separate import Separation
from bridgestats.modes.survey import SEARCHES, Survey, Target, survey
from bridgestats.progress import Report, counted
from bridgestats.results import Estimate

type Search = bool | Literal["thorough"]

_MAX_CHEAP_SIZE = 20  # For tempering, and for gradients by differences.
_MAX_TEMPERED_WIDTH = 50_000  # Elements in the largest array of one evaluation.
_MAX_THIN_MASS = 0.01
_NOTABLE_ERROR = 0.003
_MISSED_NECK = "may have missed the neck of a funnel (use a non-centred form)"


@dataclass(frozen=True)
class Fit:
    """An estimate, with the draws behind it in the coordinates of `form`."""

    form: Form
    estimate: Estimate
    run: Run

    def noting(self, **facts: object) -> "Fit":
        return replace(self, estimate=self.estimate.noting(**facts))

    def exceeds(self, other: "Fit") -> bool:
        """Whether this estimate is clearly the higher, as it is if the other has missed some mass."""
        ours, theirs = self.estimate, other.estimate
        return bool(ours.log_marginal - theirs.log_marginal > 4 * np.hypot(ours.error, theirs.error))


@dataclass(frozen=True)
class Strategy:
    """The search has its own generator, so that where it finds nothing it changes no number."""

    chains: int
    draws: int
    precision: Precision
    search: Search
    rng: np.random.Generator
    search_rng: np.random.Generator
    report: Report

    def _fitter(self, form: Form) -> Fitter:
        return Fitter(form.density, form.periodic, self.rng, self.report)

    def from_draws(self, form: Form, run: Run) -> Fit:
        fitter = self._fitter(form)
        estimate = self.precision.pursue(lambda count: fitter.bridge(run.points, run.divergences, count))
        fit = Fit(form, estimate, run)
        if self.search and not estimate.diagnostics.foreign_draws and (other := self._noncentred(fit)):
            return other
        return self._completed(fit, None)

    def from_scratch(self, form: Form) -> Fit:
        form.density.verify(form.start[None])
        if self._lacks_a_useful_gradient(form):
            fit = self._tempered(form, self._target(form, None), None, None)
            return self._noncentred(fit) or (fit if fit.estimate.reliable else self._completed(fit, None))
        cure: Fit | None = None
        found: Survey | None = None
        has_failed = False

        def is_beyond_tuning(estimate: Estimate, run: Run) -> bool:
            """Longer chains do not cure a funnel or a wall, or join separate modes."""
            nonlocal cure, found, has_failed
            fit, has_failed = Fit(form, estimate, run), True
            cure = self._noncentred(fit) or self._within_walls(fit)
            if cure or not self.search:
                return bool(cure)
            seen = self._look(fit)
            found = seen if seen and seen.found_modes else None
            return seen is None or seen.found_modes

        fitter = self._fitter(form)
        fit = Fit(
            form,
            *fitter.sample_and_bridge(form.start, self.chains, self.draws, self.precision, is_beyond_tuning),
        )
        return (cure if has_failed else self._noncentred(fit)) or self._completed(fit, found)

    def _noncentred(self, fit: Fit) -> Fit | None:
        """A reliable fit in non-centred form, if this one may have missed the neck of a funnel.

        Small steps can hide that neck from every check on the draws, so even a loose or slow fit is doubted.
        """
        form, estimate = fit.form, fit.estimate
        is_doubtful = (
            estimate.diagnostics.loose or _is_slow(estimate) or fit.run.divergences or not estimate.reliable
        )
        if form.noncentred or not (is_doubtful and form.centred):
            return None
        funnels, every = form.funnels(fit.run.points), list(form.centred)
        if not (funnels or (fit.run.divergences and not estimate.reliable)):
            return None
        # A well-informed hierarchy beside the weak one may be sampled only as it is.
        for indices in [every, funnels] if 0 < len(funnels) < len(every) else [every]:
            other = self.from_scratch(Form(form.parameters, form.summation, indices))
            if other.estimate.reliable:
                return other.noting(noncentred=tuple(form.parameters.layout.variables[i] for i in indices))
        return None

    def _within_walls(self, fit: Fit) -> Fit | None:
        """A reliable fit by tempering, if NUTS diverged where the density drops to zero."""
        form, points = fit.form, fit.run.points
        if not (fit.run.divergences and _can_temper(form) and form.meets_a_wall(points)):
            return None
        other = self._tempered(form, self._target(form, points), None, points[0])
        return other if other.estimate.reliable else None

    def _lacks_a_useful_gradient(self, form: Form) -> bool:
        points = starting_points(form.density, form.start, 8, self.search_rng)
        if form.density.has_gradient(points):
            return len(form.start) <= population.MAX_SIZE and form.has_steps(points, trusting=not self.search)
        if len(form.start) > population.MAX_SIZE:
            raise ValueError(
                f"The log density has no gradient, and without one at most {population.MAX_SIZE} parameters can be "
                "sampled. Sample it with pm.sample, which will choose another method, and pass the trace."
            )
        return True

    def _target(self, form: Form, chains: Floats | None) -> Target:
        density, draws = form.density, None if chains is None else np.concatenate(chains)
        # Compiling a gradient for the search alone would take longer than differences do.
        wanted = density.is_differentiated or len(form.start) > _MAX_CHEAP_SIZE
        gradient = (
            density.gradients if draws is not None and wanted and density.has_gradient(draws[:4]) else None
        )
        log_density = counted(density, self.report, "Searching for modes")
        with np.errstate(all="ignore"):
            return Target(log_density, gradient, form.reference(draws, self.search_rng), form.labels())

    def _look(self, fit: Fit) -> Survey | None:
        """None if the symmetries are too many to list."""
        target = self._target(fit.form, fit.run.points)
        with np.errstate(all="ignore"), suppress(TooManyCopiesError):
            return survey(target, fit.run.points, fit.estimate.log_marginal, self.search_rng)
        return None

    def _completed(self, fit: Fit, found: Survey | None) -> Fit:
        """The fit, with any mass that its draws missed."""
        if not self.search:
            return fit
        form, chains, found = fit.form, fit.run.points, found or self._look(fit)
        if found is None:
            reason = "too many label swaps and sign flips leave the density unchanged (order the labels, or fix signs)"
            return fit.noting(unresolved=reason, searched=SEARCHES[:2])
        insists = self.search == "thorough" or found.thin_mass > _MAX_THIN_MASS
        # Climbs cannot be trusted to find the modes of a density with steps.
        is_wanted = found.found_more or form.has_steps(chains[0, -8:])
        separated = None
        if not (
            (insists and len(form.start) <= population.MAX_SIZE)
            or (is_wanted and _can_temper(form, _MAX_CHEAP_SIZE))
        ):
            separated = self._separated(fit, found)
            if separated.estimate.reliable or not (_can_temper(form) and is_wanted):
                return separated.noting(searched=SEARCHES)
        best = self._tempered(form, found.target, found, found.domain.fold(chains[0]))
        # Tempering enters a neck no better than NUTS does, and has no divergences to show it.
        if fit.run.divergences and form.has_wide_funnel(chains):
            best = best.noting(unresolved=f"tempering {_MISSED_NECK}")
        if not best.estimate.reliable or (fit.estimate.reliable and fit.exceeds(best)):
            separated = separated or self._separated(fit, found)
            if not (separated.estimate.reliable and best.exceeds(separated)):
                best = separated
        return best.noting(searched=(*SEARCHES, "tempering"))

    def _tempered(self, form: Form, target: Target, found: Survey | None, chain: Floats | None) -> Fit:
        target = replace(target, log_density=counted(form.density, self.report, "Tempering"))
        shape = self.chains, self.draws
        estimate, points = population.integrate(
            target, form.layout.names, shape, self.precision, self.search_rng, found, chain
        )
        return self._unfolded(form, estimate, points, found.domain if found else None)

    def _separated(self, fit: Fit, found: Survey) -> Fit:
        form, rng = fit.form, self.search_rng

        def chains_from(starts: Floats, careful: bool) -> tuple[Floats, int]:
            settings = Settings(4 * self.draws, 1500, 0.95) if careful else Settings(max(self.draws, 500))
            run = sample(form.density, starts, settings, rng, self.report)
            return run.points, run.divergences

        alone = fit.noting(modes=(1.0,)) if fit.estimate.reliable else fit
        if not found.found_modes:
            reason = "some mass lies thinly over the prior, far from the draws (narrow the priors)"
            return fit.noting(unresolved=reason) if found.thin_mass > _MAX_THIN_MASS else alone
        if not form.density.has_gradient(fit.run.points[0, :4]):
            return fit.noting(
                unresolved="there are other modes, which cannot be sampled without a gradient (supply one)"
            )
        separation = Separation(found, chains_from, form.layout.names, self.precision, rng)
        with np.errstate(all="ignore"):
            estimate, points = separation.integrate(fit.run.points, fit.run.divergences)
        if _is_slow(estimate) and not form.noncentred and form.funnels(points):
            estimate = estimate.noting(unresolved=f"the chains in each mode {_MISSED_NECK}")
        other = self._unfolded(form, estimate, points, found.domain)
        is_one = found.domain.copies == 1 and len(estimate.diagnostics.modes) == 1
        adds_doubt = estimate.reliable and estimate.error > max(2 * fit.estimate.error, _NOTABLE_ERROR)
        return alone if is_one and fit.estimate.reliable and not (other.exceeds(fit) or adds_doubt) else other

    def _unfolded(self, form: Form, estimate: Estimate, points: Floats, domain: Domain | None) -> Fit:
        if domain:
            points, estimate = domain.unfold(points, self.search_rng), estimate.noting(copies=domain.copies)
        return Fit(form, estimate, Run(points, {"diverging": np.zeros(points.shape[:2], bool)}))


def _is_slow(estimate: Estimate) -> bool:
    return estimate.diagnostics.ess < estimate.diagnostics.draws / 8


def _can_temper(form: Form, size: int = population.MAX_SIZE) -> bool:
    return len(form.start) <= size and form.density.graph.width <= _MAX_TEMPERED_WIDTH
