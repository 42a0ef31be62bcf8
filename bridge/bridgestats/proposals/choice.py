"""Builds a proposal from draws, trying dearer forms only while the cheaper ones fit badly."""

from dataclasses import dataclass, replace

import numpy as np

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.couplings import Coupling, add_couplings
from bridgestats.proposals.flow import Flow, Image, Proposal, loss
from bridgestats.proposals.linear import Linear, fit_standardise, fit_whitening, from_curvature, unmixed
from bridgestats.proposals.margins import fit_margins
from bridgestats.proposals.mixtures import fit_mixture
from bridgestats.proposals.polish import MAX_DENSE_SIZE, Stack, polish

_MAX_FITTED_POINTS = 4000
_MAX_PILOT_ELEMENTS = 2**22
LOG = lambda *a: None


@dataclass(frozen=True)
class _Candidate:
    """A stack of tunable layers, the draws as they enter it, and the gaps as they leave."""

    start: Image
    stack: Stack
    gaps: Floats

    @property
    def flow(self) -> Flow:
        return Flow((*self.start.layers, *self.stack.layers), len(self.start.points))


def fit_proposal(
    points: Floats, values: Floats, log_density: LogDensity, ess: float, rng: np.random.Generator
) -> Proposal:
    """Fit to draws in columns, at which the target has log density `values`."""
    size, count = points.shape
    step = -(-count // _MAX_FITTED_POINTS)
    draws = Image(np.ascontiguousarray(points[:, ::step]), values[::step])
    ess = max(min(ess, len(draws.values)), 10)

    plain = draws.through(fit_standardise(draws.points))
    choice = _fit(plain, add_couplings(plain, ess), ess)
    LOG('plain', choice)
    noise = choice.stack.coefficients / ess / 2
    if size > 1 and choice.gaps.var() > 0.02:
        warped = draws.through(fit_margins(draws.points, ess))
        other = _fit(warped, add_couplings(warped, ess), ess)
        LOG('warped', other)
        choice = _better(choice, other)
    if 1 < size <= MAX_DENSE_SIZE and choice.gaps.var() > 0.1:
        other = _finish(plain, plain, unmixed(fit_whitening(plain, ess), plain.points), ess)
        LOG('ica', other)
        choice = _better(choice, other)
    if size > MAX_DENSE_SIZE and choice.gaps.var() > 0.3:
        coupled = choice.start.through(*choice.stack.couplings)
        if linear := from_curvature(choice.stack.linear, coupled.flow, log_density):
            other = _finish(choice.start, coupled, linear, ess)
            LOG('curv', other)
            choice = _better(choice, other)

    stack = polish(choice.stack, _with_pilot(choice, log_density, rng), ess)
    other = _Candidate(choice.start, stack, choice.start.through(*stack.layers).gaps)
    LOG('polish', other)
    choice = _better(choice, other)
    proposals: list[tuple[float, Proposal]] = [
        (loss(choice.gaps), replace(choice, stack=replace(choice.stack, margins=choice.stack.margins.widened())).flow)
    ]
    if choice.gaps.var() > 0.1:
        for parts in (1, 3) if size <= MAX_DENSE_SIZE else (1,):
            mixture = fit_mixture(draws.points, draws.values, parts, rng)
            gaps = draws.values - mixture.log_density(draws.points)
            LOG(f'mix{parts}', replace(choice, gaps=gaps))
            proposals.append((loss(gaps), mixture))
    return min(proposals, key=lambda pair: pair[0])[1]


def _better(first: _Candidate, second: _Candidate) -> _Candidate:
    return second if loss(second.gaps) < loss(first.gaps) else first


def _fit(start: Image, coupled: Image, ess: float) -> _Candidate:
    return _finish(start, coupled, fit_whitening(coupled, ess), ess)


def _finish(start: Image, coupled: Image, linear: Linear, ess: float) -> _Candidate:
    white = coupled.through(linear)
    margins = fit_margins(white.points, ess)
    couplings = [layer for layer in coupled.layers if isinstance(layer, Coupling)]
    return _Candidate(start, Stack(couplings, linear, margins), white.through(margins).gaps)


def _with_pilot(choice: _Candidate, log_density: LogDensity, rng: np.random.Generator) -> Image:
    """The draws, and points from the proposal too if the draws are too few for its coefficients."""
    start = choice.start
    size, count = start.points.shape
    wanted = min(3 * choice.stack.coefficients - count, _MAX_PILOT_ELEMENTS // size)
    if wanted <= 0:
        return start
    inner, log_proposal = Flow(choice.stack.layers, size).sample(rng.uniform(1e-9, 1, (size, wanted)))
    points, jacobian = start.flow.generate(inner)
    values = log_density(points) - jacobian
    # Points that the posterior would never visit say nothing about how to fit it.
    kept = values - log_proposal > choice.gaps.mean() - choice.gaps.var() - 4 * choice.gaps.std()
    return Image(np.hstack([start.points, inner[:, kept]]), np.concatenate([start.values, values[kept]]))
