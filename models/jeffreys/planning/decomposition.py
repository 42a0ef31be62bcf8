"""A peri-null Bayes factor as the point null's times a correction: eq. 3 of Ly and Wagenmakers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from jeffreys.arrays import Seed, require
from jeffreys.comparison.bayes_factors import BayesFactor, with_defaults
from jeffreys.comparison.evidences import Method, evidence
from jeffreys.comparison.wording import dropped_note, format_bayes_factor
from jeffreys.core.study import Study
from jeffreys.description import Described, Description, Fact
from jeffreys.hypotheses.base import Hypothesis
from jeffreys.hypotheses.effects import effect_hypothesis
from jeffreys.hypotheses.nulls import PointNull
from jeffreys.progress import quiet_on_request


@dataclass(frozen=True, repr=False)
class Decomposition(Described):
    """`peri_null.bf10` = `point_null.bf10` × `correction.bf10`.

    Attributes
    ----------
    peri_null, point_null : BayesFactor
        The alternative against each null.
    correction : BayesFactor
        The point null against the peri-null. Near 1, the choice between them does not matter.

    Examples
    --------
    >>> import jeffreys as jf
    >>> parts = jf.peri_null_decomposition(jf.TTest.from_t(2.0, 47, 43), null=jf.PeriNull(0.05))
    >>> round(parts.point_null.bf10, 3), round(parts.peri_null.bf10, 3)
    (1.259, 1.167)
    """

    peri_null: BayesFactor
    point_null: BayesFactor
    correction: BayesFactor

    def description(self) -> Description:
        study = self.peri_null.study
        facts = [
            Fact("H1", study.describe(self.peri_null.alternative)),
            Fact("Point null", study.describe(self.point_null.null)),
            Fact("Peri-null", study.describe(self.peri_null.null)),
        ]
        factors = {
            "H1 against the point null": self.point_null,
            "× correction, point null against peri-null": self.correction,
            "= H1 against the peri-null": self.peri_null,
        }
        for name, factor in factors.items():
            value = factor.log_bf10
            if np.ndim(value):
                facts.append(Fact(f"{name}, log", str(value), f"\n{name}, log:\n"))
            else:
                facts.append(Fact(name, format_bayes_factor(value)))
        values = {f"log_{name}": factor.log_bf10 for name, factor in vars(self).items()}
        return Description([str(study)], facts, dropped_note(study.dropped), values=values)


@quiet_on_request
def peri_null_decomposition(
    study: Study[Any],
    alternative: Hypothesis | None = None,
    null: Hypothesis | None = None,
    *,
    method: Method = "auto",
    random_seed: Seed = None,
    progressbar: bool | None = None,
) -> Decomposition:
    """Split a Bayes factor into the one against the point null and a correction factor.

    Parameters
    ----------
    null : hypothesis
        What stands in for the point null: a peri-null, or any other hypothesis about the effect.
    study, alternative, method, random_seed, progressbar
        As for `bayes_factor`.

    Returns
    -------
    Decomposition

    References
    ----------
    Ly and Wagenmakers, "Bayes Factors for Peri-Null Hypotheses", equation 3.

    Examples
    --------
    >>> import jeffreys as jf
    >>> parts = jf.peri_null_decomposition(jf.TTest.from_t(2.0, 47, 43), null=jf.PeriNull(0.05))
    >>> round(parts.correction.bf10, 3)
    0.927
    """
    require(null is not None, "name the peri-null to decompose, as in null=PeriNull(0.05)")
    alternative, null = with_defaults(study, alternative, effect_hypothesis(null, "the decomposition"))
    rng = np.random.default_rng(random_seed)
    peri, point, top = (
        evidence(study, each, method=method, random_seed=rng, progressbar=progressbar)
        for each in (null, PointNull(), alternative)
    )
    require(point.log_ratio > -np.inf, "the data refute the point null, so there is no decomposition")
    return Decomposition(BayesFactor((top, peri)), BayesFactor((top, point)), BayesFactor((point, peri)))
