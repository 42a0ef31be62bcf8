"""Tests of every pair of a factor's levels, with prior odds that allow for their number."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from jeffreys.arrays import Array, Rows, one, positive, require
from jeffreys.comparison.bayes_factors import bayes_factor
from jeffreys.comparison.posteriors import estimates
from jeffreys.core.term_study import TermStudy
from jeffreys.data.marginals import Marginals
from jeffreys.data.samples import moments, rounding_noise
from jeffreys.hypotheses.effects import EffectHypothesis
from jeffreys.hypotheses.priors import EFFECT_SIZE, Cauchy
from jeffreys.progress import quiet_on_request, track
from jeffreys.studies.regression.effect import GeneralT

#: The level of each factor, by its place.
type Cell = Mapping[str, int]

_AT_ONCE = 256  # Pairs, each of which has a grid.
_LEVELS = np.array([0.5, 0.025, 0.975])
_MOST_PAIRS = 20_000
# How many standard errors of a difference may come from the other factors. Between groups, chance gives up to two.
_LARGEST_SHIFT = {"two-sample": 2, "paired": 1}


@quiet_on_request
def post_hoc(
    study: TermStudy[Any],
    factor: str | Sequence[str],
    *,
    within: str | Sequence[str] | None = None,
    direction: Literal["two-sided", "greater", "less"] = "two-sided",
    scale: float = 2**-0.5,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Test every pair of a factor's levels, or of several factors' cells.

    As in JASP, each pair gets a t test on its own rows. With a random factor, that test is on the subjects'
    means, and is paired where they have both levels. A t test cannot allow for covariates, weights, several
    random factors or a GLM's link, so then each pair is tested by `study.effect`. So is a pair that is
    confounded with the other factors.

    Parameters
    ----------
    study : Anova, Regression or GLM
    factor : str or sequence of str
        A fixed factor, or several, as in ``"a:b"`` or ``["a", "b"]``.
    within : str or sequence of str, optional
        Further factors, in each of whose levels the pairs are compared apart. Naming a random factor asks for
        t tests on the means of its levels.
    direction : {"two-sided", "greater", "less"}
        "greater" tests whether the first exceeds the second.
    scale : float
        That of the Cauchy prior on each effect size.
    progressbar : bool, optional
        As for `evidence`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair: any `within` level, `first`, `second`, `log_bf10` and its `error`, `log_prior_odds`
        and `log_posterior_odds` of a difference, and the kind of `test`. `estimate`, `lower` and `upper` are the
        median and 95% interval of the effect size, first minus second, under the two-sided prior. `difference`
        is the plain estimate in the data's units, or on a GLM's link scale. With J levels the prior odds are
        2^(2/J) − 1, which gives a probability of one half that no level differs.

    Examples
    --------
    >>> import jeffreys as jf
    >>> pairs = jf.post_hoc(jf.Anova("len ~ supp * dose", jf.datasets.tooth_growth()), "supp", within="dose")
    >>> pairs["log_bf10"].round(1).tolist()
    [2.1, 3.6, -0.9]
    """
    if not isinstance(study, TermStudy):
        raise ValueError(
            f"post_hoc needs a study with a formula, such as an Anova, not {type(study).__name__}"
        )
    prior = Cauchy(0, one(positive(scale, "scale"), "scale"))
    sides = {"two-sided": prior, "greater": prior.greater(), "less": prior.less()}
    require(
        direction in tuple(sides), f'direction must be "two-sided", "greater" or "less", not {direction!r}'
    )
    marginals, design = Marginals(study.design), study.design
    named = [within] if isinstance(within, str) else list(within or ())
    families = _random_factors(marginals)
    subjects = [families[name] for name in named if name in families]
    compared = marginals.crossed(factor)
    strata = [name for each in named if each not in families for name in marginals.crossed(each)]
    require(bool(compared) and not {*compared} & {*strata}, "name a factor to compare, and others in within=")

    def label(cell: Cell, names: Sequence[str]) -> Any:
        levels = [marginals.factors[name][cell[name]] for name in names]
        return levels[0] if len(levels) == 1 else ":".join(map(str, levels))

    cells, codes = _observed_cells(marginals, [*strata, *compared])
    pairs, log_odds = list[tuple[int, int]](), list[float]()
    for _, alike in itertools.groupby(range(len(cells)), lambda at: [cells[at][name] for name in strata]):
        count = len(members := list(alike))
        require(len(pairs) + math.comb(count, 2) <= _MOST_PAIRS, f"there are over {_MOST_PAIRS:,} pairs")
        pairs += itertools.combinations(members, 2)
        log_odds += [math.log(2 ** (2 / count) - 1)] * math.comb(count, 2)
    require(bool(pairs), f"no level of {':'.join(strata)} has two levels of {':'.join(compared)} to compare")
    texts = [":".join(f"{name}[{label(cell, [name])}]" for name in cell) for cell in cells]
    is_plain = study.has_normal_errors and not marginals.covariates and design.weights is None
    if subjects:
        require(
            is_plain and len(subjects) == 1,
            "t tests within a random factor allow no covariates, and one such factor",
        )
    found: dict[str, Any] = {}
    modelled = np.arange(len(pairs))
    if is_plain and len(units := subjects or list(families.values())) <= 1:
        others = [name for name in marginals.factors if name not in (*strata, *compared)]
        nuisance = _other_effects(design, others, codes)
        statistics, is_confounded = zip(
            *_statistics(design, units, codes, pairs, texts, nuisance), strict=True
        )
        kinds, differences, sds, dfs, sizes = map(np.array, zip(*statistics, strict=True))
        tests = GeneralT(differences / sds * np.sqrt(sizes), dfs, sizes, dfs + 1, EFFECT_SIZE)
        blocks = (tests.take(slice(first, first + _AT_ONCE)) for first in range(0, len(kinds), _AT_ONCE))
        quantiles = np.vstack([_quantiles(block, float(prior.scale)) for block in blocks])
        found = _test(tests, sides[direction], kinds, differences, quantiles)
        modelled = np.flatnonzero(is_confounded)
    if modelled.size:
        contrasts = track(
            [" - ".join(texts[cell] for cell in pairs[at]) for at in modelled], "Testing pairs", len(modelled)
        )
        effects: Any = map(study.effect, contrasts)
        rows = [_test(each, sides[direction], "model", each.unstandardised_estimate) for each in effects]
        for name in rows[0]:
            values = [row[name] for row in rows]
            found[name] = np.array(found.get(name, values))
            found[name][modelled] = values
    columns: dict[str, Any] = {"within": [label(cells[a], strata) for a, _ in pairs]} if strata else {}
    for side, name in enumerate(["first", "second"]):
        columns[name] = [label(cells[pair[side]], compared) for pair in pairs]
    log_bf = found.pop("log_bf10")
    columns |= {"log_bf10": log_bf, "log_prior_odds": log_odds, "log_posterior_odds": log_bf + log_odds}
    return pd.DataFrame(columns | found)


def _random_factors(marginals: Marginals) -> dict[str, tuple[str, ...]]:
    """The columns that identify each random factor's levels. Fixed ones, as in group:subject, do not name it."""
    found: dict[str, tuple[str, ...]] = {}
    for units, _ in sorted(marginals.design.random.values(), key=lambda term: len(term.units)):
        found.setdefault(":".join(name for name in units if name not in marginals.aliases), units)
    return found


def _observed_cells(marginals: Marginals, factors: Sequence[str]) -> tuple[list[Cell], Rows]:
    """The cells that have rows, in the order of the levels, and each row's place among them."""
    shape = [len(marginals.factors[name]) for name in factors]
    flat = np.ravel_multi_index([marginals.design.variables[name].values for name in factors], shape)
    seen, codes = np.unique(flat, return_inverse=True)
    places = np.transpose(np.unravel_index(seen, shape)).tolist()
    return [dict(zip(factors, each, strict=True)) for each in places], codes


def _other_effects(design: Any, others: Sequence[str], codes: Rows) -> Array:
    """What the other factors add to each row, by least squares within the cells that are compared."""
    if not others:
        return np.zeros(design.n)
    levels = [design.variables[name].values for name in others]
    columns = np.hstack([each[:, None] == np.unique(each)[1:] for each in levels]).astype(float)
    within = columns - pd.DataFrame(columns).groupby(codes).transform("mean").to_numpy()
    response = design.numeric_response()
    return np.asarray(columns @ np.linalg.lstsq(within, response - response.mean(), rcond=1e-9)[0])


def _statistics(
    design: Any,
    units: Sequence[tuple[str, ...]],
    codes: Rows,
    pairs: Sequence[tuple[int, int]],
    texts: Sequence[str],
    nuisance: Array,
) -> Iterator[tuple[tuple[str, float, float, float, float], bool]]:
    """For each pair: the kind of t test, the difference, its SD, the degrees of freedom and the effective size.

    Also whether its two sides differ so much in `nuisance` that the test would be about that.
    """
    response = design.numeric_response()
    subjects, noise = design.cells(units[0]) if units else np.arange(design.n), rounding_noise(response)
    samples = []
    for cell in range(len(texts)):
        members, owner = np.unique(subjects[codes == cell], return_inverse=True)
        means, mix = (
            np.bincount(owner, each[codes == cell]) / np.bincount(owner) for each in (response, nuisance)
        )
        samples.append((members, means, mix, moments(means)))
    for pair in pairs:
        (members, means, mix, first), (other_members, other_means, other_mix, second) = (
            samples[cell] for cell in pair
        )
        shared: Any = np.intersect1d(members, other_members, True, return_indices=True)[1:] if units else [[]]
        if len(shared[0]):
            size, difference, spread = moments(means[shared[0]] - other_means[shared[1]])
            kind, df, shift = "paired", size - 1, np.mean(mix[shared[0]] - other_mix[shared[1]])
        else:
            size, difference = first.n * second.n / (first.n + second.n), first.mean - second.mean
            kind, df, spread = "two-sample", first.n + second.n - 2, math.hypot(first.spread, second.spread)
            shift = mix.mean() - other_mix.mean()
        if df < 1 or spread <= noise * math.sqrt(df):
            contrast = " - ".join(texts[cell] for cell in pair)
            raise ValueError(
                f"{contrast} has {'too few observations' if df < 1 else 'no variance'} for a {kind} t test: "
                f"study.effect({contrast!r}) takes its error from the whole model"
            )
        sd = float(spread) / math.sqrt(df)
        is_confounded = abs(shift) > _LARGEST_SHIFT[kind] * sd / math.sqrt(size)
        yield (kind, float(difference), sd, float(df), float(size)), bool(is_confounded)


def _test(
    effect: Any, alternative: EffectHypothesis, kind: Any, difference: Any, quantiles: Array | None = None
) -> dict[str, Any]:
    """The columns for one pair's study, or for a batch of them."""
    result = bayes_factor(effect, alternative)
    quantiles = estimates(result.evidence[0], 0.95) if quantiles is None else quantiles
    sizes = dict(zip(["estimate", "lower", "upper"], quantiles.T, strict=True))
    return {
        "log_bf10": result.log_bf10,
        **sizes,
        "difference": difference,
        "test": kind,
        "error": result.error,
    }


def _quantiles(tests: GeneralT, scale: float) -> Array:
    """Those of all the posteriors at once, to 1e-4 of their SDs, on grids in asinh(δ / scale).

    `estimates` keeps more digits, but makes the whole table a third slower.
    """
    mode, width = tests.mode_and_scale()
    low, high = np.arcsinh((mode - 9 * width) / scale), np.arcsinh((mode + 9 * width) / scale)
    grids = low + (high - low) * np.linspace(0, 1, 257 if np.max(high - low) < 5 else 2049)
    log_density = tests.log_ratio(scale * np.sinh(grids)) - np.log(np.cosh(grids))
    density = np.exp(log_density - log_density.max(1, keepdims=True))
    # The trapezoid rule with its end correction. Against the logit of the CDF, the grid is nearly straight.
    below = density.cumsum(1) - density / 2 - np.gradient(density, axis=1) / 12
    below = np.clip(below / below[:, -1:], 1e-6, 1 - 1e-6)
    targets, logits = np.log(_LEVELS / (1 - _LEVELS)), np.log(below / (1 - below))
    return scale * np.sinh([np.interp(targets, *each) for each in zip(logits, grids, strict=True)])
