"""Priors and posteriors of one parameter, with their point masses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from jeffreys.arrays import Array, require
from jeffreys.comparison.bayes_factors import BayesFactor
from jeffreys.comparison.evidences import Evidence, evidence
from jeffreys.comparison.posteriors import Posterior, averaged
from jeffreys.core.group_order import is_opposite
from jeffreys.hypotheses.g_priors import G
from jeffreys.hypotheses.pieces import DensityPrior, PointPrior, SampledPrior
from jeffreys.numerics.distributions import Component, Distribution, Draws, PointMass
from jeffreys.plots.frame import Frame
from jeffreys.plots.style import BLUE, GREY, ORANGE, factor, minus, number

type Plotted = Posterior | Distribution
# The interval's lower end, the median and the upper end.
type Summary = tuple[float, float, float]

_PRIOR: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1.3}
_POSTERIOR: dict[str, Any] = {"color": BLUE, "linewidth": 1.8}
_LEVELS = np.array([0.001, 0.005, 0.015, *np.linspace(0.05, 0.95, 19), 0.985, 0.995, 0.999])
_TENTHS, _QUARTILES = [4, -5], [7, -8]  # Places in _LEVELS.
_ONE_STUDY = "a plot shows one study under one prior, not an array of them"


def prior_posterior(
    result: BayesFactor, ax: Axes | None = None, *, level: float = 0.95, parameter: str | None = None
) -> Axes:
    """The prior and posterior under the alternative, with the Bayes factor and its probability wheel.

    Against a point null, two dots mark the densities there: the prior's height over the posterior's is BF10.
    The wheel's dark part is the alternative's posterior probability from even odds. For a replication, the
    prior is the posterior of the original study.

    Parameters
    ----------
    result
        From `bayes_factor` or `replication`.
    ax
        Where to draw: by default a new figure.
    level
        The probability within the central interval.
    parameter
        As for `jeffreys.posterior`. The prior is drawn if the hypothesis is a prior on this parameter.
        For a coefficient, the Bayes factor is that of the alternative against the same model without its term.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> ax = jf.plots.prior_posterior(jf.bayes_factor(jf.TTest.from_t(2, 47, 43)))
    """
    require(isinstance(result, BayesFactor), "plots.prior_posterior takes the result of bayes_factor(study)")
    require(not np.ndim(result.log_bf10), _ONE_STUDY)
    study, found, log_bf10 = result.study, result.evidence[0], float(result.log_bf10)
    after = _posterior(found, parameter) if log_bf10 > -math.inf else None
    before: Plotted | None = None
    if result.given:
        before = _posterior(result.given[0], parameter)
    elif parameter in (None, study.tested):
        before = _prior(found)
    if before is None and after is None:
        found.require_possible()
    summaries = after and _summaries(after, level)
    points = [float(piece.value) for _, piece in result.evidence[1].pieces if isinstance(piece, PointPrior)]
    points = points if parameter in (None, study.tested) else []

    frame = Frame.of(ax, "prior and posterior")
    term, rival = study.without(result.alternative, parameter) if parameter else ("", None)
    if not term:
        frame.header.wheel(f"BF₁₀ = {factor(log_bf10)}\nBF₀₁ = {factor(-log_bf10)}", expit(log_bf10))
    elif rival and not result.given and log_bf10 > -math.inf:
        own = BayesFactor([found, evidence(study, rival, random_seed=0)])
        _term_wheel(frame, term, float(own.log_bf10), "BF")
    names = ("Original", "Both studies") if result.given else ("Prior", "Posterior")
    curves = [
        (distribution, name, style)
        for distribution, name, style in zip((before, after), names, (_PRIOR, _POSTERIOR), strict=True)
        if distribution
    ]
    top = _draw(frame, curves, points, *_axis(study, parameter or study.tested))
    if before and after and len(points) == len(result.evidence[1].pieces) == 1:
        _dots(frame, before, after, points[0], float(log_bf10), top)
    if summaries:
        _interval(frame, summaries, level, top)
    else:
        frame.header.key("The data refute H₁, so it has no posterior")
    frame.header.note(f"H₁: {study.describe(result.alternative)}")
    if rival or not term:
        frame.header.note(f"H₀: {study.describe(rival or result.null)}")
    return frame.ax


def posterior(distribution: Posterior, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """A posterior with its median and central interval. A point mass is a stem, read on the right.

    Parameters
    ----------
    distribution
        From `jeffreys.posterior`, or the `posterior` method of a comparison or of a model average.
    ax
        Where to draw: by default a new figure.
    level
        The probability within the interval, point masses included.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import jeffreys as jf
    >>> jf.plots.posterior(jf.posterior(jf.Binomial(7, 20)), level=0.9).get_xlabel()
    'Proportion θ'
    """
    require(
        isinstance(distribution, Posterior),
        "plots.posterior takes a posterior, as from jeffreys.posterior(study) or result.posterior(...)",
    )
    summaries = _summaries(distribution, level)
    frame = Frame.of(ax, "posterior")
    if distribution.inclusion:
        _term_wheel(frame, *distribution.inclusion, "Inclusion BF")
    axis = _axis(distribution.study, distribution.parameter)
    _interval(frame, summaries, level, _draw(frame, [(distribution, "Posterior", _POSTERIOR)], [], *axis))
    return frame.ax


def _term_wheel(frame: Frame, term: str, log_factor: float, kind: str) -> None:
    frame.header.wheel(f"{kind} for {term} = {factor(log_factor)}", expit(log_factor))


def _posterior(found: Evidence, parameter: str | None) -> Posterior:
    return averaged([(0.0, found)], parameter, "auto", 0)


def _prior(found: Evidence) -> Plotted | None:
    """The prior on the effect, if the hypothesis is one that can be evaluated or drawn from."""
    prior = found.hypothesis
    if isinstance(prior, Posterior) and not is_opposite(prior.groups, getattr(found.study, "groups", None)):
        return prior
    parts: list[tuple[float, Component]] = []
    for log_weight, piece in found.pieces:
        if isinstance(piece, PointPrior):
            part: Component = PointMass(float(piece.value))
        elif isinstance(piece, DensityPrior):
            part = piece.distribution()
        elif isinstance(piece, SampledPrior) and not piece.earlier and not piece.model.potentials:
            import pymc as pm

            part = Draws(pm.draw(piece.effect, 10_000, random_seed=0, mode="FAST_COMPILE"))
        else:
            return None
        parts.append((math.exp(log_weight), part))
    return Distribution(parts)


def _axis(study: Any, name: str) -> tuple[str, tuple[float, float]]:
    if study is not None and (known := study.parameters.get(name)) and known is not G:
        return known.words[0].upper() + known.words[1:], (known.lower, known.upper)
    return name, (-math.inf, math.inf)


def _summaries(distribution: Posterior, level: float) -> list[Summary]:
    """The estimate under the uncut prior, and then under the cut one if there is a cut."""
    return [_summary(each, level) for each in dict.fromkeys([distribution.uncut(), distribution])]


def _summary(distribution: Posterior, level: float) -> Summary:
    median = distribution.median()
    require(not np.ndim(median), _ONE_STUDY)
    lower, upper = distribution.interval(level)
    return float(lower), float(median), float(upper)


def _spread(distribution: Plotted) -> Array:
    """The continuous part's quantiles at `_LEVELS`, or none if it is negligible."""
    masses = distribution.point_masses
    share = 1 - sum(masses.values())
    if share < 1e-9:
        return np.empty(0)
    levels = share * _LEVELS
    for value, mass in sorted(masses.items()):
        levels[levels > distribution.cdf(value) - mass] += mass
    return np.asarray(distribution.quantile(levels))


def _view(
    spreads: Sequence[Array], points: Sequence[float], bounds: tuple[float, float]
) -> tuple[float, float]:
    """All of the last density and every point, and as much of a prior as leaves those readable."""
    core = np.concatenate([spreads[-1], points])
    low, high = core.min(), core.max()
    if spreads[-1].size:
        # A heavy tail would leave the bulk a sliver.
        start, end = spreads[-1][_TENTHS]
        reach = np.concatenate(
            [np.clip(spreads[-1], start - 2 * (end - start), end + 2 * (end - start)), points]
        )
        low, high = reach.min(), reach.max()
    span = high - low or 1.0
    if len(spreads) > 1 and spreads[0].size:
        start, end = spreads[0][_TENTHS]
        low = min(low, max(start - (end - start) / 8, low - span))
        high = max(high, min(end + (end - start) / 8, high + span))
    margin = 0.06 * (high - low) or 0.5
    return max(low - margin, bounds[0]), min(high + margin, bounds[1])


def _draw(
    frame: Frame,
    curves: Sequence[tuple[Plotted, str, dict[str, Any]]],
    points: Sequence[float],
    label: str,
    bounds: tuple[float, float],
) -> float:
    """Draw the densities and point masses, and return the height of the tallest."""
    ax, spreads = frame.ax, [_spread(distribution) for distribution, _, _ in curves]
    masses = [value for distribution, _, _ in curves for value in distribution.point_masses]
    low, high = _view(spreads, [*points, *masses], bounds)
    # Points either side of a cut keep its edge upright, and points between quantiles resolve a narrow peak.
    edges = np.add.outer(np.array(points), 1e-9 * (high - low) * np.array([-1, 1])).ravel()
    close = [np.interp(np.arange(0, len(each), 0.2), range(len(each)), each) for each in spreads if each.size]
    x = np.unique(np.clip(np.concatenate([np.linspace(low, high, 500), edges, *close]), low, high))
    top = 0.0
    for (distribution, name, style), spread in zip(curves, spreads, strict=True):
        if spread.size:
            density, bulk = (
                np.asarray(distribution.pdf(x)),
                (x >= spread[_QUARTILES[0]]) & (x <= spread[_QUARTILES[1]]),
            )
            # A density may be infinite at the end of its range.
            usual = density[bulk].max() if bulk.any() else density.max()
            peak = density.max() if density.max() < 6 * usual else 2.5 * usual
            # A prior that towers over the posterior is cut off.
            top = max(min(top, 8 * peak), peak)
            density = np.minimum(density, 100 * usual)
            frame.plot(name, x, density, **style)
            if style is _POSTERIOR:
                ax.fill_between(x, density, color=BLUE, alpha=0.1, linewidth=0)
    frame.label(label, "Density" if top else "")
    if not top:
        top = 1.0
        ax.set_yticks([])
    for distribution, name, style in curves:
        for value, mass in distribution.point_masses.items():
            colour = ORANGE if style is _POSTERIOR else GREY
            stem: dict[str, Any] = style | {"color": colour, "label": f"{name} point mass"}
            ax.plot([value] * 2, [0, float(mass * top)], **stem)
            chance = f"{mass:.3g}" if mass < 0.9995 or mass == 1 else "over 0.999"
            words = minus(f"{name} mass at {value:g}: {chance}")
            frame.plot(
                words, value, float(mass * top), "s", markersize=4.5, color=colour, clip_on=False, zorder=3
            )
    if masses:
        right = frame.right_axis([0, top / 2, top], ["0", "0.5", "1"], "Point mass")
        right.spines["right"].set(visible=True, color=ORANGE, bounds=(0, top))
        right.tick_params(length=3, pad=2.5, color=ORANGE)
    ax.set(xlim=(low - 0.01 * (high - low), high + 0.01 * (high - low)), ylim=(0, 1.18 * top))
    return top


def _dots(frame: Frame, before: Plotted, after: Plotted, null: float, log_bf10: float, top: float) -> None:
    """Savage and Dickey's ratio, drawn only where it holds: not at a point mass or a gap in the prior."""
    heights = [float(before.pdf(null)), float(after.pdf(null))]
    implied = heights[0] * math.exp(min(-log_bf10, 600))
    if (
        heights[0] > 0
        and max(heights) <= 1.1 * top
        and math.isclose(heights[1], implied, rel_tol=0.05, abs_tol=1e-200)
    ):
        dot = {"markersize": 5.5, "markerfacecolor": "white", "clip_on": False, "zorder": 4}
        frame.plot("At H₀", [null] * 2, heights, "ko", label="Densities at H₀", **dot)


def _interval(frame: Frame, summaries: list[Summary], level: float, top: float) -> None:
    lower, median, upper = summaries[-1]
    bar: dict[str, Any] = {"color": "black", "linewidth": 1.1}
    frame.ax.plot([lower, upper], [1.1 * top] * 2, marker="|", markersize=6, label="Interval", **bar)
    frame.ax.plot(median, 1.1 * top, marker="o", markersize=3.5, label="Median", **bar)
    low, high = frame.ax.get_xlim()
    frame.ax.set_xlim(min(low, lower - 0.02 * (high - low)), max(high, upper + 0.02 * (high - low)))
    if is_cut := len(summaries) > 1:
        frame.header.key(f"Uncut prior: median {_estimate(summaries[0], level)}")
    frame.header.key(
        f"{'Cut prior: median' if is_cut else 'Median'} {_estimate(summaries[-1], level)}", **bar
    )


def _estimate(summary: Summary, level: float) -> str:
    lower, _, upper = summary
    # Enough digits for the interval's width and, within reason, two for a value near zero.
    least = min((abs(value) for value in summary if value), default=0.0)
    resolution = max(min((upper - lower) / 50, least / 10), (upper - lower) / 500)
    texts = [number(value, resolution) for value in summary]
    return f"{texts[1]}, {100 * level:g}% interval [{texts[0]}, {texts[2]}]"
