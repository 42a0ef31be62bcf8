"""The average over a robust t test's eight models."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from jeffreys.averaging.tables import formatted
from jeffreys.averaging.variants import VariantAverage
from jeffreys.comparison.posteriors import Posterior
from jeffreys.comparison.wording import dropped_note
from jeffreys.description import Description, Table
from jeffreys.studies.robust.variants import HEAVY, UNEQUAL


class RobustAverage(VariantAverage):
    """What `average` gives for a `RobustTTest`: the evidence for an effect, unequal variances and heavy tails."""

    def _parts(self) -> list[str]:
        return [UNEQUAL, HEAVY]

    def _variant_has(self, variant: Any, part: str) -> bool:
        return bool(variant.has[part])

    def models(self, top: int | None = 10) -> pd.DataFrame:
        """The `top` most probable models, with their parts. `log_bf` is against the simplest."""
        return self._best(dict(self._has), top)

    def posterior(self, *, conditional: bool = False) -> Posterior:
        """That of δ, with a point mass at zero unless it is `conditional` on there being an effect."""
        return self._effect(conditional=conditional)

    def description(self) -> Description:
        models = self.models()
        written = models.assign(**{part: np.where(models[part], "yes", "no") for part in self._has})
        table = formatted(written.drop(columns=["terms", "log_bf"]).set_axis(models.index + 1))
        return self._described([Table("Models", table)], dropped_note(self.study.dropped))
