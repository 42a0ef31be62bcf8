"""The evidence that a replication adds to an original study."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from jeffreys.arrays import Seed
from jeffreys.comparison.bayes_factors import BayesFactor, with_defaults
from jeffreys.comparison.evidences import Evidence, Method, require_study, weigh
from jeffreys.core.joint import Joint
from jeffreys.core.study import Study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.dirichlet import matched
from jeffreys.progress import quiet_on_request


@quiet_on_request
def replication(
    original: Study[Any],
    new: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    share: Literal["effect", "all"] | None = None,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> BayesFactor:
    """The Bayes factor of the new data, with both hypotheses updated on the original study.

    It is the Bayes factor of both studies over that of the original (Ly and others 2020, eq. 6).

    Parameters
    ----------
    original, new : Study
        Studies of one effect, or with one formula, or tables of one layout.
    alternative, null : Hypothesis, optional
        As for `bayes_factor`, before either study.
    share : {"effect", "all"}, optional
        "effect", the default for studies of one effect, lets each have its own mean and variance. "all",
        the default for the rest, pools the observations, so that a shift in baseline between the studies
        counts as noise, and can reverse the answer.
    method, random_seed, progressbar
        As for `evidence`.

    Returns
    -------
    BayesFactor
        Its `given` has the evidence of the original study.

    References
    ----------
    Verhagen and Wagenmakers (2014); Ly, Etz, Marsman and Wagenmakers (2019).

    Examples
    --------
    >>> import jeffreys as jf
    >>> print(f"{jf.replication(jf.Binomial(10, 10), jf.Binomial(9, 10)).bf10:.1f}")
    26.8
    """
    if (share := share or require_study(original).shares) not in ("effect", "all"):
        raise ValueError(f'share must be "effect" or "all", not {share!r}')
    if is_effect := "effect" in (share, original.shares):
        joint = Joint([original, new])  # type: ignore[list-item]
    both = joint if share == "effect" else original.pooled(require_study(new))
    both.dropped, both.labels = original.dropped + new.dropped, joint.labels if is_effect else None
    pair, rng = matched(with_defaults(both, alternative, null)), np.random.default_rng(random_seed)

    def weighed(study: Study[Any]) -> list[Evidence]:
        # An effect's prior that depends on n must be the same before and after. A g-prior belongs to its rows.
        bound = [(each, (both if is_effect else study).bind(each)) for each in pair]
        return weigh(study, bound, method, rng, progressbar)

    return BayesFactor(weighed(both), weighed(original))
