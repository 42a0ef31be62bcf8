"""The evidence that a replication adds to an original study."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from jeffreys.arrays import Seed
from jeffreys.comparison.bayes_factors import BayesFactor, with_defaults
from jeffreys.comparison.evidences import Method, weigh
from jeffreys.core.joint import Joint
from jeffreys.core.study import Study
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.progress import quiet_on_request


@quiet_on_request
def replication(
    original: Study[Any],
    new: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    share: Literal["effect", "all"] = "effect",
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> BayesFactor:
    """The Bayes factor of the new data, with both hypotheses updated on the original study.

    It is the Bayes factor of both studies over that of the original (Ly and others 2020, eq. 6).

    Parameters
    ----------
    share : {"effect", "all"}
        "effect" lets each study have its own mean and variance. "all" pools the observations, so that a
        shift in baseline between the studies counts as noise, and can reverse the answer.
    method, random_seed, progressbar
        As for `evidence`.
    """
    if share not in ("effect", "all"):
        raise ValueError(f'share must be "effect" or "all", not {share!r}')
    joint = Joint([original, new])  # type: ignore[list-item]
    both = joint if share == "effect" else original.pooled(new)
    both.dropped, both.labels = joint.dropped, joint.labels
    # Bound once, so that a prior that depends on n is the same prior before and after.
    bound = [(each, both.bind(each)) for each in with_defaults(both, alternative, null)]
    rng = np.random.default_rng(random_seed)
    return BayesFactor(*(weigh(study, bound, method, rng, progressbar) for study in (both, original)))
