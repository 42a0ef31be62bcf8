"""Builds a proposal from draws, trying costlier forms only while the cheaper ones fit badly."""

from dataclasses import dataclass, replace

import numpy as np

from bridgestats._types import Floats, LogDensity
from bridgestats.proposals.couplings import Coupling, add_couplings
from bridgestats.proposals.flow import Flow, Image, Proposal
from bridgestats.proposals.linear import Linear, fit_standardise, fit_whitening, from_curvature, unmixed
from bridgestats.proposals.margins import fit_margins
from bridgestats.proposals.mixtures import fit_mixture
from bridgestats.proposals.refinement import MAX_DENSE_SIZE, Stack, refine

_MAX_FITTED_POINTS = 4000
_MAX_PILOT_ELEMENTS = 2**22
_MAX_PROBED_SIZE = 1500  # Curvature costs an evaluation for each pair of parameters.


@dataclass(frozen=True)
class _Candidate:
    """A proposal, with log(target / proposal) at the draws, and a loss that is lower for a better one.

    `stack` holds the layers of the best flow that can be tuned, and `start` the draws as they enter those.
    """

    proposal: Proposal
    gaps: Floats
    loss: float
    start: Image
    stack: Stack

    @property
    def misfit(self) -> float:
        return float(self.gaps.var())


def _best(*candidates: _Candidate) -> _Candidate:
    return min(candidates, key=lambda candidate: candidate.loss)


def fit_proposal(
    points: Floats, values: Floats, log_density: LogDensity, ess: float, rng: np.random.Generator
) -> Proposal:
    """Fit to draws in columns, at which the target has log density `values`."""
    size, count = points.shape
    step = -(-count // _MAX_FITTED_POINTS)
    draws = Image(np.ascontiguousarray(points[:, ::step]), values[::step])
    ess = max(min(ess, len(draws.values)), 10)
    search = _Search(log_density, ess, rng, rng.uniform(1e-9, 1, (size + 2, 256)))

    plain = draws.through(fit_standardise(draws.points))
    flow = search.coupled(plain)
    if size > 1 and flow.misfit > 0.05 and not (margins := fit_margins(draws.points, ess)).is_linear:
        flow = _best(flow, search.coupled(draws.through(margins)))
    if 1 < size <= MAX_DENSE_SIZE and flow.misfit > 0.25:
        flow = _best(flow, search.finished(plain, plain, unmixed(fit_whitening(plain, ess), plain.points)))
    if MAX_DENSE_SIZE < size <= _MAX_PROBED_SIZE and flow.misfit > 0.3:
        coupled = flow.start.through(*flow.stack.couplings)
        if linear := from_curvature(flow.stack.linear, coupled.flow, log_density):
            flow = _best(flow, search.finished(flow.start, coupled, linear))
    flow = _best(flow, search.refined(flow))

    widened = Flow((*flow.start.layers, *flow.stack.layers[:-1], flow.stack.margins.widened()), size)
    choice = replace(flow, proposal=widened)
    for parts in (1, 3) if size <= 12 else (1,):
        if choice.misfit > 0.1:
            mixture = fit_mixture(draws.points, draws.values, parts, rng)
            gaps = draws.values - mixture.log_density(draws.points)
            choice = _best(
                choice, replace(flow, proposal=mixture, gaps=gaps, loss=search.loss(mixture, gaps))
            )
    return choice.proposal


@dataclass(frozen=True)
class _Search:
    """Every candidate is judged on the same `uniforms`, so that luck cancels between them."""

    log_density: LogDensity
    ess: float
    rng: np.random.Generator
    uniforms: Floats

    def loss(self, proposal: Proposal, gaps: Floats) -> float:
        """The gaps vary over the draws where mass is missed, and are low at its own points where it is wasted."""
        points, log_proposal = proposal.sample(self.uniforms[: proposal.uniforms])
        own = np.sort(self.log_density(points) - log_proposal)
        # The second term outweighs the noise in the third, which would otherwise decide between good fits.
        loss = float(gaps.var() + 0.3 * gaps.std() - own[len(own) // 4 : -len(own) // 4].mean())
        return loss if np.isfinite(loss) else np.inf

    def coupled(self, start: Image) -> _Candidate:
        coupled = add_couplings(start, self.ess)
        return self.finished(start, coupled, fit_whitening(coupled, self.ess))

    def finished(self, start: Image, coupled: Image, linear: Linear) -> _Candidate:
        white = coupled.through(linear)
        margins = fit_margins(white.points, self.ess)
        stack = Stack([layer for layer in coupled.layers if isinstance(layer, Coupling)], linear, margins)
        return self._judged(start, stack, white.through(margins))

    def refined(self, flow: _Candidate) -> _Candidate:
        stack = refine(flow.stack, self._with_pilot(flow), self.ess)
        return self._judged(flow.start, stack, flow.start.through(*stack.layers))

    def _judged(self, start: Image, stack: Stack, end: Image) -> _Candidate:
        return _Candidate(end.flow, end.gaps, self.loss(end.flow, end.gaps), start, stack)

    def _with_pilot(self, flow: _Candidate) -> Image:
        """The draws, and points from the proposal too if they are too few or it may be wasting mass."""
        start = flow.start
        size, count = start.points.shape
        wanted = max(3 * flow.stack.coefficients - count, 1000 * (flow.misfit > 0.5))
        if wanted <= 0:
            return start
        uniforms = self.rng.uniform(1e-9, 1, (size, min(wanted, _MAX_PILOT_ELEMENTS // size)))
        inner, log_proposal = Flow(flow.stack.layers, size).sample(uniforms)
        points, jacobian = start.flow.generate(inner)
        values = self.log_density(points) - jacobian
        # Points that the posterior would never visit say nothing about how to fit it.
        kept = values - log_proposal > flow.gaps.mean() - flow.misfit - 4 * flow.gaps.std()
        return Image(np.hstack([start.points, inner[:, kept]]), np.concatenate([start.values, values[kept]]))
